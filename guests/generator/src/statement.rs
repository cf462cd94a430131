//! Random statements, and those that fill variables and show them.

use super::expression::COMPARISONS;
use super::{BOOLEAN, Generator, INT, Ty, Variable};
use guest_program::Primitive;

const MAX_INDENT: usize = 7;

impl Generator {
    pub(super) fn statement(&mut self) {
        self.statements_left = self.statements_left.saturating_sub(1);
        self.cost += self.repeats();
        let depth = self.rng.u32(1..4);
        let can_nest = self.indent < MAX_INDENT && self.statements_left > 0;
        let text = match self.rng.u32(..26) {
            0..=3 => {
                let ty = self.any_type();
                let value = self.expression(ty, depth);
                format!("{ty} {} = {value}", self.declare("v", ty, true))
            }
            4..=6 if can_nest => {
                let condition = self.expression(BOOLEAN, depth);
                self.open(format!("if ({condition})"));
                self.block();
                if self.one_in(2) {
                    self.indent -= 1;
                    self.open("} else");
                    self.block();
                }
                return self.close();
            }
            7..=11 if can_nest && self.repeats() < 30 => return self.any_loop(),
            12 | 13 if !self.loops.is_empty() => {
                let label = self.pick(&self.loops.clone()).label;
                let jump = self.pick(&["break", "continue"]);
                format!("if ({}) {jump} {label}", self.expression(BOOLEAN, depth))
            }
            14 if self.result.is_some() => {
                let [condition, value] =
                    [BOOLEAN, self.result.unwrap_or(INT)].map(|ty| self.expression(ty, depth));
                format!("if ({condition}) return {value}")
            }
            15 if self.repeats() < 30 => {
                let ty = self.any_primitive();
                let value = self.expression(Ty::Primitive(ty), depth);
                match ty {
                    Primitive::Boolean => format!("System.out.println({value})"),
                    Primitive::Char => format!("System.out.println((char) ('a' + ({value} & 15)))"),
                    Primitive::Int => format!("System.out.println((int) {value})"),
                    _ => format!("System.out.println({})", as_long(ty, &value)),
                }
            }
            16..=18 if let Some(call) = self.call(None, depth - 1) => call,
            19 if self.dares(4) => format!(
                "((Object[]) {})[0] = {}",
                self.variable(Ty::Nodes, false),
                self.variable(Ty::Object, false)
            ),
            // Small enough for a conditional move.
            20 => {
                let [ty, compared] = [(); 2].map(|()| {
                    Ty::Primitive(self.pick(&Primitive::ALL[Primitive::Char as usize..]))
                });
                let [then, otherwise] = [self.fresh(ty), self.expression(ty, 0)];
                let (left, right) = (self.variable(compared, false), self.expression(compared, 0));
                let op = self.pick(&COMPARISONS);
                format!("{} = {left} {op} {right} ? {then} : {otherwise}", self.place(ty, 0))
            }
            21 if self.has_references && self.one_in(2) => {
                format!("{} = weak.get()", self.variable(Ty::Object, true))
            }
            _ => {
                let ty = if self.one_in(2) {
                    Ty::Primitive(self.any_primitive())
                } else {
                    self.any_type()
                };
                self.assignment(ty, depth)
            }
        };
        self.line(text + ";");
    }

    /// The statements between two braces.
    pub(super) fn block(&mut self) {
        let outer = self.variables.len();
        for _ in 0..self.rng.u32(1..4) {
            self.statement();
        }
        // A variable that nothing reads would be optimised away with all that went into it.
        for Variable { name, ty, .. } in self.variables.split_off(outer) {
            if let Ty::Primitive(ty) = ty {
                let sum = self.variable(Ty::Primitive(Primitive::Long), true);
                self.line(format!("{sum} += {};", as_long(ty, &name)));
            }
        }
    }

    /// Gives an array some content.
    pub(super) fn fill(&mut self, Variable { name, ty, .. }: &Variable) {
        let factor = self.rng.i32(1..i32::MAX) >> self.rng.u32(..28);
        let value = match *ty {
            Ty::Array(Primitive::Boolean) => format!("i * {factor} % 3 == 0"),
            Ty::Array(element) => format!("({}) ((i - 5L) * {factor})", element.name()),
            _ => return,
        };
        self.line(format!("for (int i = 0; i < {name}.length; i++) {name}[i] = {value};"));
    }

    /// Prints a number that depends on the variable's whole value.
    pub(super) fn show(&mut self, Variable { name, ty, .. }: &Variable) {
        let hash = |ty: Primitive, array: &str| {
            let (name, term) = (ty.name(), as_long(ty, "e"));
            format!(
                "{{ long h = 0; for ({name} e : {array}) h = h * 31 + {term}; System.out.println(h); }}"
            )
        };
        let print = |value: String| format!("System.out.println({value});");
        self.cost += 10;
        self.line(match *ty {
            Ty::Primitive(ty) => print(as_long(ty, name)),
            Ty::Array(element) => hash(element, name),
            Ty::Matrix => hash(Primitive::Int, &format!("{name}[1]")),
            Ty::Node => print(
                Primitive::ALL
                    .map(|ty| as_long(ty, &format!("{name}.{}Field", ty.name())))
                    .join(" + "),
            ),
            Ty::Nodes => print(format!("{name}[2].next.intField")),
            Ty::Object => print(format!("{name} instanceof Node")),
        });
    }
}

fn as_long(ty: Primitive, value: &str) -> String {
    match ty {
        Primitive::Boolean => format!("({value} ? 1L : 0L)"),
        Primitive::Float => format!("Float.floatToIntBits({value})"),
        Primitive::Double => format!("Double.doubleToLongBits({value})"),
        _ => format!("(long) {value}"),
    }
}
