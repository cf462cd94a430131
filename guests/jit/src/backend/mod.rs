//! What each target supplies. The two implementations have the same files: `mod.rs` says which
//! forms exist, `lower.rs` expands machine nodes, and `frames.rs` has frames and stubs.

pub(crate) mod ppc64le;
pub(crate) mod s390x;

use guest_asm::OperandError;
use guest_intrinsics::Variant;
use guest_ir::graph::{Access, Comparison, Number};
use guest_program::Arithmetic;
use guest_reloc::{Callee, CodeBuffer, Isa, Label, Slot};
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};

use crate::machine::{Allocation, Op, Plain, Test};

/// Evaluates an expression with the back end for a variant.
macro_rules! with_backend {
    ($variant:expr, $backend:ident => $body:expr) => {
        match $variant {
            Variant::S390x => {
                let $backend = $crate::backend::s390x::Z;
                $body
            }
            variant @ (Variant::Power8 | Variant::Power9) => {
                let $backend = $crate::backend::ppc64le::Power(variant);
                $body
            }
        }
    };
}
pub(crate) use with_backend;

pub(crate) type Emitted<T = ()> = Result<T, OperandError>;
pub(crate) type Code<B> = CodeBuffer<<B as Backend>::Isa>;
pub(crate) type Condition<B> = <<B as Backend>::Isa as Isa>::Condition;

/// A longer array is left to the runtime, which knows the limit.
const MAX_INLINE_LENGTH: u16 = u16::MAX;

pub(crate) trait Backend: Copy + Send + Sync + 'static {
    type Isa: Isa;
    const ABI: Abi;
    /// Whether one access can add a base, an index and a displacement.
    const INDEXES_WITH_DISPLACEMENT: bool;

    fn variant(self) -> Variant;

    /// For integer operations other than shifts, which all take one.
    fn takes_immediate(self, op: Arithmetic, number: Number, value: i64) -> bool;
    /// For all but floating-point comparisons.
    fn compares_with(self, comparison: Comparison, value: i64) -> bool;
    fn reaches(self, access: Access, displacement: i64) -> bool;
    fn stores_immediates_at(self, displacement: i64) -> bool;
    fn overwrites_first_input(self, op: Op) -> bool;
    /// Whether the hardware's `MIN / -1` traps or is undefined.
    fn division_overflows(self, number: Number) -> bool;

    fn lower(self, code: &mut Code<Self>, op: Plain, registers: &[PReg]) -> Emitted;
    fn load_statics(self, code: &mut Code<Self>, to: PReg, links: &Links);
    /// Prepares a branch that is taken if the test's outcome is `outcome`.
    fn test(
        self,
        code: &mut Code<Self>,
        test: Test,
        outcome: bool,
        registers: &[PReg],
    ) -> Emitted<Condition<Self>>;
    /// `[result, if false, if true]`, all integers.
    fn select(self, code: &mut Code<Self>, when: Condition<Self>, registers: &[PReg]) -> Emitted;
    /// Prepares a branch that is taken if this word of the mutator's state is not zero.
    fn test_flag(self, code: &mut Code<Self>, offset: u32) -> Emitted<Condition<Self>>;
    /// Bumps the allocation pointer and writes the header, or else goes to `slow`.
    fn allocate(
        self,
        code: &mut Code<Self>,
        allocation: Allocation,
        registers: &[PReg],
        slow: Label,
    ) -> Emitted;

    /// Pushes a frame and saves the return address, unless `frame_size` is zero.
    fn prologue(self, code: &mut Code<Self>, frame_size: u32) -> Emitted;
    /// Undoes the prologue and returns.
    fn epilogue(self, code: &mut Code<Self>, frame_size: u32) -> Emitted;
    /// Prepares a branch that is taken if the stack has passed its limit.
    fn test_stack(self, code: &mut Code<Self>, links: &Links) -> Emitted<Condition<Self>>;
    /// An `extern "C" fn(*mut u64, u64)` that stores its stack pointer at the first argument and
    /// calls the second. It gives the label that this call returns to. From there it leaves,
    /// whatever the registers, once that stack pointer is back.
    fn entry_stub(self, code: &mut Code<Self>, links: &Links) -> Emitted<Label>;
    /// Saves the registers and calls `dispatch(context, saved registers, caller's stack pointer)`.
    /// A result of zero resumes at the saved return address, which `dispatch` may have changed.
    /// Any other is the stack pointer with which to `unwind`.
    fn runtime_stub(
        self,
        code: &mut Code<Self>,
        links: &Links,
        dispatch: Callee,
        unwind: Label,
    ) -> Emitted;
}

