//! Runs compiled code, and serves its requests.

use std::any::Any;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};

use guest_asm::Target;
use guest_intrinsics::Variant;
use guest_program::{Exception, MethodId};
use guest_references::Obj;
use guest_reloc::Isa;
use guest_runtime::Runtime;

use crate::backend::{Backend, Links};
use crate::cache::{CodeCache, Linked, SiteId};
use crate::compile::Compiler;
use crate::emit::MAX_FRAME_SIZE;
use crate::frames::{Frames, StackRoots};
use crate::site::{Request, SavedRegisters};
use crate::{Error, Statistics};

/// What Java frames may use before a `StackOverflowError`.
const STACK_SIZE: usize = 32 << 20;
/// Below the limit: a frame that was not checked yet, and the runtime's and the compiler's own calls.
const STACK_RESERVE: usize = MAX_FRAME_SIZE as usize + (8 << 20);

pub(crate) type Finished = (Result<(), Exception>, Statistics);

pub(crate) fn run<B: Backend>(
    compiler: &mut Compiler<B>,
    runtime: &mut Runtime,
) -> Result<Finished, Error> {
    let variant = compiler.backend.variant();
    let lacks_power9 = variant == Variant::Power9 && Variant::host() != Some(variant);
    if Target::NATIVE != Some(B::Isa::TARGET) || lacks_power9 {
        return Err(Error::WrongMachine(variant));
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE + STACK_RESERVE);
        let running = thread.spawn_scoped(scope, || run_on_this_stack(compiler, runtime))?;
        running.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn run_on_this_stack<B: Backend>(
    compiler: &mut Compiler<B>,
    runtime: &mut Runtime,
) -> Result<Finished, Error> {
    // The code needs the context's address, and the context holds the code.
    let mut place = MaybeUninit::<Context<B>>::uninit();
    let pointer = place.as_mut_ptr();
    let addresses = Links {
        statics: runtime.statics.address(),
        mutator: runtime.heap.mutator_state() as u64,
        stack_limit: pointer as u64 - STACK_SIZE as u64,
        context: pointer as u64,
    };
    let (first, entry_stub) = (compiler.program.entry, compiler.stubs.entry);
    let mut context = Context {
        entry_frame: 0,
        cache: CodeCache::new(compiler, addresses)?,
        scatters: compiler.flags.move_code_at_every_safepoint,
        compiler,
        allocator: regalloc2::Ctx::default(),
        runtime,
        addresses,
        stop: None,
    };
    let linked = context.link(first)?;
    if !context.cache.has_room_for(&linked) {
        context.cache.compact(&[], &linked)?;
    }
    let first = context.cache.add(linked)?;
    let stubs = context.cache.stubs();
    // SAFETY: the entry stub has this type, and the callers have checked that the code suits this
    // machine and this runtime. Code changes only while it waits in the runtime stub, and the stubs
    // last as long as the context, which is reached only through the pointer until the call returns.
    let context = unsafe {
        let enter: extern "C" fn(*mut u64, u64) =
            stubs.memory().function(stubs.label_offset(entry_stub)?);
        pointer.write(context);
        enter(&raw mut (*pointer).entry_frame, first);
        pointer.read()
    };
    let ending = match context.stop {
        None => Ok(()),
        Some(Stop::Thrown(exception)) => Err(exception),
        Some(Stop::Failed(error)) => return Err(*error),
        Some(Stop::Panicked(payload)) => panic::resume_unwind(payload),
    };
    Ok((ending, context.cache.statistics))
}

pub(crate) struct Context<'a, 'compiler, 'runtime, B: Backend> {
    /// The entry stub's stack pointer. Going back to it abandons every Java frame.
    entry_frame: u64,
    cache: CodeCache<B>,
    compiler: &'a mut Compiler<'compiler, B>,
    allocator: regalloc2::Ctx,
    runtime: &'a mut Runtime<'runtime>,
    addresses: Links<u64>,
    /// `MoveCodeAtEverySafepoint`.
    scatters: bool,
    stop: Option<Stop>,
}

