//! An installed program, the events that can befall it, and a model of what it must return.

use std::ops::Range;
use std::sync::LazyLock;

use guest_asm::{ExecutableMemory, WritableMemory, encode};
use guest_reloc::{Call, CallForm, Callee, CodeBuffer, Error, InstalledBlob, Isa, Label, Options};

use crate::machine::{Machine, Native};

/// The regions are 64 GiB apart, beyond every near call. Each is small enough for `bl` to span.
pub const REGIONS: usize = 2;

fn region(index: usize) -> Range<u64> {
    let start = (4 + index as u64) << 36;
    start..start + (16 << 20)
}

/// A function in each region, which returns 100 plus the region's number.
static OUTSIDERS: LazyLock<[ExecutableMemory; REGIONS]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let code = encode(&Native::returning(100 + index as i16));
        let mut memory = WritableMemory::within(region(index), code.len()).unwrap();
        memory.copy_from_slice(&code);
        memory.seal().unwrap()
    })
});

/// It reads a static, which on ppc64le goes wrong unless r12 is set.
extern "C" fn native() -> u64 {
    static VALUE: u64 = 200;
    *std::hint::black_box(&VALUE)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    InRegion(usize),
    InBlob,
    Rust,
}

impl Function {
    pub fn result(self) -> u64 {
        match self {
            Self::InRegion(index) => 100 + index as u64,
            Self::InBlob => 50,
            Self::Rust => 200,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    Call(Function),
    Constant(u64),
    /// Adds unused slots, which push later constants further away.
    Slots(u64),
    /// If the sum is odd, skips this many no-ops and a constant.
    SkipIfOdd(usize),
}

#[derive(Clone, Debug)]
pub enum Event {
    Move(usize),
    GrowConstants(u64),
    Relink(Options),
    /// Both take the number of a call, modulo how many there are.
    Retarget(usize, Function),
    Rebind(usize, Function),
}

pub struct Subject {
    pub blob: InstalledBlob<Native>,
    pub calls: Vec<(Call, Function)>,
    steps: Vec<Step>,
    region: usize,
    options: Options,
    entry: Label,
    insider: Label,
}

fn callee(function: Function, insider: Label) -> Callee {
    match function {
        Function::InRegion(index) => Callee::Generated(OUTSIDERS[index].address()),
        Function::InBlob => Callee::Label(insider),
        Function::Rust => Callee::Native(native as *const () as u64),
    }
}

impl Subject {
    /// Installs the program in region 0, with long branches.
    pub fn new(steps: &[Step]) -> Self {
        let mut buffer = CodeBuffer::default();
        let mut calls = Vec::new();
        let [insider, body, end] = [(); 3].map(|()| buffer.label());
        let entry = buffer.here();
        Native::enter(&mut buffer);
        buffer.jump(body);
        buffer.bind(end);
        Native::return_sum(&mut buffer);
        buffer.bind(body);
        let fold_constant = |buffer: &mut CodeBuffer<Native>, value| {
            let slot = buffer.constant(value);
            Native::load_result(buffer, slot);
            Native::fold_result(buffer);
        };
        for step in steps {
            match *step {
                Step::Call(function) => {
                    calls.push((buffer.call(callee(function, insider)), function));
                    Native::fold_result(&mut buffer);
                }
                Step::Constant(value) => fold_constant(&mut buffer, value),
                Step::Slots(count) => grow(&mut buffer, count),
                Step::SkipIfOdd(count) => {
                    let (when, after) = (Native::sum_is_odd(&mut buffer), buffer.label());
                    buffer.branch(when, after);
                    buffer.extend(std::iter::repeat_n(Native::nop(), count));
                    fold_constant(&mut buffer, 7);
                    buffer.bind(after);
                }
            }
        }
        buffer.jump(end);
        buffer.bind(insider);
        buffer.extend(Native::returning(50));
        let options = Options { shorten_branches: false, ..Options::default() };
        let blob = buffer.install_within(region(0), options).unwrap();
        Self { blob, calls, steps: steps.into(), region: 0, options, entry, insider }
    }

    pub fn function(&self) -> extern "C" fn() -> u64 {
        // SAFETY: the program follows the C ABI, and the tests are done with it before it moves.
        unsafe { self.blob.memory().function(self.blob.label_offset(self.entry).unwrap()) }
    }

    /// Runs the program and compares it with the model.
    #[track_caller]
    pub fn check(&self) {
        let mut calls = self.calls.iter();
        let expected = self.steps.iter().fold(0_u64, |sum, step| {
            let result = match *step {
                Step::Call(_) => calls.next().unwrap().1.result(),
                Step::Constant(value) => value,
                Step::SkipIfOdd(_) if sum.is_multiple_of(2) => 7,
                Step::SkipIfOdd(_) | Step::Slots(_) => return sum,
            };
            sum.wrapping_mul(31).wrapping_add(result)
        });
        assert_eq!(self.function()(), expected);
    }

    pub fn forms(&self) -> Vec<CallForm> {
        self.calls.iter().map(|&(call, _)| self.blob.call_form(call)).collect()
    }

    pub fn retarget(&mut self, index: usize, function: Function) -> Result<(), Error> {
        self.blob.retarget(self.calls[index].0, callee(function, self.insider))?;
        self.calls[index].1 = function;
        Ok(())
    }

    /// Applies the event, and checks the program afterwards.
    #[track_caller]
    pub fn after(mut self, event: Event) -> Self {
        let mut buffer = self.blob.reopen();
        match event {
            Event::Move(region) => self.region = region,
            Event::GrowConstants(count) => grow(&mut buffer, count),
            Event::Relink(options) => self.options = options,
            Event::Retarget(index, function) => {
                let outcome = self.retarget(index % self.calls.len(), function);
                assert!(matches!(outcome, Ok(()) | Err(Error::NeedsOtherForm(_))), "{outcome:?}");
            }
            Event::Rebind(index, function) => {
                let index = index % self.calls.len();
                let callee = callee(function, self.insider);
                self.blob.rebind(self.calls[index].0, callee).unwrap();
                self.calls[index].1 = function;
            }
        }
        if !matches!(event, Event::Retarget(..) | Event::Rebind(..)) {
            // This unmaps the old copy, so a field that still points there faults.
            self.blob = buffer.install_within(region(self.region), self.options).unwrap();
        }
        self.check();
        self
    }
}

fn grow(buffer: &mut CodeBuffer<Native>, count: u64) {
    for index in 0..count {
        buffer.constant(0xDEAD_0000_0000 + index);
    }
}
