//! `queue`: the limits over all projects, which only the user's own file sets.

use ralph_model::settings::{DailyLimits, QueueLimits};

use crate::error::Result;
use crate::reader::{Field, Table};

pub fn read(table: &mut Table) -> Result<QueueLimits> {
    let runs = table.read("runs", |field| field.count_in(1..=QueueLimits::MAX_RUNS))?;
    Ok(QueueLimits {
        runs: runs.map_or(QueueLimits::default().runs, |runs| runs as usize),
        daily: table.section("daily", daily)?,
    })
}

fn daily(table: &mut Table) -> Result<DailyLimits> {
    Ok(DailyLimits {
        cost_usd: table.read_or_default("cost_usd", |field| field.or_none(Field::dollars))?,
        tokens: table.read_or_default("tokens", |field| field.or_none(Field::tokens))?,
    })
}

pub fn refuse_in_project(table: &mut Table) -> Result<()> {
    table.read_or_default("queue", |field| {
        Err(field.error(
            "holds for all your projects, so no project can set it; move it to ~/.config/ralph/config.yml",
        ))
    })
}
