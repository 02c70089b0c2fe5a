//! Reads the key `hats`.

use std::path::{Component, PathBuf};

use ralph_model::hats::{self, Hat};
use ralph_model::text::shown;

use super::backend;
use crate::error::{Placed, Result};
use crate::layer::agent::AgentConfig;
use crate::layer::hats::HatsConfig;
use crate::ralph_yml;
use crate::reader::{Field, Table};

const SCRATCHPAD: &str = ".ralph/agent/scratchpad.md";
const MAX_HATS: usize = 64;
const MAX_ID: usize = 64;

/// Reads `hats`, and the keys of `event_loop` and `core` that only they have a use for.
pub fn read(
    root: &mut Table,
    event_loop: &mut Table,
    core: &mut Table,
    promise: Option<&str>,
) -> Result<Option<HatsConfig>> {
    let Some(key) = root.take("hats").filter(|key| !key.items().is_empty()) else {
        return Ok(None);
    };
    if let Some(name) = key.scalar() {
        return Err(key.error(format!(
            "cannot name a collection, such as {}; list the hats here, or write a set with \
             `ralph init --preset`",
            shown(name)
        )));
    }
    let entries = key.table()?.take_all();
    if entries.is_empty() {
        return Ok(None);
    } else if entries.len() > MAX_HATS {
        return Err(key.error(format!(
            "has {} hats; keep at most {MAX_HATS}",
            entries.len()
        )));
    }
    if let Some(scope) = event_loop.take("enforce_hat_scope")
        && !scope.boolean()?
    {
        scope.warn("has no effect here: a hat can never emit what it does not publish");
    }
    let placed_topic = |field: &Field| Ok(field.placed(topic(field)?));
    let shared = core
        .read("scratchpad", scratchpad)?
        .unwrap_or_else(|| Some(SCRATCHPAD.into()));
    let hats = entries
        .iter()
        .map(|(id, field)| hat(id, field, shared.as_ref(), promise));
    Ok(Some(HatsConfig {
        hats: hats.collect::<Result<_, _>>()?,
        starting_event: event_loop.read("starting_event", placed_topic)?,
        required_events: event_loop
            .read_or_default("required_events", |field| field.each(placed_topic))?,
        specs_dir: core.read("specs_dir", Field::text)?.map(PathBuf::from),
        scratchpad: shared,
        place: key.place(),
    }))
}

fn hat(
    id: &str,
    field: &Field,
    shared_scratchpad: Option<&PathBuf>,
    promise: Option<&str>,
) -> Result<(Placed<Hat>, Option<AgentConfig>)> {
    if id.is_empty()
        || id.len() > MAX_ID
        || !id.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
    {
        return Err(field.error(
            "is no id for a hat; use letters, digits, `_` and `-`, and put the rest in `name`",
        ));
    }
    // A promise is any phrase, so it alone need not look like a topic.
    let pattern = |field: &Field| match field.text()? {
        text if Some(text.as_str()) == promise => Ok(text),
        _ => checked(field, hats::check_pattern),
    };
    let patterns = |field: &Field| field.each(pattern);
    let mut table = field.table()?;
    let mut instructions =
        Vec::from_iter(table.read_or_default("instructions", Field::optional_text)?);
    for extra in table
        .take("extra_instructions")
        .iter()
        .flat_map(Field::items)
    {
        instructions.extend(extra.optional_text()?);
    }
    let mut hat = Hat {
        id: id.to_owned(),
        name: table.read_or_default("name", Field::optional_text)?,
        description: table.read_or_default("description", Field::optional_text)?,
        triggers: table.read_or_default("triggers", patterns)?,
        publishes: table.read_or_default("publishes", patterns)?,
        instructions: instructions.join("\n\n"),
        default_publishes: table.read("default_publishes", topic)?,
        max_activations: table.read("max_activations", Field::count)?,
        skips_gates: table.read("gates", Field::boolean)? == Some(false),
        timeout: table.read("timeout", Field::seconds)?,
        scratchpad: table
            .read("scratchpad", scratchpad)?
            .unwrap_or_else(|| shared_scratchpad.cloned()),
        agent: None,
    };
    let unlisted = hat
        .default_publishes
        .clone()
        .filter(|topic| !hat.publishes(topic));
    hat.publishes.extend(unlisted);

    let mut agent = table.read("agent", ralph_yml::agent)?;
    table.fill(&mut agent, "backend", backend::hat_backend)?;
    let mut args = table.read("backend_args", ralph_yml::args)?;
    table.fill(&mut args, "args", ralph_yml::args)?;
    if let Some(args) = args {
        let agent = agent.get_or_insert_with(|| AgentConfig::at(field.place()));
        agent.args.get_or_insert_default().extend(args);
    }
    table
        .finish_leniently()
        .map(|()| (field.placed(hat), agent))
}

fn topic(field: &Field) -> Result<String> {
    checked(field, hats::check_topic)
}

fn checked(field: &Field, check: fn(&str) -> Result<(), &'static str>) -> Result<String> {
    let text = field.text()?;
    check(&text).map_err(|cause| field.error(format!("cannot have {}: {cause}", shown(&text))))?;
    Ok(text)
}

/// Reads a path, `false`, or a table of `enabled` and `path`.
fn scratchpad(field: &Field) -> Result<Option<PathBuf>> {
    let mut enabled = field.boolean().ok();
    let mut path = enabled.is_none().then(|| field.clone());
    if field.is_table() {
        let mut table = field.table()?;
        enabled = table.read("enabled", Field::boolean)?;
        path = table.take("path");
        table.finish_leniently()?;
    }
    let path = path
        .as_ref()
        .map_or_else(|| Ok(SCRATCHPAD.into()), file_in_project)?;
    Ok((enabled != Some(false)).then_some(path))
}

fn file_in_project(field: &Field) -> Result<PathBuf> {
    let text = field.text()?;
    let path: PathBuf = PathBuf::from(&text)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    let is_inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(name) if name != ".git"));
    if !is_inside || text.contains(char::is_control) || field.source.root.join(&path).is_dir() {
        return Err(field.error(format!(
            "must be a file inside the project, such as `{SCRATCHPAD}`"
        )));
    }
    Ok(path)
}
