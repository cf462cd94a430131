//! What a running program needs, whichever engine runs it: heap, statics, output and library.
//!
//! Values cross this interface as 64-bit words: an `int` in the low half (results are
//! sign-extended), a `float` or `double` as its bits, a reference as its full address.

mod layout;

pub use layout::Layout;
pub use layout::heap_kind;

use guest_flags::Flags;
use guest_program::{Exception, Library, Program, RuntimeCall, ShapeId, Type};
use guest_references::{self as heap, Config, Heap, Obj, Ref, Roots, address_of};
use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

/// The interpreter and the graph executor throw `StackOverflowError` past this many calls.
pub const MAX_CALL_DEPTH: usize = 100_000;
/// They also throw it once their frames hold this many values.
pub const MAX_STACK_WORDS: usize = 16 << 20;
/// A longer array is an `OutOfMemoryError`, so an index plus a small constant cannot overflow.
pub const MAX_ARRAY_LENGTH: u32 = i32::MAX as u32 - (1 << 16);

pub struct Runtime<'a> {
    pub program: &'a Program,
    pub layout: Layout,
    pub heap: Heap,
    /// Holds the static fields. It never moves.
    pub statics: Obj,
    output: &'a mut (dyn Write + Send),
    output_error: Option<io::Error>,
}

impl<'a> Runtime<'a> {
    pub fn new(
        program: &'a Program,
        flags: &Flags,
        output: &'a mut (dyn Write + Send),
    ) -> io::Result<Self> {
        let layout = Layout::new(program, flags);
        let config = Config {
            collector: flags.collector,
            max_bytes: flags.max_heap_size,
            verify: flags.verify_heap,
            stress: flags.collect_at_every_safepoint,
            soft_ms_per_mib: flags.soft_ref_ms_per_mb,
            ..Config::default()
        };
        let mut heap = Heap::new(config, layout.classes.clone())?;
        let statics = heap.new_statics(layout.statics).map_err(io::Error::other)?;
        Ok(Self { program, layout, heap, statics, output, output_error: None })
    }

    /// Takes what running `Program::entry` gave, and returns the exception that the user sees.
    /// Fails if any output was lost.
    pub fn finish(self, result: Result<(), Exception>) -> io::Result<Option<Exception>> {
        self.output_error.map_or_else(|| self.output.flush(), Err)?;
        let offset = self.layout.field_offsets[self.program.initialisers_running];
        let initialising = self.heap.load(self.statics, offset.into(), heap::Kind::I32) != 0;
        Ok(result.err().map(|exception| match exception {
            Exception::StackOverflow | Exception::OutOfMemory => exception,
            _ if initialising => Exception::InInitializer,
            _ => exception,
        }))
    }

    pub fn allocate(&mut self, shape: ShapeId, roots: &mut dyn Roots) -> Result<Obj, Exception> {
        Ok(self.heap.new_instance(self.layout.class_of[shape], roots)?)
    }

    pub fn allocate_array(
        &mut self,
        shape: ShapeId,
        length: i32,
        roots: &mut dyn Roots,
    ) -> Result<Obj, Exception> {
        match u32::try_from(length) {
            Ok(length @ ..=MAX_ARRAY_LENGTH) => {
                Ok((self.heap).new_array(self.layout.class_of[shape], length, roots)?)
            }
            Ok(_) => Err(Exception::OutOfMemory),
            Err(_) => Err(Exception::NegativeArraySize),
        }
    }

    /// Does what a `CallRuntime` node asks. Unless [`RuntimeCall::is_safepoint`], it neither
    /// visits `roots` nor fails. The arguments need not be roots.
    pub fn call(
        &mut self,
        call: RuntimeCall,
        arguments: [u64; 2],
        roots: &mut dyn Roots,
    ) -> Result<u64, Exception> {
        let [first, second] = arguments.map(Obj::from_address);
        let holds = match call {
            RuntimeCall::Library(function) => return self.library(function, arguments, roots),
            RuntimeCall::IsInstance(shape) => self.is_instance(first, self.program.shapes[shape]),
            RuntimeCall::CanStore => {
                let array = self.type_of(first.expect("the array was checked for null"));
                let element = array.element().expect("it is an array");
                second.is_none() || self.is_instance(second, element)
            }
        };
        Ok(holds.into())
    }

