//! How a test is run: what `@Arguments`, `@Check`, `@Run` and `@Warmup` ask for.

use guest_program::{ClassId, MethodId, Value};

/// Invocations of one method: the warm-up, and then one more.
#[derive(Clone, Debug)]
pub struct Run {
    /// The `Class.method` that is invoked: the test itself, or the `@Run` method of several.
    pub name: String,
    pub(crate) callee: Callee,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) warmup: i32,
    pub(crate) judge: Judge,
}

impl Run {
    /// The method that is invoked.
    pub fn method(&self) -> MethodId {
        self.callee.method
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Callee {
    pub method: MethodId,
    /// For an instance method. One object of each class serves a whole run.
    pub receiver: Option<Instance>,
}

/// An object from a constructor without parameters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instance {
    pub class: ClassId,
    pub constructor: MethodId,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Argument {
    Constant(Value),
    Object(Instance),
    /// An object without fields or constructor: an `Object`, `TestInfo` or `RunInfo`.
    Empty,
    /// What the test returned.
    Result,
    Toggle {
        first: bool,
    },
    RandomOnce,
    RandomEach,
}

/// What looks at the callee's result.
#[derive(Clone, Debug)]
pub(crate) enum Judge {
    /// Only the comparison of engines.
    Nothing,
    /// It is a `@Run` method, so a `boolean` result must be true.
    Itself,
    Check {
        callee: Callee,
        arguments: Vec<Argument>,
        when: CheckAt,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckAt {
    EachInvocation,
    /// After the warm-up.
    Compiled,
}
