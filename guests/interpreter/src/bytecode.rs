//! Flattens a method into code for a stack machine.

use guest_program::{
    Arithmetic, Condition, Expression, ExpressionKind, FieldId, Label, Library, LocalId, Method,
    MethodId, Place, Primitive, ShapeId, Statement, Type, Value, ValueKind,
};

/// Operands are popped and results pushed. A store leaves its value on the stack.
#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Push(Value),
    Pop,
    ReadLocal(LocalId),
    WriteLocal(LocalId),
    Forget(LocalId),
    ReadStatic(FieldId),
    WriteStatic(FieldId),
    ReadField(FieldId),
    WriteField(FieldId),
    ReadElement(Type),
    WriteElement(Type),
    Length,
    Negate,
    Arithmetic(Arithmetic),
    Compare(Condition),
    Convert(Primitive),
    New(ShapeId),
    NewArray(ShapeId),
    InstanceOf(ShapeId),
    Cast(ShapeId),
    Call(MethodId),
    /// With the number of arguments and the kind of the result.
    Library(Library, u8, Option<ValueKind>),
    Jump(usize),
    JumpUnless(usize),
    /// A jump back, which is a safepoint.
    Repeat(usize),
    Return,
}

pub fn flatten(method: &Method) -> Vec<Instruction> {
    let mut code = Code::default();
    code.statements(&method.body);
    code.instructions.push(Instruction::Return);
    code.instructions
}

#[derive(Default)]
struct Code {
    instructions: Vec<Instruction>,
    /// For each enclosing label, the jumps to its end.
    breaks: Vec<(Label, Vec<usize>)>,
}

impl Code {
    fn emit(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    /// Aims an earlier jump at the next instruction.
    fn land(&mut self, jump: usize) {
        let here = self.instructions.len();
        if let Instruction::Jump(target) | Instruction::JumpUnless(target) =
            &mut self.instructions[jump]
        {
            *target = here;
        }
    }

    fn choose(
        &mut self,
        condition: &Expression,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        self.expression(condition);
        let skip_then = self.emit(Instruction::JumpUnless(0));
        then(self);
        let skip_else = self.emit(Instruction::Jump(0));
        self.land(skip_then);
        otherwise(self);
        self.land(skip_else);
    }

    fn statements(&mut self, list: &[Statement]) {
        for statement in list {
            match statement {
                Statement::Evaluate(expression) => {
                    self.expression(expression);
                    self.instructions.extend(expression.value.map(|_| Instruction::Pop));
                }
                Statement::If(condition, then, otherwise) => {
                    self.choose(condition, |c| c.statements(then), |c| c.statements(otherwise));
                }
                Statement::Loop(body) => {
                    let start = self.instructions.len();
                    self.statements(body);
                    self.emit(Instruction::Repeat(start));
                }
                Statement::Labelled(label, body) => {
                    self.breaks.push((*label, Vec::new()));
                    self.statements(body);
                    let (_, jumps) = self.breaks.pop().expect("it was pushed above");
                    jumps.into_iter().for_each(|jump| self.land(jump));
                }
                Statement::Break(label) => {
                    let jump = self.emit(Instruction::Jump(0));
                    let target = self.breaks.iter_mut().rfind(|entry| entry.0 == *label);
                    target.expect("the label encloses it").1.push(jump);
                }
                Statement::Return(value) => {
                    value.iter().for_each(|value| self.expression(value));
                    self.emit(Instruction::Return);
                }
                Statement::Forget(locals) => self.forget(locals),
            }
        }
    }

    fn forget(&mut self, locals: &[LocalId]) {
        self.instructions.extend(locals.iter().copied().map(Instruction::Forget));
    }

    fn expression(&mut self, expression: &Expression) {
        let boolean = |value: bool| {
            move |code: &mut Self| _ = code.emit(Instruction::Push(Value::Int(value.into())))
        };
        let instruction = match expression.kind {
            ExpressionKind::Not(ref operand) => {
                return self.choose(operand, boolean(false), boolean(true));
            }
            ExpressionKind::And(ref pair) => {
                return self.choose(&pair[0], |c| c.expression(&pair[1]), boolean(false));
            }
            ExpressionKind::Or(ref pair) => {
                return self.choose(&pair[0], boolean(true), |c| c.expression(&pair[1]));
            }
            ExpressionKind::Conditional(ref operands) => {
                let [condition, then, otherwise] = &**operands;
                return self.choose(condition, |c| c.expression(then), |c| c.expression(otherwise));
            }
            ExpressionKind::Block(ref statements, ref value, ref temporaries) => {
                self.statements(statements);
                self.expression(value);
                return self.forget(temporaries);
            }
            ExpressionKind::Constant(value) => Instruction::Push(value),
            ExpressionKind::Read(Place::Local(local)) => Instruction::ReadLocal(local),
            ExpressionKind::Read(Place::Static(field)) => Instruction::ReadStatic(field),
            ExpressionKind::Read(Place::Field(field, _)) => Instruction::ReadField(field),
            ExpressionKind::Read(Place::Element(ty, _)) => Instruction::ReadElement(ty),
            ExpressionKind::Assign(Place::Local(local), _) => Instruction::WriteLocal(local),
            ExpressionKind::Assign(Place::Static(field), _) => Instruction::WriteStatic(field),
            ExpressionKind::Assign(Place::Field(field, _), _) => Instruction::WriteField(field),
            ExpressionKind::Assign(Place::Element(ty, _), _) => Instruction::WriteElement(ty),
            ExpressionKind::Length(_) => Instruction::Length,
            ExpressionKind::Negate(_) => Instruction::Negate,
            ExpressionKind::Arithmetic(op, _) => Instruction::Arithmetic(op),
            ExpressionKind::Compare(condition, _) => Instruction::Compare(condition),
            ExpressionKind::Convert(to, _) => Instruction::Convert(to),
            ExpressionKind::Call(method, _) => Instruction::Call(method),
            ExpressionKind::Library(function, ref arguments) => {
                Instruction::Library(function, arguments.len() as u8, expression.value)
            }
            ExpressionKind::New(shape) => Instruction::New(shape),
            ExpressionKind::NewArray(shape, _) => Instruction::NewArray(shape),
            ExpressionKind::InstanceOf(shape, _) => Instruction::InstanceOf(shape),
            ExpressionKind::Cast(shape, _) => Instruction::Cast(shape),
        };
        for operand in expression.kind.operands() {
            self.expression(operand);
        }
        self.emit(instruction);
    }
}
