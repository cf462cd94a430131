//! Random expressions. Each can be assigned to the type asked for, and needs no parentheses.

use super::{BOOLEAN, Generator, INT, MAX_COST, MIN_LENGTH, Method, Ty};
use guest_program::Primitive::{self, *};

const INTS: &str = "0 1 -1 2 -2 3 5 7 8 10 16 31 32 33 63 64 127 128 -128 255 256 1000 32767 32768 -32768 \
    65535 65536 0x7fff0000 0x80000001 Integer.MIN_VALUE Integer.MAX_VALUE '0' 'A' 'z' 0xAA 0x130";
const LONGS: &str = "0L 1L -1L 2L 3L 7L 10L 64L -1000L 40000L 0xFFFFFFFFL 0x80000000L 0x100000000L -2147483649L \
    0x7FFFFFFF00000000L 0x123456789ABCDEFL 9007199254740993L Long.MIN_VALUE Long.MAX_VALUE";
const FLOATS: &str = "0f -0f 1f -1.5f 0.1f 3f 16777216f 2147483648f -9.3e18f Float.MIN_VALUE Float.MAX_VALUE (0f/0) (1f/0) (-1f/0)";
const DOUBLES: &str = "0.0 -0.0 1.0 -2.5 0.1 7.0 2147483647.5 -2147483649.0 9.223372036854775807e18 1e300 \
    Double.MIN_VALUE Double.MAX_VALUE (0.0/0) (1.0/0) (-1.0/0)";
pub const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

impl Generator {
    pub(super) fn expression(&mut self, ty: Ty, depth: u32) -> String {
        let Some(below) = depth.checked_sub(1) else {
            return match ty {
                Ty::Primitive(_) if self.one_in(3) => self.fresh(ty),
                _ => self.variable(ty, false),
            };
        };
        match (self.rng.u32(..24), ty) {
            (0..=2, _) => self.expression(ty, 0),
            (3..=7, _) => self.place(ty, below),
            (8 | 9, _) => {
                let [condition, then, otherwise] =
                    [BOOLEAN, ty, ty].map(|ty| self.expression(ty, below));
                format!("({condition} ? {then} : {otherwise})")
            }
            (10 | 11, _) => {
                self.call(Some(ty), below).unwrap_or_else(|| self.expression(ty, depth))
            }
            (12, _) => format!("({})", self.assignment(ty, below)),
            (_, Ty::Primitive(Boolean)) => self.condition(below),
            (_, Ty::Primitive(number)) => self.arithmetic(number, below),
            (_, Ty::Object) => {
                let ty = self.pick(&[Ty::Node, Ty::Array(Int), Ty::Nodes, Ty::Matrix]);
                let value = self.expression(ty, below);
                let choices = [value.as_str(), &value, "null", "weak.get()", "soft.get()"];
                self.pick(&choices[..if self.has_references { 5 } else { 3 }]).to_owned()
            }
            (13..=15, Ty::Node | Ty::Array(Int)) => {
                let (object, other) = (self.variable(Ty::Object, false), self.variable(ty, false));
                match self.dares(10) {
                    true => format!("(({ty}) {object})"),
                    false => format!("({object} instanceof {ty} ? ({ty}) {object} : {other})"),
                }
            }
            (16 | 17, Ty::Node) => format!(
                "new Node({}, {})",
                self.expression(INT, below),
                self.expression(Ty::Array(Int), below)
            ),
            (16, Ty::Array(element)) => {
                let extra = self.expression(INT, below);
                let spare =
                    if self.dares(6) { format!("{extra} % 50") } else { format!("({extra} & 7)") };
                format!("(new {}[{MIN_LENGTH} + {spare}])", element.name())
            }
            _ if self.dares(25) => format!("(({ty}) null)"),
            _ => self.variable(ty, false),
        }
    }

