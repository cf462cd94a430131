//! The failure report: method, rule, phase, check, constraint and matches, each a level deeper.

use std::fmt::{self, Display, Formatter};

use crate::results::{ConstraintFailure, MethodResult, Outcome, PhaseFailure};

/// Shows the failures among these results, under their original numbers.
pub struct FailureReport<'a>(pub &'a [MethodResult<'a>]);

impl Display for FailureReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let failed: Vec<_> = self.0.iter().filter(|result| result.failed()).collect();
        let rules: usize = failed.iter().map(|result| result.failed_rules()).sum();
        let title = format!("Failed IR Rules ({rules}) of Methods ({})", failed.len());
        writeln!(f, "{title}\n{}", "-".repeat(title.len()))?;
        for (number, result) in (1..).zip(failed) {
            if number > 1 {
                writeln!(f)?;
            }
            let bullet = format!("{number}) ");
            let (signature, rules) = (&result.method.signature, result.failed_rules());
            writeln!(f, "{bullet}Method \"{signature}\" - [Failed IR rules: {rules}]:")?;
            Outline { f, margin: bullet.len() }.method(result)?;
        }
        Ok(())
    }
}

struct Outline<'a, 'f> {
    f: &'a mut Formatter<'f>,
    margin: usize,
}

impl Outline<'_, '_> {
    fn method(&mut self, result: &MethodResult) -> fmt::Result {
        if !result.was_compiled {
            return self.line(0, "* The method was never compiled.");
        }
        for rule in &result.rules {
            let Outcome::Failed(phases) = &rule.outcome else {
                continue;
            };
            self.line(0, format_args!("* @IR rule {}: \"{}\"", rule.rule.number, rule.rule.text))?;
            for (phase, failure) in phases {
                self.line(1, format_args!("> Phase \"{}\":", phase.name()))?;
                match failure {
                    PhaseFailure::NoDump => {
                        self.line(2, "- The compiler left no dump of this phase.")?
                    }
                    PhaseFailure::Constraints(failures) => self.checks(failures)?,
                }
            }
        }
        Ok(())
    }

    fn checks(&mut self, failures: &[ConstraintFailure]) -> fmt::Result {
        let is_count = |failure: &ConstraintFailure| failure.constraint.count.is_some();
        for check in failures.chunk_by(|a, b| is_count(a) == is_count(b)) {
            let heading = if is_count(&check[0]) {
                "- counts: the number of matching nodes is wrong:"
            } else {
                "- failOn: forbidden nodes are present:"
            };
            self.line(2, heading)?;
            check.iter().try_for_each(|failure| self.constraint(failure))?;
        }
        Ok(())
    }

    fn constraint(
        &mut self,
        ConstraintFailure { constraint, matches }: &ConstraintFailure,
    ) -> fmt::Result {
        self.line(
            3,
            format_args!("* Constraint {}: \"{}\"", constraint.number, constraint.pattern.regex()),
        )?;
        if let Some(count) = constraint.count {
            self.line(
                4,
                format_args!("- Failed comparison: [found] {} {count} [given]", matches.len()),
            )?;
        }
        match matches.len() {
            0 => self.line(4, "- No node matched.")?,
            1 => self.line(4, "- Matched node:")?,
            count => self.line(4, format_args!("- Matched nodes ({count}):"))?,
        }
        for found in matches {
            for (index, line) in found.lines().enumerate() {
                let bullet = if index == 0 { '*' } else { ' ' };
                self.line(5, format_args!("{bullet} {}", line.trim()))?;
            }
        }
        Ok(())
    }

    fn line(&mut self, depth: usize, text: impl Display) -> fmt::Result {
        writeln!(self.f, "{:indent$}{text}", "", indent = self.margin + 2 * depth)
    }
}
