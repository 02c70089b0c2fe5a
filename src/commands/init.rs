//! `ralph init`

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ralph_config::detect::{Detected, ci};
use ralph_config::{PRESETS, Preset, Starter};

use super::gate_check::{self, GateChecker, GateFlags, GateOutcome};
use crate::client::Client;
use crate::{output, render};

const EXAMPLE_PLAN: &str = include_str!("init/example-prd.json");

/// Find and try the gates, and write a ralph.yml and an example prd.json. Nothing is overwritten
#[derive(clap::Args)]
pub struct InitCommand {
    /// Write a set of hats and an outline of PROMPT.md instead
    #[arg(long, value_name = "NAME", value_parser = preset())]
    preset: Option<Preset>,
    #[command(flatten)]
    gates: GateFlags,
}

fn preset() -> impl TypedValueParser<Value = Preset> {
    let names = PRESETS.map(|preset| PossibleValue::new(preset.name).help(preset.about));
    let find = |name: String| PRESETS.into_iter().find(|preset| preset.name == name);
    PossibleValuesParser::new(names)
        .try_map(move |name| find(name).ok_or("there is no such preset"))
}

impl InitCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let root = client.project().await?;
        let project = root.clone();
        let inspect = move |Client { env, .. }| {
            let files = ralph_config::FILES.map(|name| project.join(name));
            let configured = files.into_iter().find(|file| file.exists());
            let detected = Detected::in_project(&project);
            let starter = Starter::new(&detected, &project, &env);
            Ok((configured, detected, starter))
        };
        let (configured, detected, mut starter) = client.blocking(inspect).await?;
        let writes_gates = configured.is_none() || self.preset.is_some();
        let mut warnings = Vec::new();
        if writes_gates {
            warnings = try_gates(client, &root, &self.gates, detected, &mut starter).await?;
        }
        let write = move |_| {
            if let Some(preset) = self.preset {
                write_preset(&preset, configured, &root, &starter)?;
            } else {
                let config = root.join(ralph_config::FILES[0]);
                write_unless_exists(configured, &config, &starter.text())?;
                let planned = ralph_tasks::discover(&root).map(|file| root.join(file));
                write_unless_exists(planned, &root.join("prd.json"), EXAMPLE_PLAN)?;
            }
            if writes_gates {
                warnings.extend(gate_check::gaps(&ci::coverage(&root, starter.gates())));
            }
            Ok(warnings)
        };
        client
            .blocking(write)
            .await?
            .iter()
            .for_each(output::warning);
        if let Some(named) = client.options().config {
            let named = render::path(&named);
            output::warning(format!(
                "RALPH_CONFIG is set, so `ralph run` reads {named}; unset it to use these"
            ));
        }
        output::say("\nEdit them, check with `ralph doctor`, and start with `ralph run`.");
        Ok(())
    }
}

/// Runs the gates that were found, and leaves out the linters that no run could get past. Returns warnings.
async fn try_gates(
    client: &Client,
    root: &Path,
    flags: &GateFlags,
    detected: Detected,
    starter: &mut Starter,
) -> Result<Vec<String>> {
    let gates = starter.gates().to_vec();
    if gates.is_empty() {
        let warning = "no gates were found, so runs are unverified until you add `gates:`";
        return Ok(vec![warning.to_owned()]);
    }
    let checker = match client.settings().await {
        Ok(resolved) => GateChecker::new(client, root, &resolved.settings, flags).await?,
        Err(error) => Err(crate::exit::explain(&error)),
    };
    let runner = match checker {
        Ok(runner) => runner,
        Err(why) => {
            output::say(format!("The gates were not run, since {why}"));
            return Ok(Vec::new());
        }
    };
    let mut warnings = Vec::new();
    // Without its dependencies every gate would be red, which would say nothing about the project.
    if let Some(install) = detected.missing_dependencies() {
        let command = render::prose(install);
        output::say(format!("Installing the dependencies: {command}"));
        if !matches!(
            runner.install(install).await?,
            GateOutcome::Passed(..) | GateOutcome::Unfinished(_)
        ) {
            let warning = "the dependencies could not be installed; check `setup` before a run";
            warnings.push(warning.to_owned());
        }
    }
    let (outcomes, written) = runner.run_all(&gates).await?;
    for (gate, outcome) in gates.iter().zip(outcomes) {
        let name = render::name(&gate.name);
        if let GateOutcome::Refused(how) = &outcome {
            warnings.push(format!("gate {name} {how}"));
        }
        if !outcome.is_red() {
            continue;
        }
        let remedy = if detected.is_linter(gate) {
            starter.leave_out(gate);
            "It is written as a comment; switch it on once it passes"
        } else {
            "No work is accepted until it passes, so fix it, or change the gate"
        };
        warnings.push(format!("gate {name} {}. {remedy}", outcome.describe()));
    }
    warnings.extend(written);
    Ok(warnings)
}

/// Beside a configuration that is there already, a preset gets a file of its own.
fn write_preset(
    preset: &Preset,
    configured: Option<PathBuf>,
    root: &Path,
    starter: &Starter,
) -> Result<()> {
    let name = match configured {
        Some(_) => format!("ralph.{}.yml", preset.name),
        None => ralph_config::FILES[0].to_owned(),
    };
    for (file, text) in [
        (root.join(&name), &*preset.config(starter)),
        (root.join("PROMPT.md"), preset.prompt),
    ] {
        write_unless_exists(file.exists().then(|| file.clone()), &file, text)?;
    }
    if let Some(kept) = configured {
        output::say(format!(
            "Kept {}, so add `--config {name}` to `ralph run`",
            render::path(&kept)
        ));
    }
    Ok(())
}

/// Writes `text` to `path`, unless a file for the same purpose exists.
fn write_unless_exists(existing: Option<PathBuf>, path: &Path, text: &str) -> Result<()> {
    if let Some(existing) = existing {
        output::say(format!(
            "Kept {}, which is there already",
            render::path(existing)
        ));
        return Ok(());
    }
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    output::say(format!("Wrote {}", render::path(path)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_is_a_plan_without_warnings() {
        let file =
            ralph_tasks::TaskFile::parse(Path::new("prd.json"), EXAMPLE_PLAN.into()).unwrap();
        assert_eq!(
            (file.plan().stories.len(), file.warnings()),
            (2, [].as_slice())
        );
    }
}
