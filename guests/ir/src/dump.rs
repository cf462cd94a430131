//! A record of what each phase made, for tools that know nothing of the compiler.
//!
//! The optimiser fills it for the ideal phases, and a back end for the machine phases.

use crate::graph::{CastKind, IfKind};
use crate::graph::{Graph, Kind, NodeId, Op, Schedule, Slice};
use guest_program::{MethodId, Program, RuntimeCall, Value};
use std::borrow::Cow;
use std::fmt::Write;

/// All the phases of one method's compilation.
#[derive(Clone, Debug)]
pub struct MethodDump {
    pub method: MethodId,
    /// `Class.method`.
    pub name: String,
    /// Without the class, as in `<init>`.
    pub short_name: String,
    /// As in `static int Main.add(int, long[])`.
    pub signature: String,
    pub is_public: bool,
    pub is_static: bool,
    /// The `Class.method` of each call that was inlined.
    pub inlined: Vec<String>,
    pub phases: Vec<PhaseDump>,
    /// For each line of the assembly, the node of the final code that it comes from.
    pub emitted_by: Vec<Option<u32>>,
}

#[derive(Clone, Debug)]
pub struct PhaseDump {
    pub phase: Phase,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Graph(GraphDump),
    /// An assembly listing.
    Text(String),
}

