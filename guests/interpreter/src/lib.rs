//! The oracle: a stack machine that runs a checked program on any host.
//!
//! It shares the front end and the runtime with the compiler, and nothing else.

mod bytecode;

use bytecode::Instruction;
use cranelift_entity::{EntityRef, PrimaryMap};
use guest_program::{
    Condition, Exception, FieldId, MethodId, RuntimeCall, ShapeId, Type, Value, ValueKind,
    arithmetic,
};
use guest_references::layout::ELEMENTS_OFFSET;
use guest_references::{Obj, Ref, Roots, address_of};
use guest_runtime::{MAX_CALL_DEPTH, MAX_STACK_WORDS, Runtime, heap_kind};

/// Runs the program's entry point.
pub fn run(runtime: &mut Runtime) -> Result<(), Exception> {
    let program = runtime.program;
    let code = guest_program::with_room_for(program.nesting, || {
        program.methods.values().map(bytecode::flatten).collect()
    });
    let stack = Stack(Vec::new());
    Machine { runtime, stack }.run(&code)
}

#[derive(Clone, Copy)]
enum Slot {
    Number(Value),
    Reference(Ref),
}

/// Each frame's locals, followed by its operands.
struct Stack(Vec<Slot>);

#[derive(Clone, Copy)]
struct Frame {
    method: MethodId,
    next: usize,
    /// Where its locals start.
    base: usize,
}

struct Machine<'r, 'a> {
    runtime: &'r mut Runtime<'a>,
    stack: Stack,
}

/// A field or an element.
#[derive(Clone, Copy)]
struct Cell {
    object: Obj,
    offset: u64,
    ty: Type,
}

impl Machine<'_, '_> {
    fn run(&mut self, code: &PrimaryMap<MethodId, Vec<Instruction>>) -> Result<(), Exception> {
        let program = self.runtime.program;
        let mut callers = Vec::new();
        let mut frame = self.enter(program.entry)?;
        loop {
            let instruction = code[frame.method][frame.next];
            frame.next += 1;
            match instruction {
                Instruction::ReadLocal(local) => {
                    self.stack.push(self.stack.0[frame.base + local.index()])
                }
                Instruction::WriteLocal(local) => {
                    self.stack.0[frame.base + local.index()] = self.stack.top()
                }
                Instruction::Forget(local) => self.stack.0[frame.base + local.index()] = Slot::NULL,
                Instruction::Jump(target) => frame.next = target,
                Instruction::JumpUnless(target) => {
                    if self.stack.pop().int() == 0 {
                        frame.next = target;
                    }
                }
                Instruction::Repeat(target) => {
                    self.runtime.heap.safepoint(&mut self.stack);
                    frame.next = target;
                }
                Instruction::Call(method) => {
                    callers.push(frame);
                    frame = self.enter(method)?;
                    if callers.len() > MAX_CALL_DEPTH || self.stack.0.len() > MAX_STACK_WORDS {
                        return Err(Exception::StackOverflow);
                    }
                }
                Instruction::Return => {
                    let result = program.methods[frame.method].result.map(|_| self.stack.top());
                    self.stack.0.truncate(frame.base);
                    self.stack.0.extend(result);
                    match callers.pop() {
                        Some(caller) => frame = caller,
                        None => return Ok(()),
                    }
                }
                Instruction::Pop => _ = self.stack.pop(),
                Instruction::Library(function, count, result) => {
                    let mut arguments = [0; 2];
                    for argument in arguments[..count.into()].iter_mut().rev() {
                        *argument = self.stack.pop().bits();
                    }
                    if function.has_receiver() && arguments[0] == 0 {
                        return Err(Exception::NullPointer);
                    }
                    let call = RuntimeCall::Library(function);
                    let bits = self.runtime.call(call, arguments, &mut self.stack)?;
                    self.stack.0.extend(result.map(|kind| Slot::from_bits(kind, bits)));
                }
                _ => {
                    let result = self.evaluate(instruction)?;
                    self.stack.push(result);
                }
            }
        }
    }

    fn enter(&mut self, id: MethodId) -> Result<Frame, Exception> {
        let method = &self.runtime.program.methods[id];
        let base = self.stack.0.len() - method.argument_count;
        if !method.is_static {
            self.stack.0[base].object()?;
        }
        self.stack.0.resize(base + method.locals.len(), Slot::NULL);
        Ok(Frame { method: id, next: 0, base })
    }

