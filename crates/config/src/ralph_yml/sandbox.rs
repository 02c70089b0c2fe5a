//! `sandbox`: whether a run's programs are confined, and what they get beyond the defaults.

use ralph_model::hosts::HostPattern;
use ralph_model::text::shown;

use crate::error::{Placed, Result};
use crate::layer::sandbox::SandboxConfig;
use crate::reader::Field;

/// For each list. Every path costs a mount at the start of each step.
const MAX_ITEMS: usize = 100;

pub fn read(field: &Field) -> Result<SandboxConfig> {
    if !field.is_table() {
        let enabled = field.boolean().map_err(|_| {
            field
                .error("must be `true`, `false`, or a table with `read`, `write`, `env` or `hosts`")
        })?;
        return Ok(SandboxConfig::switch(enabled));
    }
    let mut table = field.table()?;
    let sandbox = SandboxConfig {
        enabled: Some(true),
        read: table.read_or_default("read", |field| list(field, path))?,
        write: table.read_or_default("write", |field| list(field, path))?,
        env: table.read_or_default("env", |field| list(field, variable))?,
        hosts: table.read("hosts", |field| list(field, host))?,
    };
    table.finish().map(|()| sandbox)
}

fn list<T>(field: &Field, item: fn(&Field) -> Result<T>) -> Result<Vec<T>> {
    if field.items().len() > MAX_ITEMS {
        return Err(field.error(format!("has more than {MAX_ITEMS} items; list fewer")));
    }
    field.each(item)
}

fn path(item: &Field) -> Result<Placed<String>> {
    Ok(item.placed(item.text()?))
}

fn variable(item: &Field) -> Result<String> {
    let text = item.text()?;
    let name = text.strip_suffix('*').unwrap_or(&text);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if !name.is_empty() && name.chars().all(is_plain) {
        return Ok(text);
    }
    // What was written may hold the value.
    Err(item.error(
        "must have only names, such as `TEST_DB_PASSWORD` or `\"AWS_*\"`, with no `$` and no value",
    ))
}

fn host(item: &Field) -> Result<HostPattern> {
    let text = item.text()?;
    text.parse()
        .map_err(|why| item.error(format!("is wrong: {} {why}", shown(&text))))
}