#[derive(Clone, Debug, Default)]
pub struct GraphDump {
    pub nodes: Vec<NodeDump>,
    /// Empty until the graph is scheduled.
    pub blocks: Vec<BlockDump>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeDump {
    /// The same in every ideal phase.
    pub id: u32,
    pub name: String,
    /// Slot 0 is control. A load or store has 1 memory, 2 address and 3 the stored value;
    /// an `AddP` has 1 base, 2 address and 3 offset.
    pub inputs: Vec<Option<u32>>,
    pub category: Category,
    /// `int`, `long`, `float`, `double`, `oop`, `narrowoop`, `rawptr`, `flags`, `memory`,
    /// `control`, or `bottom` for `Root`, `Return` and `Halt`.
    pub ty: &'static str,
    /// What the name leaves out: a constant, a condition, a callee, a field, an exception.
    pub detail: String,
    /// What a load or store accesses.
    pub access: Option<Accessed>,
    pub is_block_start: bool,
    pub is_block_proj: bool,
    pub line: Option<u32>,
    /// The ideal node for which a machine node was made.
    pub origin: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Accessed {
    Field {
        class: String,
        name: String,
    },
    ArrayElement,
    /// An array's length or an object's class.
    Header,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Category {
    #[default]
    Data,
    Memory,
    Control,
    /// Control together with memory or a value: the entry, calls and allocations.
    Mixed,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockDump {
    pub id: u32,
    pub successors: Vec<u32>,
    /// In the order in which they run.
    pub nodes: Vec<u32>,
}

/// What a phase's dump consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Ideal,
    Machine,
    Assembly,
}

macro_rules! phases {
    ($($variant:ident $name:literal $title:literal $level:ident,)*) => {
        /// In order. Each is dumped once, even if flags turn its work off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Phase { $(#[doc = $title] $variant,)* }

        impl Phase {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// As IR rules spell it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$variant => $title,)* }
            }

            pub fn level(self) -> Level {
                match self { $(Self::$variant => Level::$level,)* }
            }
        }
    };
}

phases! {
    AfterParsing "AFTER_PARSING" "After Parsing" Ideal,
    IterGvn1 "ITER_GVN1" "Iter GVN 1" Ideal,
    Inline "INCREMENTAL_INLINE" "Incremental Inline" Ideal,
    SplitMemory "SPLIT_MEMORY" "Split Memory" Ideal,
    Redundancy "ELIMINATE_REDUNDANCY" "Eliminate Redundancy" Ideal,
    IdealLoop1 "PHASEIDEALLOOP1" "PhaseIdealLoop 1" Ideal,
    BeforeCountedLoops "BEFORE_CLOOPS" "Before CountedLoop" Ideal,
    AfterCountedLoops "AFTER_CLOOPS" "After CountedLoop" Ideal,
    IdealLoop2 "PHASEIDEALLOOP2" "PhaseIdealLoop 2" Ideal,
    IterGvn2 "ITER_GVN2" "Iter GVN 2" Ideal,
    PrintIdeal "PRINT_IDEAL" "Print Ideal" Ideal,
    BeforeMatching "BEFORE_MATCHING" "Before Matching" Ideal,
    Matching "MATCHING" "After Matching" Machine,
    GlobalCodeMotion "GLOBAL_CODE_MOTION" "Global Code Motion" Machine,
    FinalCode "FINAL_CODE" "Final Code" Machine,
    PrintOptoAssembly "PRINT_OPTO_ASSEMBLY" "Print Opto Assembly" Assembly,
}

impl MethodDump {
    pub fn new(program: &Program, id: MethodId) -> Self {
        let method = &program.methods[id];
        Self {
            method: id,
            name: program.method_name(id),
            short_name: method.name.clone(),
            signature: program.signature(id),
            is_public: method.is_public,
            is_static: method.is_static,
            inlined: Vec::new(),
            phases: Vec::new(),
            emitted_by: Vec::new(),
        }
    }

    pub fn record(&mut self, phase: Phase, content: Content) {
        self.phases.push(PhaseDump { phase, content });
    }

    pub fn phase(&self, phase: Phase) -> Option<&Content> {
        let dump = self.phases.iter().find(|dump| dump.phase == phase)?;
        Some(&dump.content)
    }
}

impl Content {
    /// The text that IR rules match. A node is one line:
    /// `12  StoreI  === 5 7 11 10  [[ 14 ]]  @Main.count  !line=3`.
    pub fn text(&self) -> Cow<'_, str> {
        let graph = match self {
            Self::Text(text) => return text.into(),
            Self::Graph(graph) => graph,
        };
        let mut users = rustc_hash::FxHashMap::<u32, String>::default();
        for node in &graph.nodes {
            for &input in node.inputs.iter().flatten() {
                _ = write!(users.entry(input).or_default(), "{} ", node.id);
            }
        }
        let mut text = String::new();
        for node in &graph.nodes {
            _ = write!(text, "{}  {}  ===", node.id, node.name);
            for input in &node.inputs {
                _ = match input {
                    Some(input) => write!(text, " {input}"),
                    None => write!(text, " _"),
                };
            }
            let users = users.get(&node.id).map_or("", String::as_str);
            _ = write!(text, "  [[ {users}]]  {}", node.detail);
            if let Some(line) = node.line {
                _ = write!(text, "  !line={line}");
            }
            text.push('\n');
        }
        text.into()
    }
}

impl GraphDump {
    pub fn of(program: &Program, graph: &Graph, schedule: Option<&Schedule>) -> Self {
        let blocks = schedule.iter().flat_map(|schedule| {
            schedule.cfg.blocks.iter().map(|(id, block)| BlockDump {
                id: id.0,
                successors: block.successors.iter().map(|next| next.0).collect(),
                nodes: schedule.nodes[id].iter().map(|&node| graph[node].number).collect(),
            })
        });
        Self {
            nodes: (graph.nodes().iter()).map(|&id| NodeDump::of(program, graph, id)).collect(),
            blocks: blocks.collect(),
        }
    }
}

impl NodeDump {
    pub fn of(program: &Program, graph: &Graph, id: NodeId) -> Self {
        let node = &graph[id];
        let op = node.op;
        let is_exit = matches!(op, Op::Root | Op::Return | Op::Halt(_));
        let (category, ty) = match op.kind() {
            _ if is_exit => (Category::Other, "bottom"),
            Kind::Control if op == Op::Start || (op.is_safepoint() && op != Op::SafePoint) => {
                (Category::Mixed, "control")
            }
            Kind::Control => (Category::Control, "control"),
            Kind::Memory => (Category::Memory, "memory"),
            kind => (Category::Data, type_name(kind)),
        };
        Self {
            id: node.number,
            name: op.name(),
            inputs: std::iter::once(node.control)
                .chain(node.operands.iter().copied().map(Some))
                .map(|input| input.map(|input| graph[input].number))
                .collect(),
            category,
            ty,
            detail: detail(program, op),
            access: match op {
                Op::Load(_, slice) | Op::Store(_, slice) => Some(accessed(program, slice)),
                _ => None,
            },
            is_block_start: op.is_merge() || matches!(op, Op::Root | Op::Start),
            is_block_proj: is_exit || matches!(op, Op::IfTrue | Op::IfFalse),
            line: (node.line != 0).then_some(node.line),
            origin: None,
        }
    }
}

/// What [`NodeDump::ty`] calls a kind.
pub fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Int => "int",
        Kind::Long => "long",
        Kind::Float => "float",
        Kind::Double => "double",
        Kind::Reference => "oop",
        Kind::Narrow => "narrowoop",
        Kind::Address => "rawptr",
        Kind::Flags => "flags",
        Kind::Memory => "memory",
        Kind::Control => "control",
    }
}

