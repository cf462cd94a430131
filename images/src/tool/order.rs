//! Orders functions for the linker, so that those that call each other most share a page.
//!
//! QEMU chains a call within one page directly, and looks any other up, which is where unoptimised
//! code spends half its time. Only addresses change, so a poor estimate costs speed and nothing else.

use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::io::Write;

use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};

/// qemu-user's, on every architecture.
const PAGE: u64 = 4096;

#[derive(Default)]
struct Graph<'a> {
    functions: Vec<Function<'a>>,
    positions: HashMap<&'a str, usize>,
}

#[derive(Default)]
struct Function<'a> {
    name: &'a str,
    /// Nothing for a symbol that no input defines as a function.
    size: Option<u64>,
    /// One for each place that refers to another symbol.
    callees: Vec<usize>,
}

struct Call {
    caller: usize,
    callee: usize,
    weight: u64,
}

/// Writes lld's `--symbol-ordering-file`. An input that cannot be read is the linker's business.
pub fn write(inputs: &[&str], out: &mut impl Write) -> std::io::Result<()> {
    // SAFETY: nothing changes a link's inputs while it lasts, as the linker also assumes.
    let map = |path: &&str| unsafe { Mmap::map(&File::open(path).ok()?) }.ok();
    let inputs: Vec<Mmap> = inputs.iter().filter_map(map).collect();
    let mut graph = Graph::default();
    for input in &inputs {
        let objects: Vec<&[u8]> = match ArchiveFile::parse(&**input) {
            Ok(archive) => archive.members().map_while(|it| it.ok()?.data(&**input).ok()).collect(),
            Err(_) => vec![input],
        };
        for object in objects.into_iter().filter_map(|bytes| object::File::parse(bytes).ok()) {
            graph.add(&object);
        }
    }
    for position in graph.clusters().into_iter().filter(|it| it.len() > 1).flatten() {
        writeln!(out, "{}", graph.functions[position].name)?;
    }
    out.flush()
}

impl<'a> Graph<'a> {
    /// Nothing for a name that is not mangled, which is seldom Rust's.
    fn position(&mut self, symbol: &impl ObjectSymbol<'a>) -> Option<usize> {
        let name = symbol.name().ok().filter(|it| it.starts_with('_'))?;
        Some(*self.positions.entry(name).or_insert_with(|| {
            self.functions.push(Function { name, ..Function::default() });
            self.functions.len() - 1
        }))
    }

    /// Only a function with a section of its own can move.
    fn add(&mut self, object: &object::File<'a>) {
        // A call names a local function by its section.
        let mut by_section = HashMap::new();
        let mut by_symbol = HashMap::new();
        let mut defined = Vec::new();
        for symbol in object.symbols() {
            if symbol.is_undefined() {
                by_symbol.extend(self.position(&symbol).map(|it| (symbol.index(), it)));
            } else if symbol.kind() == SymbolKind::Text
                && let Some(Ok(section)) =
                    symbol.section_index().map(|it| object.section_by_index(it))
                && section.name().is_ok_and(|name| name.starts_with(".text."))
                && let Entry::Vacant(entry) = by_section.entry(section.index())
                && let Some(position) = self.position(&symbol)
            {
                entry.insert(position);
                defined.push((position, section));
            }
        }
        for (position, section) in defined {
            let callee = |(_, relocation): (_, object::Relocation)| {
                let RelocationTarget::Symbol(symbol) = relocation.target() else {
                    return None;
                };
                match object.symbol_by_index(symbol).ok()?.section_index() {
                    Some(section) => by_section.get(&section).copied(),
                    None => by_symbol.get(&symbol).copied(),
                }
            };
            let function = &mut self.functions[position];
            function.size = Some(section.size().next_multiple_of(section.align().max(1)));
            function.callees = section.relocations().filter_map(callee).collect();
            function.callees.sort_unstable();
        }
    }

    /// Every function, after all its callers but those that recur.
    fn callers_first(&self) -> Vec<usize> {
        let (mut is_seen, mut order) = (vec![false; self.functions.len()], Vec::new());
        let mut stack: Vec<_> = (0..self.functions.len()).map(|it| (it, false)).collect();
        while let Some((position, is_done)) = stack.pop() {
            if is_done {
                order.push(position);
            } else if !std::mem::replace(&mut is_seen[position], true) {
                stack.push((position, true));
                stack.extend(self.functions[position].callees.iter().map(|it| (*it, false)));
            }
        }
        order.reverse();
        order
    }

    /// Supposes that each function runs once unasked, and each call once for each run of its caller.
    fn calls(&self) -> Vec<Call> {
        let (mut runs, mut calls) = (vec![1u64; self.functions.len()], Vec::new());
        for caller in self.callers_first() {
            for places in self.functions[caller].callees.chunk_by(|a, b| a == b) {
                let (callee, weight) =
                    (places[0], runs[caller].saturating_mul(places.len() as u64));
                runs[callee] = runs[callee].saturating_add(weight);
                calls.push(Call { caller, callee, weight });
            }
        }
        calls
    }

    /// Joins functions along the heaviest calls first, while they fit a page. lld's own way to do
    /// this takes quadratic time where thousands of tests call one function.
    fn clusters(&self) -> Vec<Vec<usize>> {
        let mut homes: Vec<usize> = (0..self.functions.len()).collect();
        let mut clusters: Vec<Vec<usize>> = homes.iter().map(|it| vec![*it]).collect();
        let mut sizes: Vec<Option<u64>> = self.functions.iter().map(|it| it.size).collect();
        let mut calls = self.calls();
        calls.sort_by_key(|call| Reverse(call.weight));
        for Call { caller, callee, .. } in calls {
            let (to, from) = (homes[caller], homes[callee]);
            let size = sizes[to].zip(sizes[from]).map(|(a, b)| a + b);
            if to != from && size.is_some_and(|size| size <= PAGE) {
                let moved = std::mem::take(&mut clusters[from]);
                moved.iter().for_each(|position| homes[*position] = to);
                clusters[to].extend(moved);
                sizes[to] = size;
            }
        }
        clusters
    }
}