    /// Runs an instruction that gives one value.
    fn evaluate(&mut self, instruction: Instruction) -> Result<Slot, Exception> {
        let statics = self.runtime.statics;
        Ok(match instruction {
            Instruction::Push(Value::Null) => Slot::NULL,
            Instruction::Push(value) => Slot::Number(value),
            Instruction::ReadStatic(field) => self.read(self.field(statics, field)),
            Instruction::WriteStatic(field) => {
                let value = self.stack.pop();
                self.write(self.field(statics, field), value)
            }
            Instruction::ReadField(field) => {
                let object = self.stack.pop().object()?;
                self.read(self.field(object, field))
            }
            Instruction::WriteField(field) => {
                let (value, object) = (self.stack.pop(), self.stack.pop().object()?);
                self.write(self.field(object, field), value)
            }
            Instruction::ReadElement(ty) => {
                let element = self.pop_element(ty)?;
                self.read(element)
            }
            Instruction::WriteElement(ty) => {
                let (value, element) = (self.stack.pop(), self.pop_element(ty)?);
                let arguments = [element.object.address(), value.bits()];
                if !ty.is_exact()
                    && self.runtime.call(RuntimeCall::CanStore, arguments, &mut ())? == 0
                {
                    return Err(Exception::ArrayStore);
                }
                self.write(element, value)
            }
            Instruction::Length => {
                let length = self.runtime.heap.length(self.stack.pop().object()?);
                Slot::Number(Value::Int(length as i32))
            }
            Instruction::Negate => Slot::Number(arithmetic::negate(self.stack.pop().number())),
            Instruction::Convert(to) => {
                Slot::Number(arithmetic::convert(self.stack.pop().number(), to))
            }
            Instruction::Arithmetic(op) => {
                let (right, left) = (self.stack.pop().number(), self.stack.pop().number());
                Slot::Number(arithmetic::binary(op, left, right)?)
            }
            Instruction::Compare(condition) => {
                Slot::boolean(match (self.stack.pop(), self.stack.pop()) {
                    (Slot::Number(right), Slot::Number(left)) => {
                        arithmetic::compare(condition, left, right)
                    }
                    (right, left) => (left.bits() == right.bits()) == (condition == Condition::Eq),
                })
            }
            Instruction::New(shape) => {
                Slot::Reference(Some(self.runtime.allocate(shape, &mut self.stack)?))
            }
            Instruction::NewArray(shape) => {
                let length = self.stack.pop().int();
                Slot::Reference(Some(self.runtime.allocate_array(
                    shape,
                    length,
                    &mut self.stack,
                )?))
            }
            Instruction::InstanceOf(shape) => {
                let value = self.stack.pop();
                Slot::boolean(self.is_instance(value, shape)?)
            }
            Instruction::Cast(shape) => {
                let value = self.stack.pop();
                if value.bits() != 0 && !self.is_instance(value, shape)? {
                    return Err(Exception::ClassCast);
                }
                value
            }
            _ => unreachable!("{instruction:?} gives no value"),
        })
    }

    fn is_instance(&mut self, value: Slot, shape: ShapeId) -> Result<bool, Exception> {
        let call = RuntimeCall::IsInstance(shape);
        Ok(self.runtime.call(call, [value.bits(), 0], &mut ())? != 0)
    }

    fn field(&self, object: Obj, field: FieldId) -> Cell {
        Cell {
            object,
            offset: self.runtime.layout.field_offsets[field].into(),
            ty: self.runtime.program.fields[field].ty,
        }
    }

    fn pop_element(&mut self, ty: Type) -> Result<Cell, Exception> {
        let (index, object) = (self.stack.pop().int(), self.stack.pop().object()?);
        if index < 0 || index as u32 >= self.runtime.heap.length(object) {
            return Err(Exception::ArrayIndexOutOfBounds);
        }
        let size = heap_kind(ty).size(self.runtime.layout.classes.width());
        let offset = u64::from(ELEMENTS_OFFSET) + index as u64 * u64::from(size);
        Ok(Cell { object, offset, ty })
    }

    fn read(&self, cell: Cell) -> Slot {
        let bits = (self.runtime.heap).load(cell.object, cell.offset, heap_kind(cell.ty));
        Slot::from_bits(cell.ty.kind(), bits)
    }

    fn write(&mut self, cell: Cell, value: Slot) -> Slot {
        (self.runtime.heap).store(cell.object, cell.offset, heap_kind(cell.ty), value.bits());
        value
    }
}

impl Slot {
    const NULL: Self = Self::Reference(None);

    fn boolean(value: bool) -> Self {
        Self::Number(Value::Int(value.into()))
    }

    fn from_bits(kind: ValueKind, bits: u64) -> Self {
        match kind {
            ValueKind::Reference => Self::Reference(Obj::from_address(bits)),
            _ => Self::Number(Value::from_bits(kind, bits)),
        }
    }

    fn bits(self) -> u64 {
        match self {
            Self::Number(value) => value.bits(),
            Self::Reference(reference) => address_of(reference),
        }
    }

    fn number(self) -> Value {
        match self {
            Self::Number(value) => value,
            Self::Reference(_) => unreachable!("the program was checked"),
        }
    }

    fn int(self) -> i32 {
        self.bits() as i32
    }

    fn object(self) -> Result<Obj, Exception> {
        Obj::from_address(self.bits()).ok_or(Exception::NullPointer)
    }
}

impl Stack {
    fn push(&mut self, slot: Slot) {
        self.0.push(slot);
    }

    fn pop(&mut self) -> Slot {
        self.0.pop().expect("the code is balanced")
    }

    fn top(&self) -> Slot {
        self.0[self.0.len() - 1]
    }
}

impl Roots for Stack {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Ref)) {
        for slot in &mut self.0 {
            if let Slot::Reference(reference) = slot {
                visitor(reference);
            }
        }
    }
}
