//! `memories`, which is the same key in ralph-orchestrator's files and in Ralph's own.

use ralph_model::memory::{Inject, MemoryFilter, MemoryKind, MemorySettings};
use ralph_model::quantity::MAX_COUNT;

use crate::error::Result;
use crate::layer::memories::MemoriesConfig;
use crate::reader::{Field, Table};

const INJECT: [(&str, Inject); 3] = [
    ("auto", Inject::Auto),
    ("manual", Inject::Manual),
    ("none", Inject::None),
];

pub fn read(field: &Field) -> Result<MemoriesConfig> {
    if !field.is_table() {
        return Ok(MemoriesConfig {
            enabled: Some(field.boolean()?),
            ..MemoriesConfig::default()
        });
    }
    let mut table = field.table()?;
    let memories = MemoriesConfig {
        enabled: table.read("enabled", Field::boolean)?,
        inject: table.read("inject", |field| field.choice(&INJECT))?,
        budget: table.read("budget", budget)?,
        filter: table.read("filter", |field| filter(field.table()?))?,
    };
    table.finish_leniently().map(|()| memories)
}

/// Reads the token budget. To ralph-orchestrator 0 means no cap, but here every prompt has one.
fn budget(field: &Field) -> Result<u32> {
    let most = MemorySettings::MAX_BUDGET;
    match field.count_in(0..=MAX_COUNT)? {
        0 => Ok(most),
        tokens if tokens > most => {
            field.warn(format!(
                "is held to {most} tokens, so that prompts stay small"
            ));
            Ok(most)
        }
        tokens => Ok(tokens),
    }
}

fn filter(mut table: Table) -> Result<MemoryFilter> {
    let kinds = MemoryKind::ALL.map(|kind| (kind.name(), kind));
    let filter = MemoryFilter {
        kinds: table.read_or_default("types", |field| field.each(|item| item.choice(&kinds)))?,
        tags: table.read_or_default("tags", Field::texts)?,
        recent_days: table
            .read("recent", |field| field.count_in(0..=MAX_COUNT))?
            .filter(|days| *days > 0),
    };
    table.finish_leniently().map(|()| filter)
}