/// Why the Java frames are abandoned.
enum Stop {
    Thrown(Exception),
    Failed(Box<Error>),
    /// A panic cannot unwind through compiled frames, so it waits here.
    Panicked(Box<dyn Any + Send>),
}

impl From<Exception> for Stop {
    fn from(exception: Exception) -> Self {
        Self::Thrown(exception)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

/// What the runtime stub calls. It returns zero to resume, or the entry frame to end the program.
pub(crate) extern "C" fn dispatch<B: Backend>(
    context: &mut Context<B>,
    registers: &mut SavedRegisters,
    innermost: u64,
) -> u64 {
    let frames = &mut Frames { registers, innermost };
    context.stop = Some(match panic::catch_unwind(AssertUnwindSafe(|| context.serve(frames))) {
        Ok(Ok(())) => return 0,
        Ok(Err(stop)) => stop,
        Err(payload) => Stop::Panicked(payload),
    });
    context.entry_frame
}

impl<B: Backend> Context<'_, '_, '_, B> {
    fn serve(&mut self, frames: &mut Frames) -> Result<(), Stop> {
        let Self { cache, runtime, .. } = self;
        let id = cache.site_returning_to(frames.registers.return_address);
        let id = id.expect("only a method calls the runtime stub");
        let (site, frame) = (&cache[id], frames.innermost);
        let arguments =
            [0, 1].map(|index| site.arguments.get(index).map_or(0, |&at| *frames.word(frame, at)));
        let [first, second] = arguments;
        let roots = &mut StackRoots { frames, cache };
        let mut result = 0;
        match site.request {
            Request::Resolve(callee) => return self.resolve(id, callee, frames),
            Request::Service(call) => result = runtime.call(call, arguments, roots)?,
            Request::Throw(exception) => return Err(exception.into()),
            Request::Safepoint => runtime.heap.safepoint(roots),
            Request::Allocate(shape) if site.arguments.is_empty() => {
                result = runtime.allocate(shape, roots)?.address()
            }
            Request::Allocate(shape) => {
                result = runtime.allocate_array(shape, first as i32, roots)?.address()
            }
            Request::KeepAlive => runtime.heap.keep_alive(Obj::from_address(first)),
            Request::LogOverwritten(displacement) => {
                let object = Obj::from_address(first).expect("the store was checked for null");
                let overwritten =
                    runtime.heap.load_ref(object, second.wrapping_add_signed(displacement));
                runtime.heap.keep_alive(overwritten);
            }
            Request::Remainder => {
                result = (f64::from_bits(first) % f64::from_bits(second)).to_bits()
            }
        }
        if let Some(at) = site.result {
            *frames.word(frame, at) = result;
        }
        if self.scatters && site.request.is_safepoint() {
            self.scatter(frames)?;
        }
        Ok(())
    }

    #[cold]
    fn scatter(&mut self, frames: &mut Frames) -> Result<(), Stop> {
        Ok(frames.follow(&mut self.cache, CodeCache::scatter)?)
    }

    /// Patches a Java call, and has it made again. The arguments wait in their places meanwhile,
    /// where no stack map lists them, so nothing here may start a collection.
    #[cold]
    fn resolve(&mut self, site: SiteId, callee: MethodId, frames: &mut Frames) -> Result<(), Stop> {
        if !self.cache.holds(callee) {
            let linked = self.link(callee)?;
            if !self.cache.has_room_for(&linked) {
                frames.follow(&mut self.cache, |cache, waiting| cache.compact(waiting, &linked))?;
            }
            self.cache.add(linked)?;
        }
        if self.scatters {
            self.scatter(frames)?;
        }
        self.cache.patch(site, callee)?;
        frames.registers.return_address -= B::Isa::CALL_SIZE as u64;
        Ok(())
    }

    fn link(&mut self, method: MethodId) -> Result<Linked<B>, Error> {
        let options = self.compiler.link_options();
        let link = |assembly: &mut _| Linked::new(method, assembly, self.addresses, options);
        match self.compiler.ahead.get_mut(&method) {
            Some(assembly) => link(assembly),
            None => link(&mut self.compiler.compile(method, &mut self.allocator, None)?),
        }
    }
}
