//! Turns a [`Run`] into a program that any engine can run.

use crate::run::{Argument, Callee, CheckAt, Instance, Judge, Run};
use guest_program::{
    ASSERTION_PREFIX, Arithmetic, Class, ClassId, Condition, Expression, ExpressionKind, Label,
    Library, LocalId, Place, Position, Primitive, Program, Statement, Type, Value, ValueKind,
};

/// A linear congruential generator with Knuth's constants. Each run starts it anew, so that the
/// engines get the same arguments and a failure can be repeated.
const MULTIPLIER: i64 = 6_364_136_223_846_793_005;
const INCREMENT: i64 = 1_442_695_040_888_963_407;

impl Run {
    /// `program`, with this run in place of `main`. It prints each result of the test, and ends with
    /// an exception if a check fails.
    pub fn program(&self, program: &Program) -> Program {
        let mut program = program.clone();
        let entry = &mut program.methods[program.entry];
        if program.main.take().is_some() {
            entry.body.pop();
        }
        let [round, random] =
            [Type::INT, Type::Primitive(Primitive::Long, 0)].map(|ty| entry.locals.push(ty));
        let position = program.methods[self.callee.method].position;
        let mut driver =
            Driver { program, position, round, random, result: None, receivers: Vec::new() };
        driver.before_loop(driver.assign(round, driver.constant(Value::Int(0))));
        driver.before_loop(driver.assign(random, driver.constant(Value::Long(INCREMENT))));
        let body = driver.round(self);
        driver.before_loop(Statement::Labelled(EXIT, vec![Statement::Loop(body)]));
        driver.program
    }
}

const EXIT: Label = Label(0);

struct Driver {
    program: Program,
    position: Position,
    /// Counts the invocations from 0.
    round: LocalId,
    random: LocalId,
    result: Option<Expression>,
    receivers: Vec<(ClassId, Expression)>,
}

impl Driver {
    fn round(&mut self, run: &Run) -> Vec<Statement> {
        let round = self.read(self.round);
        let is_warm_up =
            self.compare(Condition::Lt, round.clone(), self.constant(Value::Int(run.warmup)));
        let mut code = Vec::from_iter(self.program.warming_up.map(|field| {
            let store = ExpressionKind::Assign(Place::Static(field), Box::new(is_warm_up.clone()));
            Statement::Evaluate(self.expression(store, ValueKind::Int))
        }));
        let call = self.call(run.callee, &run.arguments);
        match (&run.judge, self.program.methods[run.callee.method].result) {
            (Judge::Itself, _) | (_, None) => code.push(self.judged(run.callee, call)),
            (_, Some(ty)) => {
                let local = self.local(ty);
                code.extend([self.assign(local, call), self.print(self.read(local))]);
                self.result = Some(self.read(local));
            }
        }
        if let Judge::Check { callee, arguments, when } = &run.judge {
            let call = self.call(*callee, arguments);
            let check = self.judged(*callee, call);
            code.push(match when {
                CheckAt::EachInvocation => check,
                CheckAt::Compiled => Statement::If(is_warm_up.clone(), Vec::new(), vec![check]),
            });
        }
        code.push(Statement::If(is_warm_up, Vec::new(), vec![Statement::Break(EXIT)]));
        code.push(self.assign(self.round, self.arithmetic(Arithmetic::Add, round, Value::Int(1))));
        code
    }

    /// A call that gives nothing, or else must give true.
    fn judged(&mut self, callee: Callee, call: Expression) -> Statement {
        if call.value.is_none() {
            return Statement::Evaluate(call);
        }
        let text =
            format!("{ASSERTION_PREFIX}{} returned false", self.program.method_name(callee.method));
        let message = Library::PrintString(self.program.strings.push(text));
        let fail = self.library(Library::Assert, vec![self.constant(Value::Int(0))], None);
        let report = [self.library(message, Vec::new(), None), fail].map(Statement::Evaluate);
        Statement::If(call, Vec::new(), report.into())
    }

    /// A floating-point number prints as its bits, and a reference as whether it is null.
    fn print(&self, value: Expression) -> Statement {
        let (function, value) = match value.value {
            Some(ValueKind::Int) => (Library::PrintInt, value),
            Some(ValueKind::Long) => (Library::PrintLong, value),
            Some(ValueKind::Float) => (
                Library::PrintInt,
                self.library(Library::FloatToIntBits, vec![value], Some(ValueKind::Int)),
            ),
            Some(ValueKind::Double) => (
                Library::PrintLong,
                self.library(Library::DoubleToLongBits, vec![value], Some(ValueKind::Long)),
            ),
            _ => (
                Library::PrintBoolean,
                self.compare(Condition::Eq, value, self.constant(Value::Null)),
            ),
        };
        Statement::Evaluate(self.library(function, vec![value], None))
    }

    fn call(&mut self, Callee { method, receiver }: Callee, arguments: &[Argument]) -> Expression {
        let mut values = Vec::from_iter(receiver.map(|instance| self.receiver(instance)));
        let types: Vec<_> = self.program.methods[method].parameters().collect();
        values
            .extend(arguments.iter().zip(types).map(|(&argument, ty)| self.argument(argument, ty)));
        let value = self.program.methods[method].result.map(Type::kind);
        self.expression(ExpressionKind::Call(method, values), value)
    }

