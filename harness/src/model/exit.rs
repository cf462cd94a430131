//! Exit codes, which follow nextest, and the errors that carry them.

use super::{RunError, Stage};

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

impl From<Stage> for Code {
    fn from(stage: Stage) -> Code {
        match stage {
            Stage::Usage => Code::Usage,
            Stage::Setup => Code::Setup,
            Stage::Build => Code::BuildFailed,
            Stage::Interrupted => Code::Interrupted,
        }
    }
}

/// The error of a step that was cancelled, which is no fault of its own.
#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

/// An error with its exit code. It travels inside an [`anyhow::Error`], and its clones go to all
/// the threads that waited for the failed work. The message names the cause and the cure.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: Code,
    pub message: String,
}

impl Failure {
    pub fn new(code: Code, message: impl std::fmt::Display) -> Failure {
        Failure { code, message: format!("{message:#}") }
    }

    pub fn usage(message: impl std::fmt::Display) -> Failure {
        Failure::new(Code::Usage, message)
    }

    pub fn is_cancellation(&self) -> bool {
        self.code == Code::Interrupted
    }
}

/// An error that nobody classified is the harness's or the host's, never a test's.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        let code = match error.downcast_ref::<Failure>() {
            Some(failure) => failure.code,
            None if error.is::<Cancelled>() => Code::Interrupted,
            None => Code::Setup,
        };
        Failure::new(code, error)
    }
}

impl From<Failure> for RunError {
    fn from(Failure { code, message }: Failure) -> RunError {
        let stage = match code {
            Code::Usage => Stage::Usage,
            Code::BuildFailed => Stage::Build,
            Code::Interrupted => Stage::Interrupted,
            _ => Stage::Setup,
        };
        RunError { stage, message }
    }
}
