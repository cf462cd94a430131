//! Random programs that `javac` accepts and that end quickly, the same for a seed everywhere.
//!
//! They alias objects and arrays freely and favour edge values. One in four is *reckless*: now and
//! then it leaves out what keeps an index, a divisor or a reference safe, and so may throw.

mod expression;
mod loops;
mod statement;

use fastrand::Rng;
use guest_flags::Flags;
use guest_program::Primitive;
use guest_references::CollectorKind;

/// The source of the class [`class_name`], which has more than 50 statements.
pub fn program(seed: u64) -> String {
    program_with_main_of(seed, 24)
}

pub fn class_name(seed: u64) -> String {
    format!("Random{seed}")
}

/// A program whose `main` has about so many statements. The rest depends only on the seed.
pub fn program_with_main_of(seed: u64, statements: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut generator = Generator {
        is_reckless: rng.u32(..4) == 0,
        has_references: rng.bool(),
        rng,
        text: String::new(),
        indent: 0,
        variables: Vec::new(),
        methods: Vec::new(),
        loops: Vec::new(),
        result: None,
        names: 0,
        statements_left: 0,
        cost: 0,
    };
    generator.class(seed, statements);
    generator.text
}

/// Flags to run a seed's program with: mostly the defaults, but each setting has its turn.
pub fn flags(seed: u64) -> Flags {
    let mut rng = Rng::with_seed(!seed);
    let mut flags = Flags {
        compressed_references: rng.u32(..4) != 0,
        collector: if rng.u32(..4) == 0 {
            CollectorKind::Concurrent
        } else {
            CollectorKind::Copying
        },
        collect_at_every_safepoint: rng.u32(..8) == 0,
        max_heap_size: 1 << 20,
        ..Flags::default()
    };
    if rng.u32(..4) == 0 {
        for name in Flags::optimisations().filter(|_| rng.u32(..5) == 0) {
            flags.set(name, "false").expect("an optimisation is a switch");
        }
    }
    if rng.u32(..4) == 0 {
        flags.code_cache_size = rng.u64(..8 << 10);
    }
    flags
}

/// Every array has at least this many elements.
const MIN_LENGTH: u32 = 24;
/// Roughly how many statements one call of a method may run.
const MAX_COST: u32 = 600;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ty {
    Primitive(Primitive),
    Array(Primitive),
    Matrix,
    Node,
    Nodes,
    Object,
}

const INT: Ty = Ty::Primitive(Primitive::Int);
const BOOLEAN: Ty = Ty::Primitive(Primitive::Boolean);

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Ty,
    is_writable: bool,
}

#[derive(Clone)]
struct Method {
    name: String,
    is_static: bool,
    parameters: Vec<Ty>,
    result: Option<Ty>,
    cost: u32,
}

struct Generator {
    rng: Rng,
    is_reckless: bool,
    /// Whether there are reference objects, which change how all locals are compiled.
    has_references: bool,
    text: String,
    indent: usize,
    /// The fields and locals in scope. No reference among them is null, unless recklessly so.
    variables: Vec<Variable>,
    /// The finished methods. Only those can be called, so there is no recursion.
    methods: Vec<Method>,
    loops: Vec<loops::Enclosing>,
    result: Option<Ty>,
    names: u32,
    statements_left: usize,
    cost: u32,
}

impl Generator {
    fn class(&mut self, seed: u64, statements: usize) {
        self.line("import java.lang.ref.*;\n");
        self.open(format!("public class {}", class_name(seed)));
        self.line("static final Object held = new Object();");
        if self.has_references {
            self.line("static final WeakReference<Object> weak = new WeakReference<>(held);");
            self.line("static final Reference<Object> soft = new SoftReference<>(held, new ReferenceQueue<>());");
        }
        let primitives = Primitive::ALL.map(Ty::Primitive);
        let arrays = Primitive::ALL.map(Ty::Array);
        for ty in primitives.into_iter().chain(arrays).chain([
            Ty::Matrix,
            Ty::Node,
            Ty::Nodes,
            Ty::Object,
        ]) {
            let value = self.fresh(ty);
            let name = self.declare("s", ty, true);
            self.line(format!("static {ty} {name} = {value};"));
        }
        for index in 0..self.rng.u32(2..5) {
            // Some are small enough to inline.
            self.method(true, if index % 2 == 0 { 1 } else { 10 });
        }

        self.open("static class Node");
        for ty in Primitive::ALL {
            self.line(format!("{0} {0}Field;", ty.name()));
        }
        self.line("Node next = this;");
        self.line("int[] data;");
        self.line("Node(int seed, int[] data) { intField = seed; this.data = data; }");
        self.method(false, 3);
        self.close();
        self.line("static Node[] nodes() {");
        self.line(format!("    Node[] all = new Node[{MIN_LENGTH}];"));
        self.line(format!("    for (int i = 0; i < all.length; i++) all[i] = i < 3 ? new Node(i, new int[{MIN_LENGTH}]) : all[i % 3];"));
        self.line("    return all;");
        self.line("}");
        self.method(true, 12);

        self.open("public static void main(String[] args)");
        let statics = self.variables.clone();
        for variable in &statics {
            self.fill(variable);
        }
        for method in self.methods.clone() {
            let call = self.call_of(&method, 1);
            let variable =
                method.result.map(|ty| format!("{ty} {} = ", self.declare("r", ty, true)));
            self.line(format!("{}{call};", variable.unwrap_or_default()));
        }
        self.body(None, statements, 0);
        self.close();
        self.close();
    }

