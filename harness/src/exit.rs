//! Exit codes, which follow nextest, and the errors that carry them.

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Success,
    Usage,
    NoTests,
    Setup,
    TestFailed,
    BuildFailed,
    Interrupted,
    /// The exit code of a user's program, passed through.
    Program(u8),
}

impl Code {
    pub fn number(self) -> u8 {
        match self {
            Code::Success => 0,
            Code::Usage => 2,
            Code::NoTests => 4,
            Code::Setup => 96,
            Code::TestFailed => 100,
            Code::BuildFailed => 101,
            Code::Interrupted => 130,
            Code::Program(number) => number,
        }
    }
}

/// Why a command stopped early. The message names the cause and the cure.
#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    pub error: anyhow::Error,
}

impl Failure {
    pub fn new(code: Code, error: impl Into<anyhow::Error>) -> Self {
        let error = error.into();
        Failure { code, error }
    }

    pub fn usage(error: impl Into<anyhow::Error>) -> Self {
        Failure::new(Code::Usage, error)
    }
}

/// An error that nobody classified is the harness's or the host's, never a test's.
impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Failure::new(Code::Setup, error)
    }
}
