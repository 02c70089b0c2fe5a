//! ralph-any's flat `ralph.yml`, which looks like YAML and is not: a line is split at its first
//! colon.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use ralph_model::settings::RunInput;
use ralph_model::text::shown;

use super::{Dialect, orchestrator};
use crate::error::{Location, Result, normalized};
use crate::layer::Layer;
use crate::layer::agent::AgentConfig;
use crate::reader::{ConfigFile, Field, Table};
use crate::{RunKind, ralph_yml, yaml};

const DEFAULT_COMMAND: &str = "claude-code-acp";

/// ralph-any's keys, normalized. `promise` is also Ralph's, and `max_iterations`
/// ralph-orchestrator's.
const KEYS: [&str; 7] = [
    "command",
    "commandargs",
    "prompt",
    "timeout",
    "workingdir",
    "promise",
    "maxiterations",
];

/// Returns the normalized key and the value of a line that is not indented.
fn entry(line: &str) -> Option<(String, &str)> {
    let (key, value) = line
        .split_once(':')
        .filter(|_| !line.starts_with([' ', '\t', '#', '-']))?;
    Some((normalized(key.trim_matches(['"', '\''])), value.trim()))
}

/// Whether the file is one JSON object, which has no flat lines however it is indented.
fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// Whether the file names an agent in ralph-any's way, or could be no other tool's.
pub fn recognises(text: &str) -> bool {
    if is_json(text) {
        return false;
    }
    let keys: Vec<_> = text.lines().filter_map(entry).map(|(key, _)| key).collect();
    let is_shared = |key: &String| matches!(key.as_str(), "promise" | "maxiterations");
    let all_its_own = keys.iter().all(|key| KEYS.contains(&key.as_str()));
    keys.iter().any(|key| key.starts_with("command"))
        || (all_its_own && (keys.len() > 1 || !keys.iter().all(is_shared)))
}

/// Returns `text` with ralph-any's lines rewritten as YAML of the same meaning, each on the line
/// that it had.
///
/// Free text is taken whole, with its quotes and `#`. What ralph-any could not read, such as a
/// value over several lines, is left to YAML.
pub fn as_yaml(text: &str, dialect: Dialect, source: &ConfigFile) -> String {
    if is_json(text) {
        return text.to_owned();
    }
    let mut lines: Vec<_> = text.split('\n').collect();
    if dialect == Dialect::RalphAny {
        for (index, why) in skipped(&lines) {
            source.warn(index + 1, why);
            lines[index] = "";
        }
    }
    let rewrite = |index: usize, line: &str| {
        let (key, value) = entry(line).filter(|(key, _)| KEYS.contains(&key.as_str()))?;
        let is_free_text = match key.as_str() {
            "prompt" => true,
            "promise" => dialect == Dialect::RalphAny,
            "commandargs" => !value.starts_with('['),
            _ => false,
        };
        let (written, _) = line.split_once(':')?;
        if is_free_text && !yaml::is_null(value) && !is_continued(&lines, index) {
            Some(format!("{written}: {}", serde_json::Value::from(value)))
        } else {
            Some(format!("{written}: {value}"))
        }
    };
    let rewritten = lines
        .iter()
        .enumerate()
        .map(|(i, line)| rewrite(i, line).unwrap_or_else(|| (*line).to_owned()));
    rewritten.collect::<Vec<_>>().join("\n")
}

/// Whether the value on the line at `index` goes on below it.
fn is_continued(lines: &[&str], index: usize) -> bool {
    let next = lines[index + 1..].iter().find(|line| !is_blank(line));
    next.is_some_and(|line| line.starts_with([' ', '\t']))
}

fn is_blank(line: &str) -> bool {
    matches!(line.trim().chars().next(), None | Some('#'))
}

/// Returns the lines that ralph-any passes over and YAML would refuse, each with a warning: one
/// with no colon, and one whose key comes again. Lines that may belong to a value of several lines
/// are left to YAML.
fn skipped(lines: &[&str]) -> Vec<(usize, String)> {
    let mut skipped = Vec::new();
    let mut is_in_value = false;
    let mut seen = HashMap::new();
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !is_blank(line)) {
        if let Some((key, value)) = entry(line) {
            is_in_value = value.is_empty()
                || value.starts_with(['[', '{', '#'])
                || is_continued(lines, index);
            let is_flat = KEYS.contains(&key.as_str()) && !is_in_value;
            if let Some(earlier) = is_flat.then(|| seen.insert(key, index)).flatten() {
                let written = shown(line.split(':').next().unwrap_or_default());
                let number = index + 1;
                let warning = format!("{written} has no effect, since line {number} sets it again");
                skipped.push((earlier, warning));
            }
        } else if !is_in_value && !line.contains(':') && !matches!(line.trim_end(), "---" | "...") {
            let warning = "this line has no effect, since it is not `key: value`";
            skipped.push((index, warning.to_owned()));
        }
    }
    skipped
}

pub fn read(table: &mut Table, layer: &mut Layer) -> Result<()> {
    let command = table.take("command");
    let args = table.take("command_args");
    if layer.agent.is_some() {
        command.iter().chain(&args).for_each(Field::warn_overridden);
    } else if let Some(first) = command.as_ref().or(args.as_ref()) {
        let words = command
            .as_ref()
            .map_or_else(|| Ok(vec![DEFAULT_COMMAND.to_owned()]), ralph_yml::command)?;
        let args = args.as_ref().map(ralph_yml::args).transpose()?;
        layer.agent = Some(AgentConfig {
            args,
            ..AgentConfig::acp(words, first.place())
        });
    }
    table.fill(
        &mut layer.limits.iterations,
        "max_iterations",
        orchestrator::iterations,
    )?;
    table.fill(&mut layer.limits.run, "timeout", orchestrator::runtime)?;
    table.fill(&mut layer.input, "prompt", input)?;
    table.fill(&mut layer.working_dir, "working_dir", |field| {
        Ok(field.source.root.join(field.text()?).components().collect())
    })
}

/// Returns the task itself, or the name of a `.md` or `.txt` file that holds it.
fn input(field: &Field) -> Result<RunInput> {
    let text = field.text()?;
    let path = field.source.root.join(&text);
    let extension = Path::new(&text)
        .extension()
        .map(std::ffi::OsStr::to_ascii_lowercase);
    let is_file = extension.is_some_and(|extension| extension == "md" || extension == "txt")
        && (path.is_file() || !text.contains(char::is_whitespace));
    Ok(if is_file {
        RunInput::Prompt(path)
    } else {
        RunInput::Text(text)
    })
}

/// Keeps the file's `command_args` in force under `--command`, since ralph-any has the two as
/// separate keys.
pub fn keep_command_args(flags: &mut Layer, file: &Layer) {
    if let (Some(flag), Some(file)) = (&mut flags.agent, &file.agent)
        && flag.args.is_none()
        && flag.protocol == file.protocol
    {
        flag.args.clone_from(&file.args);
    }
}

/// Returns the tool's defaults. It has no stories, and its limits would cut a list of them short,
/// so they apply only to loops.
pub fn defaults(kind: RunKind) -> Layer {
    let agent = AgentConfig::acp(vec![DEFAULT_COMMAND.to_owned()], Location::default());
    let mut layer = Layer {
        agent: Some(agent),
        ..Layer::default()
    };
    if kind == RunKind::Loop {
        layer.promise = Some("任務完成！🥇".to_owned());
        layer.limits.iterations = Some(Some(10));
        layer.limits.run = Some(Some(Duration::from_mins(30)));
    }
    layer
}
