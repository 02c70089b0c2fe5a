//! What one source says about memories.

use ralph_model::memory::{Inject, MemoryFilter, MemorySettings};

#[derive(Clone, Debug, Default)]
pub struct MemoriesConfig {
    pub enabled: Option<bool>,
    pub inject: Option<Inject>,
    pub budget: Option<u32>,
    pub filter: Option<MemoryFilter>,
}

impl MemoriesConfig {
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