/// The slots of a constant section that are filled in once the program has started.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Links<T = Slot> {
    pub statics: T,
    pub mutator: T,
    pub stack_limit: T,
    pub context: T,
}

impl Links {
    pub fn reserve<I: Isa>(code: &mut CodeBuffer<I>) -> Self {
        let [statics, mutator, stack_limit, context] = [(); 4].map(|()| code.reserve_constant());
        Self { statics, mutator, stack_limit, context }
    }

    pub fn fill<I: Isa>(self, code: &mut CodeBuffer<I>, addresses: Links<u64>) {
        code.set_constant(self.statics, addresses.statics);
        code.set_constant(self.mutator, addresses.mutator);
        code.set_constant(self.stack_limit, addresses.stack_limit);
        code.set_constant(self.context, addresses.context);
    }
}

/// Java methods use the native ABI's argument registers and frame header, but save no registers.
pub(crate) struct Abi {
    pub gprs: Registers,
    pub fprs: Registers,
    pub stack_pointer: u8,
    /// The bytes at the bottom of a frame that belong to its callees. Stack arguments follow.
    pub frame_header: u32,
    /// Where a callee saves its return address, in its caller's header.
    pub return_address_offset: u32,
}

pub(crate) struct Registers {
    /// The first also holds a result.
    pub arguments: &'static [u8],
    /// The other registers that can be allocated.
    pub others: &'static [u8],
    /// Free between any two machine nodes.
    pub scratch: u8,
}

#[derive(Clone, Copy)]
pub(crate) enum Argument {
    Register(PReg),
    Stack(u32),
}

impl Registers {
    pub fn allocatable(&self) -> impl Iterator<Item = u8> {
        self.arguments.iter().chain(self.others).copied()
    }
}

impl Abi {
    fn registers(&self, class: RegClass) -> &Registers {
        if class == RegClass::Int { &self.gprs } else { &self.fprs }
    }

    fn set(&self, class: RegClass) -> PRegSet {
        let registers = self.registers(class).allocatable();
        registers.fold(PRegSet::empty(), |set, number| set.with(PReg::new(number.into(), class)))
    }

    pub fn allocatable(&self) -> PRegSet {
        self.set(RegClass::Int) | self.set(RegClass::Float)
    }

    pub fn result(&self, class: RegClass) -> PReg {
        PReg::new(self.registers(class).arguments[0].into(), class)
    }

    pub fn arguments(&self, classes: impl Iterator<Item = RegClass>) -> Vec<Argument> {
        let mut free = [self.gprs.arguments.iter(), self.fprs.arguments.iter()];
        let mut slots = 0;
        let place = |class| match free[usize::from(class == RegClass::Float)].next() {
            Some(&number) => Argument::Register(PReg::new(number.into(), class)),
            None => {
                slots += 1;
                Argument::Stack(slots - 1)
            }
        };
        classes.map(place).collect()
    }

    pub fn environment(&self) -> MachineEnv {
        let scratch = |class| Some(PReg::new(self.registers(class).scratch.into(), class));
        MachineEnv {
            preferred_regs_by_class: [
                self.set(RegClass::Int),
                self.set(RegClass::Float),
                PRegSet::empty(),
            ],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [scratch(RegClass::Int), scratch(RegClass::Float), None],
            fixed_stack_slots: Vec::new(),
        }
    }
}

/// An immediate that selection has already checked.
fn fit<T: TryFrom<i64>>(value: i64) -> T {
    T::try_from(value).unwrap_or_else(|_| panic!("selection let the immediate {value} through"))
}

fn fits<T: TryFrom<i64>>(value: i64) -> bool {
    T::try_from(value).is_ok()
}

/// For a mask of the lowest bits, neither none nor all: how many higher ones it clears.
pub(crate) fn bits_cleared(mask: i64) -> Option<i64> {
    (mask > 0 && mask & mask.wrapping_add(1) == 0).then(|| mask.leading_zeros().into())
}
