//! The two ways in which blobs move. Both lift every blob out, and put each down elsewhere.

use guest_asm::Arena;
use guest_reloc::{Blob, Call, Callee, Options};

use super::{CodeCache, Linked, METHODS_HOME, Method, SiteId, map};
use crate::Error;
use crate::backend::Backend;
use crate::emit::NOMINAL_ADDRESS;
use crate::site::Request;

/// Scattered blobs share this many arenas, so that most calls are far and some are near.
const ISLANDS: u64 = 3;
/// Beyond the reach of every near call.
const ISLAND_SPACING: u64 = 8 << 30;
/// The islands change places, so that a stale address is unmapped for some safepoints to come.
const ISLAND_PLACES: u64 = 4 * ISLANDS;

/// A method between two addresses.
struct Lifted<B: Backend> {
    resident: usize,
    has_frame: bool,
    from: u64,
    method: Linked<B>,
}

impl<B: Backend> CodeCache<B> {
    /// Discards the methods that have no frame, and packs the rest, leaving room for `newcomer`.
    ///
    /// Two rules keep the work in proportion to the program. A method that came back is not
    /// discarded again, and the cache grows if it would otherwise be more than half full.
    pub fn compact(&mut self, waiting: &[SiteId], newcomer: &Linked<B>) -> Result<(), Error> {
        let mut kept = self.lift(waiting);
        kept.retain(|it| it.has_frame || !self.discarded.insert(it.method.info.id));
        self.statistics.discarded = self.discarded.len() as u64;
        self.statistics.compactions += 1;
        // The old pages go first, so that the new ones can take their place.
        self.arena = map(0, 0)?;
        let mut arena = map(METHODS_HOME, self.size.max(2 * (size(&kept) + newcomer.size())))?;
        self.put_down(vec![(&mut arena, kept)])?;
        self.arena = arena;
        Ok(())
    }

    /// Moves each blob to an island picked at random, for `MoveCodeAtEverySafepoint`.
    pub fn scatter(&mut self, waiting: &[SiteId]) -> Result<(), Error> {
        self.scatterings += 1;
        let mut random = fastrand::Rng::with_seed(self.scatterings);
        let mut groups = [const { Vec::new() }; ISLANDS as usize];
        for mut lifted in self.lift(waiting) {
            // This costs far more than a move, so it gets rarer as the method gets older.
            if lifted.method.info.moves.is_power_of_two() {
                lifted.method.lay_out_anew()?;
            }
            groups[random.usize(..groups.len())].push(lifted);
        }
        let (mut arenas, mut filled) = (Vec::new(), Vec::new());
        for (island, group) in (0..).zip(groups).filter(|(_, group)| !group.is_empty()) {
            let place = 1 + (self.scatterings * ISLANDS + island) % ISLAND_PLACES;
            arenas.push(map(METHODS_HOME + place * ISLAND_SPACING, size(&group))?);
            filled.push(group);
        }
        self.put_down(arenas.iter_mut().zip(filled).collect())
    }

    /// Empties the cache.
    fn lift(&mut self, waiting: &[SiteId]) -> Vec<Lifted<B>> {
        let mut has_frame = vec![false; self.residents.len()];
        waiting.iter().for_each(|site| has_frame[site.resident] = true);
        self.entries.clear();
        self.sites.clear();
        let lift = |(resident, place): (usize, &mut Option<Method<B, _>>)| {
            let Method { blob, info } = place.take()?;
            let (from, method) = (blob.address(), Method { blob: blob.uninstall(), info });
            Some(Lifted { resident, has_frame: has_frame[resident], from, method })
        };
        self.residents.iter_mut().enumerate().filter_map(lift).collect()
    }

    /// Packs each group into its arena, which is empty.
    fn put_down(&mut self, groups: Vec<(&mut Arena, Vec<Lifted<B>>)>) -> Result<(), Error> {
        // A call may lead into any group, so every entry must be known first.
        let mut addresses = Vec::new();
        for (arena, group) in &groups {
            let mut address = arena.free().start;
            for Lifted { method, .. } in group {
                let entry = method.blob.label_offset(method.info.entry)?;
                self.entries.insert(method.info.id, address + entry as u64);
                addresses.push(address);
                address += method.size() as u64;
            }
        }
        let mut addresses = addresses.into_iter();
        for (arena, group) in groups {
            let (mut blobs, mut owners) = (Vec::new(), Vec::new());
            for (lifted, address) in group.into_iter().zip(&mut addresses) {
                let Method { blob, mut info } = lifted.method;
                let redirect =
                    |call: Call, callee| self.redirect(info.sites[call.index()].request, callee);
                blobs.push(blob.moved(address, redirect)?);
                if address != lifted.from {
                    info.moves += 1;
                    self.statistics.moved += 1;
                    self.statistics.moved_under_frames += u64::from(lifted.has_frame);
                }
                owners.push((lifted.resident, info));
            }
            for (blob, (resident, info)) in Blob::install_all(blobs, arena)?.into_iter().zip(owners)
            {
                self.settle(resident, Method { blob, info });
            }
        }
        Ok(())
    }

    /// A patched call follows its callee, or goes back to the stub if that was discarded.
    fn redirect(&self, request: Request, old: Callee) -> Callee {
        match (request, old) {
            (Request::Resolve(method), Callee::Generated(_)) if old != self.runtime_stub => {
                self.entries.get(&method).map_or(self.runtime_stub, |&at| Callee::Generated(at))
            }
            _ => old,
        }
    }
}

impl<B: Backend> Linked<B> {
    /// Gives the branches their other length and adds a constant, which changes the distances
    /// within the blob, and its return addresses.
    fn lay_out_anew(&mut self) -> Result<(), Error> {
        let (mut code, options) = (self.blob.reopen(), self.blob.options());
        code.reserve_constant();
        let options = Options { shorten_branches: !options.shorten_branches, ..options };
        self.blob = code.link(NOMINAL_ADDRESS, options)?;
        Ok(())
    }
}

fn size<B: Backend>(group: &[Lifted<B>]) -> usize {
    group.iter().map(|it| it.method.size()).sum()
}
