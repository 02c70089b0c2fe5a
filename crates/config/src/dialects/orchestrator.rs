//! ralph-orchestrator's `ralph.yml`: the keys that have a meaning here, and a warning for each
//! other one.

mod backend;
mod hats;
mod hooks;

use std::time::Duration;

use ralph_model::quantity::{MAX_COUNT, MAX_DURATION, is_beyond};
use ralph_model::settings::RunInput;

pub use self::backend::{first_installed, flat_backend};
use crate::error::Result;
use crate::layer::Layer;
use crate::reader::{Field, Table};
use crate::{RunKind, ralph_yml};

const WITHOUT_EFFECT: [&str; 9] = [
    "adapters",
    "agent_priority",
    "events",
    "features",
    "max_tokens",
    "robot",
    "skills",
    "tasks",
    "tui",
];

/// The keys that only ralph-orchestrator has: those of its version 2, and the flat ones of its
/// version 1.
const OWN_KEYS: [&str; 10] = [
    "cli",
    "event_loop",
    "hats",
    "agent_priority",
    "checkpoint_interval",
    "completion_promise",
    "git_checkpoint",
    "max_cost",
    "max_runtime",
    "prompt_file",
];

pub fn recognises(table: &Table) -> bool {
    OWN_KEYS.into_iter().any(|key| table.has(key))
}

pub fn read(table: &mut Table, layer: &mut Layer) -> Result<()> {
    // The old flat keys win over the nested ones. ralph-any's reader has taken `max_iterations`.
    table.fill(&mut layer.input, "prompt_file", prompt_file)?;
    table.fill(&mut layer.promise, "completion_promise", ralph_yml::promise)?;
    table.fill(&mut layer.limits.run, "max_runtime", runtime)?;
    table.fill(&mut layer.limits.cost_usd, "max_cost", ralph_yml::cost)?;

    if let Some(cli) = table.take("cli") {
        match layer.agent {
            Some(_) => cli.warn_overridden(),
            None => layer.agent = backend::agent(&cli, "backend")?,
        }
    }
    if layer
        .agent
        .as_ref()
        .is_none_or(|agent| !agent.names_a_program())
    {
        layer.agent_priority = backend::priority(table)?;
    }
    let mut loop_table = table.open("event_loop")?;
    let mut core = table.open("core")?;
    event_loop(&mut loop_table, layer)?;
    layer.hats = hats::read(table, &mut loop_table, &mut core, layer.promise.as_deref())?;
    layer.guardrails = core.read("guardrails", Field::texts)?;
    layer.hooks = table.read("hooks", hooks::read)?;
    loop_table.finish_leniently()?;
    core.finish_leniently()?;
    let gates = |field: &Field| ralph_yml::gates::read(field, Table::finish_leniently);
    if let Some(list) = table.take_if("backpressure", |field| {
        field.scalar().is_none() && !field.is_table()
    }) {
        match layer.gates {
            Some(_) => list.warn_overridden(),
            None => layer.gates = Some(gates(&list)?),
        }
    }
    let mut backpressure = table.open("backpressure")?;
    backpressure.fill(&mut layer.gates, "gates", gates)?;
    backpressure.finish_leniently()?;
    table.ignore(&WITHOUT_EFFECT);
    Ok(())
}

fn event_loop(table: &mut Table, layer: &mut Layer) -> Result<()> {
    table.fill(&mut layer.input, "prompt", |field| {
        field.text().map(RunInput::Text)
    })?;
    // An empty `prompt_file` is how a file with a `prompt` says that it has none.
    table.take_if("prompt_file", |field| field.is(&[""]));
    table.fill(&mut layer.input, "prompt_file", prompt_file)?;
    table.fill(&mut layer.promise, "completion_promise", ralph_yml::promise)?;
    table.fill(&mut layer.limits.iterations, "max_iterations", iterations)?;
    table.fill(&mut layer.limits.run, "max_runtime_seconds", runtime)?;
    table.fill(&mut layer.limits.cost_usd, "max_cost_usd", ralph_yml::cost)
}

/// Reads a limit. A number too large ever to be reached means no limit.
fn limit<'a, T>(
    field: &Field<'a>,
    most: f64,
    read: fn(&Field<'a>) -> Result<T>,
) -> Result<Option<T>> {
    if field.scalar().is_some_and(|text| is_beyond(text, most)) {
        Ok(None)
    } else {
        field.or_none(read)
    }
}

pub fn runtime(field: &Field) -> Result<Option<Duration>> {
    limit(field, MAX_DURATION.as_secs_f64(), Field::seconds)
}

pub fn iterations(field: &Field) -> Result<Option<u32>> {
    limit(field, MAX_COUNT.into(), Field::count)
}

/// Takes out what a list of stories has no use for, and warns of it.
pub fn drop_loop_settings(layer: &mut Layer) -> impl Iterator<Item = String> + use<> {
    let hats = layer.hats.take().map(|hats_config| hats_config.unused());
    let hooks = layer.hooks.take().filter(|hooks| !hooks.value.is_empty());
    let warning = "`hooks` has no effect on a list of stories";
    hats.into_iter()
        .chain(hooks.map(|hooks| hooks.place.warning(warning)))
}

fn prompt_file(field: &Field) -> Result<RunInput> {
    Ok(RunInput::Prompt(field.source.root.join(field.text()?)))
}

/// Returns the tool's defaults. It has no stories, and its limits would cut a list of them short,
/// so they apply only to loops.
pub fn defaults(kind: RunKind) -> Layer {
    let mut layer = Layer::default();
    if kind == RunKind::Loop {
        layer.promise = Some("LOOP_COMPLETE".to_owned());
        layer.limits.iterations = Some(Some(100));
    }
    layer
}
