//! The named nodes: what `IRNode.X` matches, and in which phases.

use std::ops::RangeInclusive;

use guest_ir::dump::Phase;
use guest_ir::graph::NODE_NAMES;

use crate::subject::Subject;

/// Where a node's argument goes in its regex.
const ARGUMENT: &str = "{}";
const LOAD: &str = "Load(?:B|UB|S|US|I|L|F|D|P|N)";
const STORE: &str = "Store[BCILFDPN]";

/// Names for several kinds of ideal node, or for a part of one kind: the opcode, and the detail
/// after the users. Any single kind goes by its own name.
const GROUPS: &[(&str, &str, &str)] = &[
    ("LOAD", LOAD, ""),
    ("STORE", STORE, ""),
    ("ALLOC", "Allocate", ""),
    ("ALLOC_ARRAY", "AllocateArray", ""),
    ("CALL", "Call(?:StaticJava|Runtime|Leaf)", ""),
    ("TRAP", "Halt", ""),
    ("NULL_CHECK_TRAP", "Halt", r"\S*NullPointerException"),
    ("RANGE_CHECK_TRAP", "Halt", r"\S*ArrayIndexOutOfBoundsException"),
    ("DIV_BY_ZERO_TRAP", "Halt", r"\S*ArithmeticException"),
    ("CLASS_CHECK_TRAP", "Halt", r"\S*ClassCastException"),
    ("COUNTED_LOOP_MAIN", "CountedLoop", "main"),
    ("ADD", "Add[ILFD]", ""),
    ("SUB", "Sub[ILFD]", ""),
    ("MUL", "Mul[ILFD]", ""),
    ("DIV", "Div[ILFD]", ""),
    ("MOD", "Mod[ILFD]", ""),
    ("AND", "And[IL]", ""),
    ("OR", "Or[IL]", ""),
    ("XOR", "Xor[IL]", ""),
    ("LSHIFT", "LShift[IL]", ""),
    ("RSHIFT", "RShift[IL]", ""),
    ("URSHIFT", "URShift[IL]", ""),
    ("CONV", "Conv.2.", ""),
    ("CMP", "Cmp[ILFDUPN]", ""),
    ("CMOVE", "CMove[ILFD]", ""),
];

/// As [`GROUPS`], for those that take a name.
const WITH_SUBJECT: &[(&str, &str, &str, Subject)] = &[
    ("LOAD_OF_FIELD", LOAD, r"@\S+\.{}", Subject::LoadedField),
    ("LOAD_OF_CLASS", LOAD, r"@{}\.\S+", Subject::LoadedClass),
    ("STORE_OF_FIELD", STORE, r"@\S+\.{}", Subject::StoredField),
    ("STORE_OF_CLASS", STORE, r"@{}\.\S+", Subject::StoredClass),
    ("ALLOC_OF", "Allocate", "{}", Subject::Instance),
    ("ALLOC_ARRAY_OF", "AllocateArray", r"{}(?:\[\])+", Subject::ArrayElement),
    ("CALL_OF_METHOD", "CallStaticJava", r"(?:\S+\.)?{}", Subject::Method),
    ("STATIC_CALL_OF_METHOD", "CallStaticJava", r"(?:\S+\.)?{}", Subject::Method),
];

pub struct NamedNode {
    /// Matches one line of a dump.
    template: String,
    /// What the argument that follows it names, if it takes one.
    pub subject: Option<Subject>,
    pub default_phase: Phase,
    /// The phases in which such a node can exist.
    pub phases: RangeInclusive<Phase>,
}

impl NamedNode {
    /// HotSpot spells `StoreF` as `STORE_F` and `SafePoint` as `SAFEPOINT`, so neither letter case
    /// nor underscores count.
    pub fn find(name: &str) -> Option<Self> {
        let squeezed = name.replace('_', "");
        let is = |candidate: &str| candidate.replace('_', "").eq_ignore_ascii_case(&squeezed);
        if is("MACH_NODE") {
            return Some(Self {
                template: node_line(ARGUMENT, ""),
                subject: Some(Subject::MachineNode),
                default_phase: Phase::FinalCode,
                phases: Phase::Matching..=Phase::FinalCode,
            });
        }
        if is("INSTRUCTION") {
            return Some(Self {
                template: format!(r"^ *[0-9a-f]+ +{ARGUMENT}(?: |$)"),
                subject: Some(Subject::Instruction),
                default_phase: Phase::PrintOptoAssembly,
                phases: Phase::PrintOptoAssembly..=Phase::PrintOptoAssembly,
            });
        }
        let single =
            NODE_NAMES.split_whitespace().find(|opcode| opcode.eq_ignore_ascii_case(&squeezed));
        let group =
            || GROUPS.iter().find(|group| is(group.0)).map(|group| (group.1, group.2, None));
        let with_subject = || {
            WITH_SUBJECT
                .iter()
                .find(|group| is(group.0))
                .map(|group| (group.1, group.2, Some(group.3)))
        };
        let (opcode, detail, subject) =
            single.map(|opcode| (opcode, "", None)).or_else(group).or_else(with_subject)?;
        let phases = match opcode {
            "CountedLoop" => Phase::AfterCountedLoops..=Phase::BeforeMatching,
            "CastPP" | "CheckCastPP" | "CastII" => Phase::AfterParsing..=Phase::PrintIdeal,
            _ => Phase::AfterParsing..=Phase::BeforeMatching,
        };
        Some(Self {
            template: node_line(opcode, detail),
            subject,
            default_phase: Phase::PrintIdeal,
            phases,
        })
    }

    /// The argument is plain text.
    pub fn regex(&self, argument: &str) -> String {
        self.template.replace(ARGUMENT, &regex_lite::escape(argument))
    }
}

fn node_line(opcode: &str, detail: &str) -> String {
    match detail {
        "" => format!(r"^\d+ +{opcode} +==="),
        _ => format!(r"^\d+ +{opcode} +===.*\]\] +{detail}(?: |$)"),
    }
}
