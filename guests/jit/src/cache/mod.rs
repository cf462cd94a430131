//! The code cache: a blob for each method that has been called.
//!
//! Every call in it goes to the runtime stub or to the present entry of its callee. It changes only
//! while the program's one thread waits in that stub.

mod moving;
mod statistics;

use std::ops::Index;
use std::sync::Arc;

use guest_asm::{Arena, ExecutableMemory};
use guest_program::MethodId;
use guest_reloc::{Blob, Call, CallForm, Callee, InstalledBlob, Isa, Label, Options};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::backend::{Backend, Links};
use crate::compile::Compiler;
use crate::emit::{Assembly, NOMINAL_ADDRESS, NOMINAL_STUB};
use crate::site::Site;
use crate::stubs::Stubs;
pub use statistics::Statistics;

/// Where the stubs and the methods go if those places are free: above every compressed heap, and in
/// reach of each other. Anywhere else, the calls between them may be far.
const STUBS_HOME: u64 = 64 << 30;
const METHODS_HOME: u64 = STUBS_HOME + (1 << 20);

pub(crate) struct CodeCache<B: Backend> {
    stubs: InstalledBlob<B::Isa>,
    runtime_stub: Callee,
    /// The return address of the outermost Java frame.
    exit: u64,
    /// `CodeCacheSize`.
    size: usize,
    /// Where new methods go.
    arena: Arena,
    /// By [`SiteId::resident`]. A discarded method leaves a gap, so that the others keep their numbers.
    residents: Vec<Option<Method<B, ExecutableMemory>>>,
    entries: FxHashMap<MethodId, u64>,
    /// By return address.
    sites: FxHashMap<u64, SiteId>,
    /// Those that were ever discarded.
    discarded: FxHashSet<MethodId>,
    scatterings: u64,
    pub statistics: Statistics,
}

/// A method's blob, in memory of type `M`.
pub(crate) struct Method<B: Backend, M> {
    blob: Blob<B::Isa, M>,
    info: MethodInfo,
}

struct MethodInfo {
    id: MethodId,
    entry: Label,
    sites: Arc<Vec<Site>>,
    moves: u64,
}

/// A method that is not in the cache.
pub(crate) type Linked<B> = Method<B, Vec<u8>>;

/// A call, wherever its blob is.
#[derive(Clone, Copy)]
pub(crate) struct SiteId {
    resident: usize,
    call: Call,
}

impl<B: Backend> Linked<B> {
    pub fn new(
        id: MethodId,
        assembly: &mut Assembly<B>,
        addresses: Links<u64>,
        options: Options,
    ) -> Result<Self, Error> {
        assembly.links.fill(&mut assembly.code, addresses);
        Ok(Self {
            blob: assembly.code.link(NOMINAL_ADDRESS, options)?,
            info: MethodInfo { id, entry: assembly.entry, sites: assembly.sites.clone(), moves: 0 },
        })
    }

    /// With the padding that aligns the next blob.
    fn size(&self) -> usize {
        self.blob.memory().len().next_multiple_of(B::Isa::CACHE_LINE)
    }
}

impl<B: Backend> CodeCache<B> {
    pub fn new(compiler: &mut Compiler<B>, addresses: Links<u64>) -> Result<Self, Error> {
        let (options, size) = (compiler.link_options(), compiler.flags.code_cache_size as usize);
        let Stubs { code, links, exit, runtime, .. } = &mut compiler.stubs;
        links.fill(code, addresses);
        let stubs = code.link(NOMINAL_ADDRESS, options)?;
        let mut own = map(STUBS_HOME, stubs.memory().len())?;
        let stubs = stubs.moved(own.free().start, |_, callee| callee)?;
        let stubs = Blob::install_all(vec![stubs], &mut own)?.remove(0);
        Ok(Self {
            runtime_stub: Callee::Generated(stubs.label_address(*runtime)?),
            exit: stubs.label_address(*exit)?,
            stubs,
            size,
            arena: map(METHODS_HOME, size)?,
            residents: Vec::new(),
            entries: FxHashMap::default(),
            sites: FxHashMap::default(),
            discarded: FxHashSet::default(),
            scatterings: 0,
            statistics: Statistics::default(),
        })
    }

    pub fn stubs(&self) -> &InstalledBlob<B::Isa> {
        &self.stubs
    }

    pub fn holds(&self, method: MethodId) -> bool {
        self.entries.contains_key(&method)
    }

    /// `None` for the entry stub's call, where the Java frames end.
    #[inline]
    pub fn site_returning_to(&self, address: u64) -> Option<SiteId> {
        let site = self.sites.get(&address).copied();
        assert!(site.is_some() || address == self.exit, "no call returns to {address:#x}");
        site
    }

    pub fn return_address(&self, site: SiteId) -> u64 {
        self.caller(site).blob.return_address(site.call)
    }

    #[inline]
    fn caller(&self, site: SiteId) -> &Method<B, ExecutableMemory> {
        self.residents[site.resident].as_ref().expect("a method with a frame is kept")
    }

    fn next_address(&self) -> u64 {
        self.arena.free().start.next_multiple_of(B::Isa::CACHE_LINE as u64)
    }

    pub fn has_room_for(&self, method: &Linked<B>) -> bool {
        self.next_address() + method.size() as u64 <= self.arena.free().end
    }

    /// Gives the method's entry. Its calls of other methods start at the runtime stub.
    pub fn add(&mut self, Method { blob, info }: Linked<B>) -> Result<u64, Error> {
        let to_stub = |_, callee| if callee == NOMINAL_STUB { self.runtime_stub } else { callee };
        let blob = blob.moved(self.next_address(), to_stub)?;
        let blob = Blob::install_all(vec![blob], &mut self.arena)?.remove(0);
        let entry = blob.label_address(info.entry)?;
        self.entries.insert(info.id, entry);
        self.residents.push(None);
        self.settle(self.residents.len() - 1, Method { blob, info });
        self.statistics.installed += 1;
        Ok(entry)
    }

    fn settle(&mut self, resident: usize, method: Method<B, ExecutableMemory>) {
        for &Site { call, .. } in method.info.sites.iter() {
            self.sites.insert(method.blob.return_address(call), SiteId { resident, call });
        }
        self.residents[resident] = Some(method);
    }

    /// Points a call at a method that the cache holds.
    pub fn patch(
        &mut self,
        SiteId { resident, call }: SiteId,
        callee: MethodId,
    ) -> Result<(), Error> {
        let callee = Callee::Generated(self.entries[&callee]);
        let blob = &mut self.residents[resident].as_mut().expect("the caller is running").blob;
        // The thread is stopped, so the cheaper `rebind` always serves. Scattered code tries out the
        // way that running threads would need as well.
        if self.scatterings > 0 && blob.best_form(call, callee)? == blob.call_form(call) {
            blob.retarget(call, callee)?;
        } else {
            blob.rebind(call, callee)?;
        }
        match blob.call_form(call) {
            CallForm::Near => self.statistics.patched_near += 1,
            CallForm::Far => self.statistics.patched_far += 1,
        }
        Ok(())
    }
}

impl<B: Backend> Index<SiteId> for CodeCache<B> {
    type Output = Site;

    #[inline]
    fn index(&self, site: SiteId) -> &Site {
        &self.caller(site).info.sites[site.call.index()]
    }
}

fn map(address: u64, size: usize) -> Result<Arena, Error> {
    Arena::new(address, size).map_err(|source| Error::CacheTooLarge { size, source })
}
