//! Every switch of the compiler and its runtime, under the name that users type.

use guest_references::CollectorKind;
use std::fmt;

/// The value of any one flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagValue {
    Bool(bool),
    Number(u64),
    Collector(CollectorKind),
}

/// A flag's entry in the manual.
#[derive(Clone, Copy, Debug)]
pub struct FlagInfo {
    pub name: &'static str,
    pub help: &'static str,
    /// A switch, on by default, that only changes how fast the code is.
    pub is_optimisation: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlagError {
    #[error("`{0}` is not of the form NAME=VALUE")]
    NotAnAssignment(String),
    #[error("unknown flag `{0}`; `minijit flags` lists them")]
    Unknown(String),
    #[error("flag {name} takes {expected}, not `{found}`")]
    BadValue { name: &'static str, expected: &'static str, found: String },
}

macro_rules! flags {
    (
        optimisations { $(#[doc = $switch_help:literal] $switch:ident $switch_name:ident,)* }
        settings { $(#[doc = $help:literal] $field:ident $name:ident: $type:ty = $default:expr,)* }
    ) => {
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Flags {
            $(#[doc = $switch_help] pub $switch: bool,)*
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Flags {
            fn default() -> Self {
                Self { $($switch: true,)* $($field: $default,)* }
            }
        }

        impl Flags {
            pub const ALL: &[FlagInfo] = &[
                $(FlagInfo {
                    name: stringify!($switch_name),
                    help: $switch_help.trim_ascii(),
                    is_optimisation: true,
                },)*
                $(FlagInfo { name: stringify!($name), help: $help.trim_ascii(), is_optimisation: false },)*
            ];

            /// The value of the flag called `name`, in any letter case.
            pub fn get(&self, name: &str) -> Option<FlagValue> {
                match Self::info(name)?.name {
                    $(stringify!($switch_name) => Some(self.$switch.value()),)*
                    $(stringify!($name) => Some(self.$field.value()),)*
                    _ => None,
                }
            }

            /// Sets the flag called `name`. Letter case matters in neither argument.
            pub fn set(&mut self, name: &str, value: &str) -> Result<(), FlagError> {
                match Self::info(name).map(|info| info.name) {
                    $(Some(name @ stringify!($switch_name)) => self.$switch = parse(name, value)?,)*
                    $(Some(name @ stringify!($name)) => self.$field = parse(name, value)?,)*
                    _ => return Err(FlagError::Unknown(name.to_owned())),
                }
                Ok(())
            }
        }
    };
}

flags! {
    optimisations {
        /// Share nodes that compute the same value
        value_numbering UseValueNumbering,
        /// Fold constants, algebraic identities and branches with a known outcome
        fold_constants FoldConstants,
        /// Turn multiplication and division by constants into shifts and multiplications
        reduce_strength ReduceStrength,
        /// Replace calls of small methods with their bodies
        inline Inline,
        /// Give each field and each kind of array element its own memory chain
        split_memory SplitMemorySlices,
        /// Reuse a value that was loaded or stored before
        eliminate_loads EliminateLoads,
        /// Drop a store that is overwritten unread
        eliminate_stores EliminateStores,
        /// Drop null checks of references that cannot be null
        eliminate_null_checks EliminateNullChecks,
        /// Drop a test whose outcome an earlier test decided
        eliminate_dominated_tests EliminateDominatedTests,
        /// Turn small branches into conditional moves
        conditional_moves UseConditionalMoves,
        /// Move invariant arithmetic, loads and checks out of loops
        hoist_invariants LoopInvariantCodeMotion,
        /// Drop range checks in counted loops
        eliminate_range_checks RangeCheckElimination,
        /// Drop the safepoint poll of an innermost counted loop
        eliminate_safepoints EliminateLoopSafepoints,
        /// Unroll small counted loops
        unroll_loops LoopUnrolling,
        /// Compile the Character predicates to Digit, LowerCase, UpperCase and Whitespace
        character_intrinsics UseCharacterCompareIntrinsics,
        /// Compile Reference.refersTo to a load and a compare
        refers_to_intrinsic UseRefersToIntrinsic,
        /// Turn far calls into pc-relative ones where the callee is in reach
        reoptimize_calls ReoptimizeCallSequences,
    }
    settings {
        /// Keep references in the heap as 32-bit offsets
        compressed_references UseCompressedOops: bool = true,
        /// The collector: copying or concurrent
        collector Collector: CollectorKind = CollectorKind::Copying,
        /// Run a full collection at every safepoint and allocation
        collect_at_every_safepoint CollectAtEverySafepoint: bool = false,
        /// Bytes of heap
        max_heap_size MaxHeapSize: u64 = 64 << 20,
        /// Milliseconds that an unused soft referent is kept, per free MiB
        soft_ref_ms_per_mb SoftRefLRUPolicyMSPerMB: u64 = 1000,
        /// Bytes of machine code at which the code cache is compacted
        code_cache_size CodeCacheSize: u64 = 16 << 20,
        /// Scatter the compiled methods out of each other's reach, anew at every safepoint
        move_code_at_every_safepoint MoveCodeAtEverySafepoint: bool = false,
        /// Expressions in the largest method that is inlined
        max_inline_size MaxInlineSize: u64 = 60,
        /// Check the graph after each phase
        verify_graph VerifyGraph: bool = cfg!(debug_assertions),
        /// Check the heap after each collection
        verify_heap VerifyHeap: bool = false,
    }
}

impl Flags {
    pub fn info(name: &str) -> Option<&'static FlagInfo> {
        Self::ALL.iter().find(|info| info.name.eq_ignore_ascii_case(name))
    }

    /// Applies one `NAME=VALUE`.
    pub fn assign(&mut self, assignment: &str) -> Result<(), FlagError> {
        let (name, value) = assignment
            .split_once('=')
            .ok_or_else(|| FlagError::NotAnAssignment(assignment.to_owned()))?;
        self.set(name.trim(), value.trim())
    }

    /// The names of the switches that only change how fast the code is.
    pub fn optimisations() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().filter(|info| info.is_optimisation).map(|info| info.name)
    }
}

impl fmt::Display for FlagValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Number(value) => value.fmt(f),
            Self::Collector(value) => value.fmt(f),
        }
    }
}

trait FlagType: Copy {
    const EXPECTED: &str;
    fn from_lower_case(text: &str) -> Option<Self>;
    fn value(self) -> FlagValue;
}

fn parse<T: FlagType>(name: &'static str, text: &str) -> Result<T, FlagError> {
    T::from_lower_case(&text.to_ascii_lowercase()).ok_or_else(|| FlagError::BadValue {
        name,
        expected: T::EXPECTED,
        found: text.to_owned(),
    })
}

impl FlagType for bool {
    const EXPECTED: &str = "true or false";

    fn from_lower_case(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn value(self) -> FlagValue {
        FlagValue::Bool(self)
    }
}

impl FlagType for u64 {
    const EXPECTED: &str = "a whole number, which may end in k, m or g";

    fn from_lower_case(text: &str) -> Option<Self> {
        let (digits, unit) = [('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)]
            .into_iter()
            .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
            .unwrap_or((text, 1));
        digits.trim_end().parse::<u64>().ok()?.checked_mul(unit)
    }

    fn value(self) -> FlagValue {
        FlagValue::Number(self)
    }
}

impl FlagType for CollectorKind {
    const EXPECTED: &str = "copying or concurrent";

    fn from_lower_case(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn value(self) -> FlagValue {
        FlagValue::Collector(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_work_as_people_type_them() {
        let mut flags = Flags::default();
        for assignment in ["inline=FALSE", "Collector = Concurrent", "MaxHeapSize=2 M"] {
            flags.assign(assignment).unwrap();
        }
        assert!(!flags.inline);
        assert_eq!(flags.collector, CollectorKind::Concurrent);
        assert_eq!(flags.get("maxheapsize"), Some(FlagValue::Number(2 << 20)));
    }

    #[test]
    fn bad_assignments_name_the_cause() {
        let error = |text| Flags::default().assign(text).unwrap_err().to_string();
        assert_eq!(error("Inline"), "`Inline` is not of the form NAME=VALUE");
        assert!(error("Inlined=true").starts_with("unknown flag `Inlined`"));
        assert_eq!(error("inline=2"), "flag Inline takes true or false, not `2`");
        assert!(error("MaxHeapSize=99999999999g").contains("whole number"));
    }
}
