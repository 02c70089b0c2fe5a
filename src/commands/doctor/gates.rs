//! The part of `ralph doctor` that checks the gates.

use std::path::Path;

use anyhow::Result;
use ralph_config::detect::{Detected, ci};
use ralph_model::settings::Gate;
use ralph_model::{Settings, text};

use super::Findings;
use crate::client::Client;
use crate::commands::gate_check::{self, GateFlags, GateOutcome, GateRunner};
use crate::{output, render};

pub async fn check(
    findings: &mut Findings,
    client: &Client,
    root: &Path,
    settings: &Settings,
    flags: &GateFlags,
) -> Result<()> {
    let project = root.to_owned();
    let gates = settings.gates.clone();
    let inspect = move |_| {
        let coverage = ci::coverage(&project, &gates);
        Ok((Detected::in_project(&project), coverage))
    };
    let (detected, coverage) = client.blocking(inspect).await?;
    if settings.gates.is_empty() {
        let finding = "none, so runs are unverified; add `gates:` to ralph.yml";
        findings.warn("gates", finding);
    } else {
        match GateRunner::new(client, root, flags).await? {
            Ok(runner) => {
                let (outcomes, written) = runner.run_all(client, &settings.gates).await?;
                output::say("");
                report_outcomes(findings, settings, &outcomes, &detected);
                findings.warn_of_each("gates", written);
            }
            Err(why) => {
                findings.ok("gates", &format!("not run, since {why}"));
                for gate in &settings.gates {
                    look_for_program(findings, client, root, settings, gate);
                }
            }
        }
    }
    for judge in &settings.judges {
        findings.ok("judge", &format!("{}: {}", judge.name, judge.criterion));
    }
    if let Some(setup) = &settings.setup {
        findings.ok("setup", setup);
    }
    if coverage.checks > 0 && coverage.uncovered.is_empty() {
        let checks = text::count(coverage.checks, "check", "checks");
        findings.ok("ci", &format!("the gates cover its {checks}"));
    }
    findings.warn_of_each("ci", gate_check::gaps(&coverage));
    Ok(())
}

fn report_outcomes(
    findings: &mut Findings,
    settings: &Settings,
    outcomes: &[GateOutcome],
    detected: &Detected,
) {
    for (gate, outcome) in settings.gates.iter().zip(outcomes) {
        let about = render::launch::gate(gate, settings.gates_detected);
        let finding = format!("{about} {}", outcome.describe());
        let is_optional = settings.gates_detected && detected.is_inferred_linter(gate);
        match outcome {
            GateOutcome::Passed(_) => findings.ok("gate", &finding),
            _ if outcome.is_red() && is_optional => {
                findings.warn("gate", &format!("{finding}; a run goes without it"));
            }
            GateOutcome::Unfinished(_) => findings.warn("gate", &finding),
            GateOutcome::NotInstalled => findings.problem("gate", &finding),
            GateOutcome::Failed(_) => {
                findings.warn("gate", &finding);
                findings.red_gates += 1;
            }
        }
    }
    if outcomes.iter().any(GateOutcome::is_red)
        && let Some(install) = detected.missing_dependencies()
    {
        let finding = format!("the dependencies are not installed; run `{install}`");
        findings.warn("gates", &finding);
    }
}

fn look_for_program(
    findings: &mut Findings,
    client: &Client,
    root: &Path,
    settings: &Settings,
    gate: &Gate,
) {
    let about = render::launch::gate(gate, settings.gates_detected);
    let is_missing =
        |program: &&str| ralph_process::find_program(program, &client.env, root).is_none();
    match leading_program(&gate.command).filter(is_missing) {
        Some(program) => findings.problem(
            "gate",
            &format!("{about}; `{program}` is not installed or not executable"),
        ),
        None => findings.ok("gate", &about),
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