fn accessed(program: &Program, slice: Slice) -> Accessed {
    let (class, name) = match slice {
        Slice::Field(field) => {
            let field = &program.fields[field];
            (&*program.classes[field.class].name, &*field.name)
        }
        Slice::Referent => ("Reference", "referent"),
        Slice::Element(_) => return Accessed::ArrayElement,
        Slice::Length | Slice::Class => return Accessed::Header,
    };
    Accessed::Field { class: class.to_owned(), name: name.to_owned() }
}

fn slice_name(program: &Program, slice: Slice) -> String {
    match (slice, accessed(program, slice)) {
        (_, Accessed::Field { class, name }) => format!("@{class}.{name}"),
        (Slice::Element(crate::graph::Access::Primitive(element)), _) => {
            format!("@{}[]", element.name())
        }
        (Slice::Element(_), _) => "@Object[]".to_owned(),
        (Slice::Length, _) => "@length".to_owned(),
        _ => "@class".to_owned(),
    }
}

fn detail(program: &Program, op: Op) -> String {
    let shape = |shape| program.type_name(program.shapes[shape]);
    match op {
        Op::Loop(kind) => format!("{kind:?}").to_lowercase(),
        Op::If(IfKind::Likely) => "likely".to_owned(),
        Op::If(IfKind::Check(exception)) | Op::Halt(exception) => exception.to_string(),
        Op::CallStaticJava(method) => program.method_name(method),
        Op::CallRuntime(RuntimeCall::Library(call)) => format!("{call:?}"),
        Op::CallRuntime(RuntimeCall::IsInstance(id)) => format!("IsInstance {}", shape(id)),
        Op::CallRuntime(RuntimeCall::CanStore) => "CanStore".to_owned(),
        Op::Allocate(id) | Op::AllocateArray(id) | Op::Cast(CastKind::Class(id)) => shape(id),
        Op::Parm(index, kind) => format!("Parm{index}: {}", type_name(kind)),
        Op::ResultProj(kind) | Op::Phi(kind) => format!("#{}", type_name(kind)),
        Op::MemoryProj | Op::MemoryPhi(None) => "#memory".to_owned(),
        Op::MemoryPhi(Some(slice)) => format!("#memory {}", slice_name(program, slice)),
        Op::Load(_, slice) | Op::Store(_, slice) => slice_name(program, slice),
        Op::Con(Value::Int(value)) => format!("#int:{value}"),
        Op::Con(Value::Long(value)) => format!("#long:{value}"),
        Op::Con(Value::Float(value)) => format!("#float:{value:?}"),
        Op::Con(Value::Double(value)) => format!("#double:{value:?}"),
        Op::Con(Value::Null) | Op::ConN => "#null".to_owned(),
        Op::Bool(condition) => format!("[{condition:?}]").to_lowercase(),
        _ => String::new(),
    }
}