    fn receiver(&mut self, instance: Instance) -> Expression {
        if let Some((_, object)) = self.receivers.iter().find(|(class, _)| *class == instance.class)
        {
            return object.clone();
        }
        let object = self.construct(instance);
        self.receivers.push((instance.class, object.clone()));
        object
    }

    fn argument(&mut self, argument: Argument, ty: Type) -> Expression {
        match argument {
            Argument::Constant(value) => self.constant(value),
            Argument::Object(instance) => self.construct(instance),
            Argument::Empty => self.allocate(ty),
            Argument::Result => self.result.clone().expect("the test has a result"),
            Argument::Toggle { first } => {
                let parity = self.arithmetic(Arithmetic::And, self.read(self.round), Value::Int(1));
                self.arithmetic(Arithmetic::Xor, parity, Value::Int(first.into()))
            }
            Argument::RandomOnce => self.once(ty, self.next_random(ty)),
            Argument::RandomEach => self.next_random(ty),
        }
    }

    fn next_random(&self, ty: Type) -> Expression {
        let product =
            self.arithmetic(Arithmetic::Mul, self.read(self.random), Value::Long(MULTIPLIER));
        let next = Box::new(self.arithmetic(Arithmetic::Add, product, Value::Long(INCREMENT)));
        let bits = self
            .expression(ExpressionKind::Assign(Place::Local(self.random), next), ValueKind::Long);
        let convert = |to: Primitive, value| {
            self.expression(ExpressionKind::Convert(to, Box::new(value)), to.kind())
        };
        // The high bits are the most random.
        let high = |count: i32| {
            convert(
                Primitive::Int,
                self.arithmetic(Arithmetic::URShift, bits.clone(), Value::Int(64 - count)),
            )
        };
        match ty.primitive().expect("only primitives are random") {
            Primitive::Boolean => high(1),
            Primitive::Int => high(32),
            Primitive::Long => bits,
            Primitive::Float => self.arithmetic(
                Arithmetic::Div,
                convert(Primitive::Float, bits),
                Value::Float(1e15),
            ),
            Primitive::Double => self.arithmetic(
                Arithmetic::Div,
                convert(Primitive::Double, bits),
                Value::Double(1e15),
            ),
            narrow => convert(narrow, high(32)),
        }
    }

    fn construct(&mut self, Instance { class, constructor }: Instance) -> Expression {
        if let Some(initialisation) = self.program.classes[class].initialisation.clone() {
            self.before_loop(initialisation);
        }
        let object = self.allocate(Type::Class(Class::Declared(class), 0));
        let call = self.expression(ExpressionKind::Call(constructor, vec![object.clone()]), None);
        self.before_loop(Statement::Evaluate(call));
        object
    }

    fn allocate(&mut self, ty: Type) -> Expression {
        let known =
            self.program.shapes.iter().find_map(|(shape, &each)| (each == ty).then_some(shape));
        let shape = known.unwrap_or_else(|| self.program.shapes.push(ty));
        self.once(ty, self.expression(ExpressionKind::New(shape), ValueKind::Reference))
    }

    /// Computes a value before the first invocation, and returns the read of it.
    fn once(&mut self, ty: Type, value: Expression) -> Expression {
        let local = self.local(ty);
        self.before_loop(self.assign(local, value));
        self.read(local)
    }

    fn before_loop(&mut self, statement: Statement) {
        self.program.methods[self.program.entry].body.push(statement);
    }

    fn local(&mut self, ty: Type) -> LocalId {
        self.program.methods[self.program.entry].locals.push(ty)
    }

    fn read(&self, local: LocalId) -> Expression {
        let kind = self.program.methods[self.program.entry].locals[local].kind();
        self.expression(ExpressionKind::Read(Place::Local(local)), kind)
    }

    fn assign(&self, local: LocalId, value: Expression) -> Statement {
        let kind = value.value;
        Statement::Evaluate(
            self.expression(ExpressionKind::Assign(Place::Local(local), Box::new(value)), kind),
        )
    }

    fn arithmetic(&self, op: Arithmetic, left: Expression, right: Value) -> Expression {
        let kind = left.value;
        self.expression(
            ExpressionKind::Arithmetic(op, Box::new([left, self.constant(right)])),
            kind,
        )
    }

    fn compare(&self, condition: Condition, left: Expression, right: Expression) -> Expression {
        self.expression(ExpressionKind::Compare(condition, Box::new([left, right])), ValueKind::Int)
    }

    fn library(
        &self,
        function: Library,
        arguments: Vec<Expression>,
        result: Option<ValueKind>,
    ) -> Expression {
        self.expression(ExpressionKind::Library(function, arguments), result)
    }

    fn constant(&self, value: Value) -> Expression {
        self.expression(ExpressionKind::Constant(value), value.kind())
    }

    fn expression(&self, kind: ExpressionKind, value: impl Into<Option<ValueKind>>) -> Expression {
        Expression { kind, value: value.into(), position: self.position }
    }
}