    /// A literal, or a new object.
    pub(super) fn fresh(&mut self, ty: Ty) -> String {
        let length = MIN_LENGTH + self.rng.u32(..4);
        let choices = match ty {
            Ty::Primitive(Boolean) => "true false",
            Ty::Primitive(Int) if self.one_in(4) => {
                return format!("({})", self.rng.i32(..) >> self.rng.u32(..32));
            }
            Ty::Primitive(Long) if self.one_in(4) => {
                return format!("({}L)", self.rng.i64(..) >> self.rng.u32(..64));
            }
            Ty::Primitive(Byte | Short | Char) => return format!("(({ty}) {})", self.fresh(INT)),
            Ty::Primitive(Int) => INTS,
            Ty::Primitive(Long) => LONGS,
            Ty::Primitive(Float) => FLOATS,
            Ty::Primitive(Double) => DOUBLES,
            Ty::Array(element) => return format!("new {}[{length}]", element.name()),
            Ty::Matrix => return format!("new int[2][{length}]"),
            Ty::Node => return format!("new Node(1, new int[{length}])"),
            Ty::Nodes => "nodes()",
            Ty::Object => "held",
        };
        let choice = self.pick(&choices.split_whitespace().collect::<Vec<_>>());
        if choice.starts_with('-') { format!("({choice})") } else { choice.to_owned() }
    }

    /// Something that can be read and assigned.
    pub(super) fn place(&mut self, ty: Ty, depth: u32) -> String {
        let is_in_loop = !self.loops.is_empty();
        match (self.rng.u32(..if is_in_loop { 8 } else { 5 }), ty) {
            (0 | 1, _) => self.variable(ty, true),
            (2, Ty::Primitive(_)) => {
                format!("{}.{ty}Field", self.expression(Ty::Node, depth.min(1)))
            }
            (_, Ty::Primitive(element)) => self.element(Ty::Array(element), depth),
            (2 | 3, Ty::Node) => format!("{}.next", self.expression(Ty::Node, depth)),
            (_, Ty::Node) => self.element(Ty::Nodes, depth),
            (2, Ty::Array(Int)) => format!("{}.data", self.expression(Ty::Node, depth)),
            (_, Ty::Array(Int)) => {
                format!("{}[{} & 1]", self.variable(Ty::Matrix, false), self.expression(INT, 0))
            }
            _ => self.variable(ty, true),
        }
    }

    fn element(&mut self, ty: Ty, depth: u32) -> String {
        if let Some(element) = self.element_at_counter(ty) {
            return element;
        }
        let array = self.expression(ty, depth.min(1));
        match self.rng.u32(..3) {
            _ if self.dares(60) => format!("{array}[{} % 40]", self.expression(INT, depth)),
            // Its length is too large for a short immediate.
            _ if self.loops.is_empty() && ty == Ty::Array(Byte) && self.one_in(20) => {
                format!("(new byte[33000])[{} % 1000 + 1000]", self.expression(INT, depth))
            }
            0 => format!("{array}[{} & 15]", self.expression(INT, depth)),
            _ => format!("{array}[{}]", self.rng.u32(..3)),
        }
    }

    pub(super) fn assignment(&mut self, ty: Ty, depth: u32) -> String {
        let place = self.place(ty, depth);
        match (self.rng.u32(..6), ty) {
            (0, BOOLEAN) => {
                format!("{place} {}= {}", self.pick(&["&", "|", "^"]), self.expression(ty, depth))
            }
            (_, BOOLEAN) | (0 | 1, _) => format!("{place} = {}", self.expression(ty, depth)),
            (2, Ty::Primitive(_)) => {
                let step = self.pick(&["++", "--"]);
                if self.one_in(2) { format!("{place}{step}") } else { format!("{step}{place}") }
            }
            (_, Ty::Primitive(number)) => {
                let (op, right) = self.operation(number, depth);
                format!("{place} {op}= {right}")
            }
            _ => format!("{place} = {}", self.expression(ty, depth)),
        }
    }

    /// A call of a method with this result, or with any, if there is one that is cheap enough.
    pub(super) fn call(&mut self, result: Option<Ty>, depth: u32) -> Option<String> {
        let repeats = self.repeats();
        let suitable = self
            .methods
            .iter()
            .filter(|m| (result.is_none() || m.result == result) && m.cost * repeats <= MAX_COST);
        let suitable: Vec<_> = suitable.cloned().collect();
        let method = (!suitable.is_empty()).then(|| self.pick(&suitable))?;
        self.cost += method.cost * repeats;
        Some(self.call_of(&method, depth))
    }