    fn method(&mut self, is_static: bool, statements: usize) {
        let outer = self.variables.len();
        // Sometimes more than there are argument registers.
        let count = if self.one_in(5) { self.rng.u32(9..24) } else { self.rng.u32(..5) };
        let parameters: Vec<_> = (0..count).map(|_| self.any_type()).collect();
        let list: Vec<_> =
            parameters.iter().map(|&ty| format!("{ty} {}", self.declare("p", ty, true))).collect();
        let result = (!self.one_in(6)).then(|| self.any_type());
        let name = self.name("m");
        if !is_static {
            self.variables.push(Variable {
                name: "this".to_owned(),
                ty: Ty::Node,
                is_writable: false,
            });
        }
        self.open(format!(
            "{}{} {name}({})",
            if is_static { "static " } else { "" },
            result.map_or("void".to_owned(), |ty| ty.to_string()),
            list.join(", "),
        ));
        self.body(result, statements, if statements > 3 { outer } else { usize::MAX });
        self.close();
        self.variables.truncate(outer);
        self.methods.push(Method { name, is_static, parameters, result, cost: self.cost });
    }

    /// Ends by showing the variables from the one numbered `first_shown` on.
    fn body(&mut self, result: Option<Ty>, statements: usize, first_shown: usize) {
        (self.result, self.statements_left, self.cost) = (result, statements, 0);
        while self.statements_left > 0 {
            self.statement();
        }
        for variable in self.variables.clone().iter().skip(first_shown) {
            self.show(variable);
        }
        if let Some(ty) = result {
            let value = self.expression(ty, 2);
            self.line(format!("return {value};"));
        }
    }

    fn any_type(&mut self) -> Ty {
        match self.rng.u32(..16) {
            0..=9 => Ty::Primitive(self.any_primitive()),
            10..=12 => Ty::Array(self.any_primitive()),
            13 | 14 => Ty::Node,
            _ => self.pick(&[Ty::Matrix, Ty::Nodes, Ty::Object]),
        }
    }

    fn any_primitive(&mut self) -> Primitive {
        match self.rng.u32(..6) {
            0 => Primitive::Int,
            1 | 2 => self.pick(&Primitive::ALL[Primitive::Int as usize..]),
            _ => self.pick(&Primitive::ALL),
        }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn declare(&mut self, prefix: &str, ty: Ty, is_writable: bool) -> String {
        let name = self.name(prefix);
        self.variables.push(Variable { name: name.clone(), ty, is_writable });
        name
    }

    /// A variable of this type, more often a recent one. There is a static field of each type.
    fn variable(&mut self, ty: Ty, must_be_writable: bool) -> String {
        let suitable =
            self.variables.iter().filter(|v| v.ty == ty && (v.is_writable || !must_be_writable));
        let suitable: Vec<_> = suitable.collect();
        let count = suitable.len() as u32;
        suitable[self.rng.u32(..count).max(self.rng.u32(..count)) as usize].name.clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn dares(&mut self, one_in: u32) -> bool {
        self.is_reckless && self.one_in(one_in)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.u32(..choices.len() as u32) as usize].clone()
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.text.extend(std::iter::repeat_n("    ", self.indent));
        self.text.extend([text.as_ref(), "\n"]);
    }

    fn open(&mut self, head: impl AsRef<str>) {
        self.line(format!("{} {{", head.as_ref()));
        self.indent += 1;
    }

    fn close(&mut self) {
        self.indent -= 1;
        self.line("}");
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Primitive(ty) => f.write_str(ty.name()),
            Self::Array(ty) => write!(f, "{}[]", ty.name()),
            Self::Matrix => f.write_str("int[][]"),
            Self::Node => f.write_str("Node"),
            Self::Nodes => f.write_str("Node[]"),
            Self::Object => f.write_str("Object"),
        }
    }
}
