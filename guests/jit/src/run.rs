//! Runs compiled code, and serves its requests.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use guest_asm::Target;
use guest_intrinsics::Variant;
use guest_program::Exception;
use guest_references::{Obj, Ref, Roots, address_of, compress, decompress};
use guest_reloc::Isa;
use guest_runtime::Runtime;
use rustc_hash::FxHashMap;

use crate::Error;
use crate::backend::Backend;
use crate::compile::Executable;
use crate::emit::MAX_FRAME_SIZE;
use crate::site::{Location, Request, SavedRegisters, Site, Width};

/// What Java frames may use before a `StackOverflowError`.
const STACK_SIZE: usize = 32 << 20;
/// Below the limit: a frame that was not checked yet, and the runtime's own calls.
const STACK_RESERVE: usize = MAX_FRAME_SIZE as usize + (2 << 20);

pub(crate) fn run<B: Backend>(
    executable: &mut Executable<B>,
    runtime: &mut Runtime,
) -> Result<Result<(), Exception>, Error> {
    let variant = executable.assembly.backend.variant();
    let lacks_power9 = variant == Variant::Power9 && Variant::host() != Some(variant);
    if Target::NATIVE != Some(B::Isa::TARGET) || lacks_power9 {
        return Err(Error::WrongMachine(variant));
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE + STACK_RESERVE);
        let running = thread.spawn_scoped(scope, || run_on_this_stack(executable, runtime))?;
        running.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

fn run_on_this_stack<B: Backend>(
    executable: &mut Executable<B>,
    runtime: &mut Runtime,
) -> Result<Result<(), Exception>, Error> {
    let (statics, mutator) = (runtime.statics.address(), runtime.heap.mutator_state() as u64);
    let assembly = &mut executable.assembly;
    let mut context = Context {
        entry_frame: 0,
        runtime,
        sites: FxHashMap::default(),
        return_address_offset: B::ABI.return_address_offset,
        ending: Ok(Ok(())),
    };
    // From here on the context is reached only through this pointer.
    let pointer = &raw mut context;
    let (code, links) = (&mut assembly.code, assembly.links);
    code.set_constant(links.statics, statics);
    code.set_constant(links.mutator, mutator);
    code.set_constant(links.context, pointer as u64);
    code.set_constant(links.stack_limit, pointer as u64 - STACK_SIZE as u64);
    let blob = code.install(executable.options)?;
    let sites = assembly.sites.iter().map(|(call, site)| (blob.return_address(*call), site));
    // SAFETY: the entry stub has this type, and the callers have checked that the code suits this machine
    // and this runtime. The blob, the context and the sites outlive the call.
    unsafe {
        (*pointer).sites = sites.collect();
        let entry: extern "C" fn(*mut u64) =
            blob.memory().function(blob.label_offset(executable.entry)?);
        entry(&raw mut (*pointer).entry_frame);
    }
    Ok(context.ending.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}

pub(crate) struct Context<'a, 'program> {
    /// The entry stub's stack pointer. Going back to it abandons every Java frame.
    entry_frame: u64,
    runtime: &'a mut Runtime<'program>,
    /// By return address.
    sites: FxHashMap<u64, &'a Site>,
    return_address_offset: u32,
    /// A panic cannot unwind through compiled frames, so it waits here.
    ending: Result<Result<(), Exception>, Box<dyn Any + Send>>,
}

/// What the runtime stub calls. It returns zero to resume, or the entry frame to end the program.
pub(crate) extern "C" fn dispatch(
    context: &mut Context,
    registers: &mut SavedRegisters,
    frame: u64,
) -> u64 {
    let Context { runtime, sites, return_address_offset, .. } = context;
    let mut stack =
        Stack { sites, registers, frame, return_address_offset: *return_address_offset };
    context.ending = panic::catch_unwind(AssertUnwindSafe(|| serve(runtime, &mut stack)));
    if matches!(context.ending, Ok(Ok(()))) { 0 } else { context.entry_frame }
}

fn serve(runtime: &mut Runtime, stack: &mut Stack) -> Result<(), Exception> {
    let (site, frame) = (stack.sites[&stack.registers.return_address], stack.frame);
    let arguments =
        [0, 1].map(|index| site.arguments.get(index).map_or(0, |&at| *stack.word(frame, at)));
    let [first, second] = arguments;
    let mut result = 0;
    match site.request.expect("only a request calls the stub") {
        Request::Service(call) => result = runtime.call(call, arguments, stack)?,
        Request::Throw(exception) => return Err(exception),
        Request::Safepoint => runtime.heap.safepoint(stack),
        Request::Allocate(shape) if site.arguments.is_empty() => {
            result = runtime.allocate(shape, stack)?.address()
        }
        Request::Allocate(shape) => {
            result = runtime.allocate_array(shape, first as i32, stack)?.address()
        }
        Request::KeepAlive => runtime.heap.keep_alive(Obj::from_address(first)),
        Request::LogOverwritten(displacement) => {
            let object = Obj::from_address(first).expect("the store was checked for null");
            let overwritten =
                runtime.heap.load_ref(object, second.wrapping_add_signed(displacement));
            runtime.heap.keep_alive(overwritten);
        }
        Request::Remainder => result = (f64::from_bits(first) % f64::from_bits(second)).to_bits(),
    }
    if let Some(at) = site.result {
        *stack.word(frame, at) = result;
    }
    Ok(())
}

/// The Java frames, while the innermost waits in the runtime stub.
struct Stack<'a> {
    sites: &'a FxHashMap<u64, &'a Site>,
    registers: &'a mut SavedRegisters,
    /// The innermost frame's stack pointer.
    frame: u64,
    return_address_offset: u32,
}

impl Stack<'_> {
    /// Only the innermost frame has anything in registers.
    fn word(&mut self, frame: u64, at: Location) -> &mut u64 {
        match at {
            Location::Gpr(number) => &mut self.registers.gprs[usize::from(number)],
            Location::Fpr(number) => &mut self.registers.fprs[usize::from(number)],
            // SAFETY: the emitter made the offset, for a frame that is on this thread's stack and
            // that nothing else touches until the stub returns.
            Location::Frame(offset) => unsafe { &mut *((frame + u64::from(offset)) as *mut u64) },
        }
    }
}

impl Roots for Stack<'_> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        let (mut frame, mut return_address) = (self.frame, self.registers.return_address);
        // The entry stub's call has no site.
        while let Some(site) = self.sites.get(&return_address) {
            for &(at, width) in &site.roots {
                let word = self.word(frame, at);
                let mut reference = match width {
                    Width::Full => Obj::from_address(*word),
                    Width::Compressed => decompress(*word as u32),
                };
                visitor(&mut reference);
                *word = match width {
                    Width::Full => address_of(reference),
                    Width::Compressed => compress(reference).into(),
                };
            }
            frame += u64::from(site.frame_size);
            return_address = *self.word(frame, Location::Frame(self.return_address_offset));
        }
    }
}
