//! The part of `ralph doctor` that checks the gates.

use anyhow::Result;
use ralph_config::detect::{Detected, ci};
use ralph_model::settings::Gate;
use ralph_model::{Settings, text};

use super::Checkup;
use crate::commands::gate_check::{self, GateChecker, GateFlags, GateOutcome};
use crate::{output, render};

impl Checkup<'_> {
    pub async fn gates(&mut self, settings: &Settings, flags: &GateFlags) -> Result<()> {
        let project = self.root.to_owned();
        let gates = settings.gates.clone();
        let inspect = move |_| {
            let coverage = ci::coverage(&project, &gates);
            Ok((Detected::in_project(&project), coverage))
        };
        let (detected, coverage) = self.client.blocking(inspect).await?;
        if settings.gates.is_empty() {
            let finding = "none, so runs are unverified; add `gates:` to ralph.yml";
            self.warn("gates", finding);
        } else if settings.fleet.is_some() {
            self.ok("gates", "not run, since they run on the workers");
        } else {
            match GateChecker::new(self.client, self.root, settings, flags).await? {
                Ok(runner) => {
                    let (outcomes, written) = runner.run_all(&settings.gates).await?;
                    output::say("");
                    self.report_outcomes(settings, &outcomes, &detected);
                    self.warn_of_each("gates", written);
                }
                // It is reported already.
                Err(_) if !self.is_sandbox_usable => {
                    self.ok("gates", "not run, since the sandbox does not work")
                }
                Err(why) => {
                    self.ok("gates", &format!("not run, since {why}"));
                    for gate in &settings.gates {
                        self.look_for_program(gate, settings.gates_detected);
                    }
                }
            }
        }
        for judge in &settings.judges {
            self.ok("judge", &format!("{}: {}", judge.name, judge.criterion));
        }
        if let Some(setup) = &settings.setup {
            self.ok("setup", setup);
        }
        if coverage.checks > 0 && coverage.uncovered.is_empty() {
            let checks = text::count(coverage.checks, "check", "checks");
            self.ok("ci", &format!("the gates cover its {checks}"));
        }
        self.warn_of_each("ci", gate_check::gaps(&coverage));
        Ok(())
    }

    fn report_outcomes(
        &mut self,
        settings: &Settings,
        outcomes: &[GateOutcome],
        detected: &Detected,
    ) {
        for (gate, outcome) in settings.gates.iter().zip(outcomes) {
            let about = render::launch::gate(gate, settings.gates_detected);
            let finding = format!("{about} {}", outcome.describe());
            let is_optional = settings.gates_detected && detected.is_inferred_linter(gate);
            match outcome {
                GateOutcome::Passed(..) => self.ok("gate", &finding),
                _ if outcome.is_red() && is_optional => {
                    self.warn("gate", &format!("{finding}; a run goes without it"));
                }
                GateOutcome::Unfinished(_) => self.warn("gate", &finding),
                GateOutcome::NotInstalled | GateOutcome::Refused(_) => {
                    self.problem("gate", &finding)
                }
                GateOutcome::Failed(_) => {
                    self.warn("gate", &finding);
                    self.red_gates += 1;
                }
            }
        }
        if outcomes.iter().any(GateOutcome::is_red)
            && let Some(install) = detected.missing_dependencies()
        {
            let finding = format!("the dependencies are not installed; run `{install}`");
            self.warn("gates", &finding);
        }
    }

    fn look_for_program(&mut self, gate: &Gate, is_detected: bool) {
        let about = render::launch::gate(gate, is_detected);
        let is_missing = |program: &&str| {
            ralph_process::find_program(program, &self.client.env, self.root).is_none()
        };
        match leading_program(&gate.command).filter(is_missing) {
            Some(program) => self.problem(
                "gate",
                &format!("{about}; `{program}` is not installed or not executable"),
            ),
            None => self.ok("gate", &about),
        }
    }
}

/// Returns the program that a shell command starts with, if that is clear without a shell.
fn leading_program(command: &str) -> Option<&str> {
    const BUILT_IN: [&str; 20] = [
        ".", "case", "cd", "command", "echo", "eval", "exec", "exit", "export", "false", "for",
        "if", "set", "test", "trap", "true", "ulimit", "umask", "until", "while",
    ];
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let word = command.split_whitespace().next()?;
    (word.chars().all(is_plain) && !BUILT_IN.contains(&word)).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_first_word_is_taken_for_a_program() {
        assert_eq!(
            ["cargo test", " ./check.sh"].map(leading_program),
            [Some("cargo"), Some("./check.sh")]
        );
        assert_eq!(
            ["cd web && npm test", "CI=1 npm test", "! grep x", "$CHECK"].map(leading_program),
            [None; 4]
        );
    }
}