    pub(super) fn call_of(&mut self, method: &Method, depth: u32) -> String {
        let receiver =
            if method.is_static { String::new() } else { self.expression(Ty::Node, depth) + "." };
        let depth = if method.parameters.len() > 4 { 0 } else { depth };
        let arguments: Vec<_> =
            method.parameters.iter().map(|&ty| self.expression(ty, depth)).collect();
        format!("{receiver}{}({})", method.name, arguments.join(", "))
    }

    fn any_number(&mut self) -> Primitive {
        self.any_primitive().max(Byte)
    }

    fn arithmetic(&mut self, number: Primitive, depth: u32) -> String {
        let ty = Ty::Primitive(number);
        match (self.rng.u32(..14), number) {
            (0..=2, _) | (3..=6, Float | Double) | (_, Byte | Short | Char) => {
                let from = Ty::Primitive(self.pick(&Primitive::ALL[Short as usize..]));
                format!("(({ty}) {})", self.expression(from, depth))
            }
            (7, _) => {
                let op = if number.is_integral() { self.pick(&["-", "~"]) } else { "-" };
                format!("({op}{})", self.expression(ty, depth))
            }
            (4, Int) if self.one_in(2) => {
                let array = Ty::Array(self.any_primitive());
                format!("{}.length", self.expression(array, depth))
            }
            (4, Int) => {
                format!("Float.floatToIntBits({})", self.expression(Ty::Primitive(Float), depth))
            }
            (4, Long) => format!(
                "Double.doubleToLongBits({})",
                self.expression(Ty::Primitive(Double), depth)
            ),
            _ => {
                let (left, (op, right)) =
                    (self.expression(ty, depth), self.operation(number, depth));
                format!("({left} {op} {right})")
            }
        }
    }

    /// An operator and its right operand.
    fn operation(&mut self, number: Primitive, depth: u32) -> (&'static str, String) {
        const OPERATORS: [&str; 13] =
            ["+", "+", "-", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", ">>>"];
        let op = self.pick(if number.is_integral() { &OPERATORS } else { &OPERATORS[..7] });
        let ty = Ty::Primitive(if self.one_in(5) { number.min(Int) } else { number });
        let right = if self.one_in(3) { self.fresh(ty) } else { self.expression(ty, depth) };
        // Even a floating-point expression can turn out to be two integers.
        match op {
            "/" | "%" if self.dares(12) => (op, right),
            "/" | "%" if !number.is_integral() => (op, format!("({}) {right}", number.name())),
            "/" | "%" if self.one_in(3) => {
                (op, self.pick(&["2", "8", "(-4)", "10", "1024", "Integer.MIN_VALUE"]).to_owned())
            }
            "/" | "%" => (op, format!("({right} | 1)")),
            _ => (op, right),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        match self.rng.u32(..14) {
            0 => format!("(!{})", self.expression(BOOLEAN, depth)),
            1..=3 => {
                let op = self.pick(&["&&", "&&", "||", "||", "&", "|", "^", "==", "!="]);
                format!(
                    "({} {op} {})",
                    self.expression(BOOLEAN, depth),
                    self.expression(BOOLEAN, depth)
                )
            }
            4 => {
                let ty = self.pick(&[Ty::Node, Ty::Array(Int), Ty::Object]);
                let right =
                    if self.one_in(3) { "null".to_owned() } else { self.expression(ty, depth) };
                format!(
                    "((Object) {} {} {right})",
                    self.expression(ty, depth),
                    self.pick(&COMPARISONS[..2])
                )
            }
            5 => {
                let object = self.variable(Ty::Object, false);
                let choices = ["Node", "int[]", "Object[]", "Object", "weak", "soft"];
                match self.pick(&choices[..if self.has_references { 6 } else { 4 }]) {
                    reference @ ("weak" | "soft") => format!("{reference}.refersTo({object})"),
                    class => format!("({object} instanceof {class})"),
                }
            }
            6 => {
                let predicate = self.pick(&["Digit", "LowerCase", "UpperCase", "Whitespace"]);
                let mask = self.pick(&[" & 0x3F", " & 0xFF", " & 0x1FF", ""]);
                format!("Character.is{predicate}({}{mask})", self.expression(INT, depth))
            }
            _ => {
                let (ty, op) = (Ty::Primitive(self.any_number()), self.pick(&COMPARISONS));
                format!("({} {op} {})", self.expression(ty, depth), self.expression(ty, depth))
            }
        }
    }
}
