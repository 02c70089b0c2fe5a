//! Reads the key `gates`.

use std::path::{Component, Path};

use ralph_model::quantity::MAX_COUNT;
use ralph_model::settings::{Gate, Judge, ReportSource};
use ralph_model::text;

use crate::error::Result;
use crate::layer::Gates;
use crate::reader::{Field, Table};

/// Reads the list of gates. `finish` deals with the unknown keys of each.
pub fn read<'a>(field: &Field<'a>, finish: fn(Table<'a>) -> Result<()>) -> Result<Gates> {
    // As a command, `true` would call every claim verified.
    if field.boolean().is_ok() || field.is(&["none", "auto", "detect"]) {
        return Err(field.error(
            "must be a list of commands; write `[]` for none, or remove it to detect them",
        ));
    }
    let mut gates = Gates::default();
    for item in field.items() {
        if item.is_table() {
            gate_table(&item, finish, &mut gates)?;
        } else {
            let command = item.text()?;
            gates
                .commands
                .push(Gate::new(text::line(&command, 60), command));
        }
    }
    Ok(gates)
}

fn gate_table<'a>(
    item: &Field<'a>,
    finish: fn(Table<'a>) -> Result<()>,
    gates: &mut Gates,
) -> Result<()> {
    let mut table = item.table()?;
    let name = table.read("name", Field::text)?;
    let command = table.read("command", Field::text)?;
    let criterion = table.read("judge", criterion)?;
    let on_fail = table.read_or_default("on_fail", Field::optional_text)?;
    let timeout = table.read("timeout", Field::duration)?;
    let retries = table.read("retries", |field| field.count_in(0..=MAX_COUNT))?;
    let report = table.read("report", report)?;
    let hidden = table.read("hidden", Field::boolean)?;
    let exclusive = table.read("exclusive", Field::boolean)?;
    finish(table)?;
    let has_command_keys = timeout.is_some()
        || retries.is_some()
        || report.is_some()
        || hidden.or(exclusive).is_some();
    let hidden = hidden.unwrap_or(false);
    let name_or = |check: &String| text::line(name.as_ref().unwrap_or(check), 60);
    match (command, criterion) {
        (Some(_), None) if hidden && name.is_none() => {
            return Err(item.error(
                "has a hidden gate with no `name`; add one, which is all that agents are told",
            ));
        }
        (Some(command), None) => gates.commands.push(Gate {
            name: name_or(&command),
            command,
            on_fail,
            timeout: timeout.unwrap_or(Gate::DEFAULT_TIMEOUT),
            retries: retries.unwrap_or(0),
            report: report.unwrap_or_default(),
            hidden,
            exclusive: exclusive.unwrap_or(false),
        }),
        (None, Some(_)) if has_command_keys => {
            return Err(item.error(
                "has a `judge` with `timeout`, `retries`, `report`, `hidden` or `exclusive`, which are for commands; remove them",
            ));
        }
        (None, Some(criterion)) => gates.judges.push(Judge {
            name: name_or(&criterion),
            criterion,
            on_fail,
        }),
        (Some(_), Some(_)) => {
            return Err(
                item.error("has a gate with both `command` and `judge`; make two gates of it")
            );
        }
        (None, None) => return Err(item.error("has a gate with no `command`; add one")),
    }
    Ok(())
}

fn report(field: &Field) -> Result<ReportSource> {
    const LONGEST: usize = 1_000;
    match field.boolean() {
        Ok(true) => {
            return Err(
                field.error("must name the files with the results, such as `build/junit/*.xml`")
            );
        }
        Ok(false) => return Ok(ReportSource::None),
        Err(_) if field.is(&["none"]) => return Ok(ReportSource::None),
        Err(_) => {}
    }
    let text = field.text()?;
    let pattern = text.trim().trim_start_matches("./").trim_end_matches('/');
    let mut parts = Path::new(pattern).components();
    if pattern.is_empty()
        || pattern.starts_with('~')
        || !parts.all(|it| matches!(it, Component::Normal(_)))
    {
        return Err(field.error(
            "must be a path inside the project, from its root; have the gate write it there",
        ));
    }
    if pattern.len() > LONGEST {
        return Err(field.error(format!(
            "is longer than {LONGEST} bytes; use `*` to match several files"
        )));
    }
    match globset::Glob::new(pattern) {
        Ok(_) => Ok(ReportSource::Files(pattern.to_owned())),
        Err(error) => Err(field.error(format!("is no valid pattern: {}", error.kind()))),
    }
}

fn criterion(field: &Field) -> Result<String> {
    match field.boolean() {
        Ok(_) => {
            Err(field.error("must say what is to hold, such as `Every error names its remedy`"))
        }
        Err(_) => field.text(),
    }
}