    fn library(
        &mut self,
        function: Library,
        arguments: [u64; 2],
        roots: &mut dyn Roots,
    ) -> Result<u64, Exception> {
        let [word, _] = arguments;
        let [first, second] = arguments.map(Obj::from_address);
        let receiver = || first.expect("the receiver was checked for null");
        let mut result = 0;
        match function {
            Library::PrintBoolean => self.println(word as i32 != 0),
            // Java's encoder writes `?` for half a surrogate pair.
            Library::PrintChar => self.println(char::from_u32((word as u16).into()).unwrap_or('?')),
            Library::PrintInt => self.println(word as i32),
            Library::PrintLong => self.println(word as i64),
            Library::PrintString(id) => self.println(&self.program.strings[id]),
            Library::FloatToIntBits if f32::from_bits(word as u32).is_nan() => {
                result = FLOAT_NAN as u64
            }
            Library::FloatToIntBits => result = word as i32 as u64,
            Library::DoubleToLongBits if f64::from_bits(word).is_nan() => {
                result = DOUBLE_NAN as u64
            }
            Library::DoubleToLongBits => result = word,
            Library::Is(class) => result = class.contains(word as i32).into(),
            Library::Gc => self.heap.collect(roots),
            Library::NewReference(kind) => {
                result = (self.heap.new_reference(kind, first, second, roots)?).address();
            }
            Library::NewQueue => {
                result = (self.heap.new_instance(heap::ClassId::QUEUE, roots)?).address()
            }
            Library::Get(_) => result = address_of(self.heap.get(receiver())),
            Library::RefersTo(_) => result = self.heap.refers_to(receiver(), second).into(),
            Library::Clear => self.heap.clear(receiver()),
            Library::Enqueue => result = self.heap.enqueue(receiver()).into(),
            Library::Poll => result = address_of(self.heap.poll_queue(receiver())),
            Library::Remove => {
                result = address_of(self.remove(first, timeout(arguments[1])?, roots))
            }
            Library::Assert if word as i32 == 0 => return Err(Exception::Assertion),
            Library::ReachabilityFence | Library::Assert => {}
            Library::Sleep => {
                std::thread::sleep(timeout(word)?);
                self.heap.safepoint(roots);
            }
            Library::ControlMarker(command) => {
                (self.heap.control(command, roots)).map_err(|_| Exception::IllegalState)?;
            }
        }
        Ok(result)
    }

    fn remove(&mut self, mut queue: Ref, timeout: Duration, roots: &mut dyn Roots) -> Ref {
        let start = Instant::now();
        loop {
            let reference = self.heap.poll_queue(queue?);
            if reference.is_some() || (!timeout.is_zero() && start.elapsed() >= timeout) {
                return reference;
            }
            std::thread::sleep(Duration::from_millis(1));
            // A concurrent cycle needs a pause to end, and may then queue something.
            self.heap.safepoint(&mut (&mut queue, &mut *roots));
        }
    }

    fn is_instance(&self, object: Ref, ty: Type) -> bool {
        object.is_some_and(|object| self.type_of(object).is_subtype_of(ty))
    }

    fn type_of(&self, object: Obj) -> Type {
        self.layout.type_of[&self.heap.class_of(object)]
    }

    /// As in Java, a program goes on when its output fails.
    fn println(&mut self, value: impl Display) {
        if self.output_error.is_none() {
            self.output_error = writeln!(self.output, "{value}").err();
        }
    }
}

/// The bits that `floatToIntBits` gives for every NaN.
pub const FLOAT_NAN: i32 = 0x7FC0_0000;
pub const DOUBLE_NAN: i64 = 0x7FF8_0000_0000_0000;

fn timeout(milliseconds: u64) -> Result<Duration, Exception> {
    match milliseconds as i64 {
        0.. => Ok(Duration::from_millis(milliseconds)),
        _ => Err(Exception::IllegalArgument),
    }
}
