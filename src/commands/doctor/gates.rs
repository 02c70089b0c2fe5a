//! The doctor's findings about the gates.

use std::path::Path;

use anyhow::Result;
use ralph_config::detect::{Detected, ci};
use ralph_model::settings::Gate;
use ralph_model::{Settings, text};

use super::Report;
use crate::client::Client;
use crate::commands::gate_check::{self, GateFlags, GateRunner, Outcome};
use crate::{output, render};

pub async fn check(
    report: &mut Report,
    client: &Client,
    root: &Path,
    settings: &Settings,
    flags: &GateFlags,
) -> Result<()> {
    let project = root.to_owned();
    let gates = settings.gates.clone();
    let (detected, coverage) = client
        .blocking(move |_| {
            Ok((
                Detected::in_project(&project),
                ci::coverage(&project, &gates),
            ))
        })
        .await?;
    if settings.gates.is_empty() {
        report.warn(
            "gates",
            "none, so runs are unverified; add `gates:` to ralph.yml",
        );
    } else {
        match GateRunner::new(client, root, flags).await? {
            Ok(runner) => {
                let (outcomes, written) = runner.run_all(client, &settings.gates).await?;
                output::say("");
                report_outcomes(report, settings, &outcomes, &detected);
                written
                    .iter()
                    .for_each(|warning| report.warn("gates", warning));
            }
            Err(why) => {
                report.ok("gates", &format!("not run, since {why}"));
                settings
                    .gates
                    .iter()
                    .for_each(|gate| look_for_program(report, client, root, settings, gate));
            }
        }
    }
    for judge in &settings.judges {
        report.ok("judge", &format!("{}: {}", judge.name, judge.criterion));
    }
    if let Some(setup) = &settings.setup {
        report.ok("setup", setup);
    }
    if coverage.checks > 0 && coverage.uncovered.is_empty() {
        report.ok(
            "ci",
            &format!(
                "the gates cover its {}",
                text::count(coverage.checks, "check", "checks")
            ),
        );
    }
    gate_check::gaps(&coverage)
        .iter()
        .for_each(|gap| report.warn("ci", gap));
    Ok(())
}

fn report_outcomes(
    report: &mut Report,
    settings: &Settings,
    outcomes: &[Outcome],
    detected: &Detected,
) {
    for (gate, outcome) in settings.gates.iter().zip(outcomes) {
        let finding = format!(
            "{} {}",
            render::launch::gate(gate, settings.gates_detected),
            outcome.describe()
        );
        match outcome {
            Outcome::Passed(_) => report.ok("gate", &finding),
            _ if outcome.is_red()
                && settings.gates_detected
                && detected.is_inferred_linter(gate) =>
            {
                report.warn("gate", &format!("{finding}; a run goes without it"));
            }
            Outcome::Unfinished(_) => report.warn("gate", &finding),
            Outcome::NotInstalled => report.problem("gate", &finding),
            Outcome::Failed(_) => {
                report.warn("gate", &finding);
                report.red_gates += 1;
            }
        }
    }
    if let Some(install) = detected
        .missing_dependencies()
        .filter(|_| outcomes.iter().any(Outcome::is_red))
    {
        report.warn(
            "gates",
            &format!("the dependencies are not installed; run `{install}`"),
        );
    }
}

fn look_for_program(
    report: &mut Report,
    client: &Client,
    root: &Path,
    settings: &Settings,
    gate: &Gate,
) {
    let about = render::launch::gate(gate, settings.gates_detected);
    let is_missing =
        |program: &&str| ralph_process::find_program(program, &client.env, root).is_none();
    match leading_program(&gate.command).filter(is_missing) {
        Some(program) => report.problem(
            "gate",
            &format!("{about}; `{program}` is not installed or not executable"),
        ),
        None => report.ok("gate", &about),
    }
}

/// The program that a shell command starts with, if that can be told without a shell.
fn leading_program(command: &str) -> Option<&str> {
    const OF_THE_SHELL: [&str; 20] = [
        ".", "case", "cd", "command", "echo", "eval", "exec", "exit", "export", "false", "for",
        "if", "set", "test", "trap", "true", "ulimit", "umask", "until", "while",
    ];
    let is_plain = |word: &&str| {
        word.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    command
        .split_whitespace()
        .next()
        .filter(is_plain)
        .filter(|word| !OF_THE_SHELL.contains(word))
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
