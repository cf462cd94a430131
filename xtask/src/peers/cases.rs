//! What is compared with what.

/// One comparison of xarch with the faster peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Case {
    /// Nothing changed: run tests and doctests
    Unchanged,
    /// The same with --fast, against the peers' default profile
    Fast,
    /// The same with --fast, against the peers at opt-level=1
    FastAlike,
    /// One library source file edited: rebuild and run
    Edited,
    /// Clean target folder: build and run
    Clean,
    /// Doctests alone, on crates with 100 or more
    Doctests,
    /// --isolate against nextest, without doctests
    Isolate,
    /// Nothing changed, without doctests
    Tests,
    /// The same with --fast, against the peers' default profile
    TestsFast,
    /// Nothing changed: system mode, with xarch's own user mode in place of `cargo test`
    System,
    /// Nothing changed: the default mode, with xarch's own user mode in place of `cargo test`
    Auto,
}

/// One timed command. Cases that share it share its measurements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub scope: Scope,
    pub state: State,
    /// Whether the build is at `opt-level=1`.
    pub optimised: bool,
    pub tool: Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    Xarch,
    XarchIsolated,
    XarchUser,
    XarchSystem,
    Cargo,
    Nextest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    Tests,
    Doctests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Clean,
    Edited,
    Built,
}

/// The commands that each side runs, one after the other. A side that sits out has none.
pub struct Sides {
    pub xarch: Step,
    pub cargo: Vec<Step>,
    pub nextest: Vec<Step>,
}

impl Case {
    pub fn is_against_user_mode(self) -> bool {
        matches!(self, Case::System | Case::Auto)
    }

    /// nextest builds as cargo does, so if it runs a crate's tests far slower, it cannot be the faster
    /// peer in any case. It then takes part only where it is the only one.
    pub fn sides(self, is_nextest_close: bool) -> Sides {
        let (scope, state) = match self {
            Case::Unchanged | Case::Fast | Case::FastAlike | Case::System | Case::Auto => {
                (Scope::All, State::Built)
            }
            Case::Edited => (Scope::All, State::Edited),
            Case::Clean => (Scope::All, State::Clean),
            Case::Doctests => (Scope::Doctests, State::Built),
            Case::Isolate | Case::Tests | Case::TestsFast => (Scope::Tests, State::Built),
        };
        let cargo = Step { scope, state, optimised: self == Case::FastAlike, tool: Tool::Cargo };
        let xarch = Step {
            optimised: matches!(self, Case::Fast | Case::FastAlike | Case::TestsFast),
            tool: if self == Case::Isolate { Tool::XarchIsolated } else { Tool::Xarch },
            ..cargo
        };
        if self.is_against_user_mode() {
            let tool = if self == Case::System { Tool::XarchSystem } else { Tool::Xarch };
            let user = Step { tool: Tool::XarchUser, ..xarch };
            return Sides { xarch: Step { tool, ..xarch }, cargo: vec![user], nextest: Vec::new() };
        }
        let nextest = Step { scope: Scope::Tests, tool: Tool::Nextest, ..cargo };
        // nextest has no doctests. They follow it, when it has done the building.
        let doctests = Step { scope: Scope::Doctests, state: State::Built, ..cargo };
        Sides {
            xarch,
            cargo: Vec::from_iter((self != Case::Isolate).then_some(cargo)),
            nextest: match scope {
                _ if !is_nextest_close && self != Case::Isolate => Vec::new(),
                Scope::All => vec![nextest, doctests],
                Scope::Tests => vec![nextest],
                Scope::Doctests => Vec::new(),
            },
        }
    }

    pub fn steps(self, is_nextest_close: bool) -> Vec<Step> {
        let sides = self.sides(is_nextest_close);
        [vec![sides.xarch], sides.cargo, sides.nextest].concat()
    }
}

impl Step {
    pub fn is_ours(self) -> bool {
        !matches!(self.tool, Tool::Cargo | Tool::Nextest)
    }
}
