//! The layer that the flags of `ralph run` make.

use std::path::Path;

use ralph_model::quantity;
use ralph_model::settings::RunOptions;

use crate::error::{Error, Location, Result};
use crate::layer::agent::{self, AgentConfig};
use crate::layer::sandbox::SandboxConfig;
use crate::layer::{Layer, LimitsConfig, promise};

pub fn read(options: &RunOptions, root: &Path) -> Result<Layer> {
    let iterations = options.max_iterations.map(|count| match count {
        1..=quantity::MAX_COUNT => Ok(Some(count)),
        _ => Err(format!("must be from 1 to {}", quantity::MAX_COUNT)),
    });
    let run = options
        .timeout
        .map(|timeout| quantity::time_limit(timeout).map(Some));
    let sandbox = match (options.from_forge, options.no_sandbox) {
        (true, true) => {
            return Err(Location::new("--no-sandbox").error(
                "a task from a forge is a stranger's text, so it always runs confined; leave the flag out",
            ));
        }
        (true, false) => SandboxConfig::switch(true),
        (false, true) => SandboxConfig::switch(false),
        (false, false) => SandboxConfig::default(),
    };
    Ok(Layer {
        agent: agent_from_flags(options, root)?,
        promise: flag("--promise", options.promise.as_deref().map(promise))?,
        sandbox,
        limits: LimitsConfig {
            iterations: flag("--max-iterations", iterations)?,
            run: flag("--timeout", run)?,
            ..LimitsConfig::default()
        },
        ..Layer::default()
    })
}

fn flag<T>(name: &str, value: Option<Result<T, String>>) -> Result<Option<T>> {
    value
        .transpose()
        .map_err(|cause| Location::new(name).error(cause))
}

fn agent_from_flags(options: &RunOptions, root: &Path) -> Result<Option<AgentConfig>> {
    let command = flag(
        "--command",
        options
            .command
            .as_deref()
            .map(|line| agent::split_command(line, root)),
    )?;
    let args = flag(
        "--command-args",
        options.command_args.as_deref().map(agent::split),
    )?;
    let config = match (&options.agent, command) {
        (Some(_), Some(_)) => {
            return Err(Error::new(
                "--agent and --command both choose the agent; give one",
            ));
        }
        (Some(name), None) => AgentConfig::named(name, Location::new("--agent")),
        (None, Some(command)) => AgentConfig::acp(command, Location::new("--command")),
        (None, None) if args.is_some() => AgentConfig::at(Location::new("--command-args")),
        (None, None) => return Ok(None),
    };
    Ok(Some(AgentConfig { args, ..config }))
}
