//! `memories`, which is the same key in ralph-orchestrator's files and in Ralph's own.

use ralph_model::memory::{Inject, MemoryFilter, MemoryKind, MemorySettings};
use ralph_model::quantity::MAX_COUNT;

use super::error::Error;
use super::field::Field;
use super::table::Table;

const INJECT: [(&str, Inject); 3] = [
    ("auto", Inject::Auto),
    ("manual", Inject::Manual),
    ("none", Inject::None),
];

#[derive(Clone, Debug, Default)]
pub(super) struct Memories {
    enabled: Option<bool>,
    inject: Option<Inject>,
    budget: Option<u32>,
    filter: Option<MemoryFilter>,
}

impl Memories {
    pub fn read(field: &Field) -> Result<Self, Error> {
        if !field.is_table() {
            return Ok(Self {
                enabled: Some(field.boolean()?),
                ..Self::default()
            });
        }
        let mut table = field.table()?;
        let memories = Self {
            enabled: table.read("enabled", Field::boolean)?,
            inject: table.read("inject", |field| field.choice(&INJECT))?,
            budget: table.read("budget", budget)?,
            filter: table.read("filter", |field| filter(field.table()?))?,
        };
        table.finish_leniently().map(|()| memories)
    }

    pub fn over(self, below: Self) -> Self {
        Self {
            enabled: self.enabled.or(below.enabled),
            inject: self.inject.or(below.inject),
            budget: self.budget.or(below.budget),
            filter: self.filter.or(below.filter),
        }
    }

    pub fn settings(self) -> MemorySettings {
        let defaults = MemorySettings::default();
        MemorySettings {
            enabled: self.enabled.unwrap_or(defaults.enabled),
            inject: self.inject.unwrap_or(defaults.inject),
            budget: self.budget.unwrap_or(defaults.budget),
            filter: self.filter.unwrap_or_default(),
        }
    }
}

/// To ralph-orchestrator 0 is no cap, but here every prompt has one.
fn budget(field: &Field) -> Result<u32, Error> {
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

fn filter(mut table: Table) -> Result<MemoryFilter, Error> {
    let kinds = MemoryKind::ALL.map(|kind| (kind.name(), kind));
    let filter = MemoryFilter {
        kinds: table
            .read("types", |field| {
                field
                    .items()
                    .iter()
                    .map(|item| item.choice(&kinds))
                    .collect()
            })?
            .unwrap_or_default(),
        tags: table
            .read("tags", |field| {
                field.items().iter().map(Field::text).collect()
            })?
            .unwrap_or_default(),
        recent_days: table
            .read("recent", |field| field.count_in(0..=MAX_COUNT))?
            .filter(|days| *days > 0),
    };
    table.finish_leniently().map(|()| filter)
}
