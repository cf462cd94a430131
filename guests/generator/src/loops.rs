//! Random loops, in the shapes that the loop optimisations look for and some that they must not.

use super::{BOOLEAN, Generator, INT, MIN_LENGTH, Ty};

#[derive(Clone)]
pub struct Enclosing {
    pub label: String,
    /// Indices that are safe in any array.
    indices: Vec<String>,
    /// An array of this type with an index that is safe in it.
    element: Option<(Ty, String)>,
}

impl Generator {
    /// Roughly how often the present statement runs in one call.
    pub(super) fn repeats(&self) -> u32 {
        16_u32.pow(self.loops.len() as u32)
    }

    pub(super) fn element_at_counter(&mut self, ty: Ty) -> Option<String> {
        let depth = self.loops.len().checked_sub(1 + usize::from(self.one_in(6)))?;
        let around = self.loops[depth].clone();
        match around.element {
            Some((array, element)) if array == ty => Some(element),
            _ if around.indices.is_empty() || self.one_in(6) => None,
            _ => {
                let depth = self.rng.u32(..4) / 3;
                Some(format!("{}[{}]", self.expression(ty, depth), self.pick(&around.indices)))
            }
        }
    }

    pub(super) fn any_loop(&mut self) {
        let outer = self.variables.len();
        let mut around = Enclosing { label: self.name("l"), indices: Vec::new(), element: None };
        let mut tail = "}".to_owned();
        self.line("{");
        self.indent += 1;
        let head = match self.rng.u32(..10) {
            0..=4 => self.over_indices(&mut around, &mut tail),
            5 | 6 => self.over_array(&mut around),
            7 => self.near_overflow(),
            8 => {
                let element = self.any_primitive();
                let array = self.expression(Ty::Array(element), 1);
                let ty = Ty::Primitive(element);
                format!("for ({ty} {} : {array})", self.declare("e", ty, true))
            }
            _ => {
                let (fuel, condition) = (self.name("fuel"), self.expression(BOOLEAN, 2));
                self.line(format!("long {fuel} = 12;"));
                format!("while (--{fuel} > 0 && {condition})")
            }
        };
        self.open(format!("{}: {head}", around.label));
        let is_first_use_due = around.element.is_some() || !around.indices.is_empty();
        let element = around.element.as_ref().map(|element| element.0);
        self.loops.push(around);
        if is_first_use_due {
            let ty = match element {
                Some(Ty::Array(ty)) => ty,
                _ => self.any_primitive(),
            };
            let assignment = self.assignment(Ty::Primitive(ty), 2);
            self.line(assignment + ";");
        }
        if !is_first_use_due || !self.one_in(3) {
            self.block();
        }
        self.loops.pop();
        self.indent -= 1;
        self.line(tail);
        self.close();
        self.variables.truncate(outer);
    }

    /// A constant or computed `int` from `low` to `low + mask`.
    fn between(&mut self, low: u32, mask: u32) -> String {
        if self.one_in(3) {
            return self.rng.u32(low..=low + mask).to_string();
        }
        let value = self.expression(INT, 1);
        let name = self.declare("n", INT, false);
        self.line(format!("int {name} = ({value} & {mask}) + {low};"));
        name
    }

    /// The counter stays far enough from both ends of any array for the offsets.
    fn over_indices(&mut self, around: &mut Enclosing, tail: &mut String) -> String {
        let low = if self.dares(8) { 0 } else { 3 };
        let high = if self.dares(8) { MIN_LENGTH } else { MIN_LENGTH - 11 };
        let [low, high, offset] =
            [(low, 1), (high, 7), (0, 3)].map(|(low, mask)| self.between(low, mask));
        let stride = if self.one_in(2) { "1".to_owned() } else { self.between(1, 3) };
        let i = self.declare("i", INT, false);
        around.indices =
            [" ", " ", " + 1", " - 2", &format!(" + {offset}"), &format!(" - {offset}")]
                .map(|term| format!("{i}{}", term.trim_end()))
                .into();
        let equal = self.pick(&["", "="]);
        let (start, test, step) = match self.rng.u32(..4) {
            0 => (high, format!("{i} >{equal} {low}"), format!("{i} += -{stride}")),
            1 => (low, format!("{high} >{equal} {i} + 1"), format!("{i} += {stride}")),
            _ => (low, format!("{i} <{equal} {high}"), format!("{i} += {stride}")),
        };
        if !self.one_in(5) {
            return format!("for (int {i} = {start}; {test}; {step})");
        }
        self.line(format!("int {i} = {start};"));
        *tail = format!("}} while ({});", test.replacen(&i, &format!("({step})"), 1));
        "do".to_owned()
    }

    fn over_array(&mut self, around: &mut Enclosing) -> String {
        let ty = Ty::Array(self.any_primitive());
        let mut array = self.variable(ty, false);
        if self.one_in(2) {
            let alias = self.declare("a", ty, false);
            self.line(format!("{ty} {alias} = {array};"));
            array = alias;
        }
        let i = self.declare("i", INT, false);
        let (before, after) = (self.rng.i32(0..3), self.rng.i32(0..3));
        let slip = i32::from(self.dares(3));
        let offset = self.pick(&[-before - slip, after + slip]);
        around.element = Some((ty, format!("{array}[{i} + {offset}]")));
        let (last, stride) = (after + 1, self.pick(&[1, 1, 2]));
        match self.rng.u32(..4) {
            0 => {
                format!("for (int {i} = {array}.length - {last}; {i} >= {before}; {i} -= {stride})")
            }
            1 => format!("for (int {i} = {array}.length - {last}; {i} > {before} - 1; {i}--)"),
            2 => format!("for (int {i} = {before}; {i} <= {array}.length - {last}; {i}++)"),
            _ => {
                format!("for (int {i} = {before}; {i} < {array}.length - {after}; {i} += {stride})")
            }
        }
    }

    /// The counter may wrap, and only the second test ends the loop then.
    fn near_overflow(&mut self) -> String {
        let [far, near, stride] =
            [(10, 15), (0, 3), (1, 3)].map(|(low, mask)| self.between(low, mask));
        let (i, equal) = (self.declare("i", INT, false), self.pick(&["", "="]));
        match self.one_in(2) {
            true => format!(
                "for (int {i} = Integer.MAX_VALUE - {far}; {i} <{equal} Integer.MAX_VALUE - {near} && {i} > 0; {i} += {stride})"
            ),
            false => format!(
                "for (int {i} = Integer.MIN_VALUE + {far}; {i} >{equal} Integer.MIN_VALUE + {near} && {i} < 0; {i} += -{stride})"
            ),
        }
    }
}
