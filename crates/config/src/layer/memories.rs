//! What one source says about memories.

use ralph_model::memory::{Inject, MemoryFilter, MemorySettings};

use super::over;

#[derive(Clone, Debug, Default)]
pub struct MemoriesConfig {
    pub enabled: Option<bool>,
    pub inject: Option<Inject>,
    pub budget: Option<u32>,
    pub filter: Option<MemoryFilter>,
}

impl MemoriesConfig {
    pub fn over(self, below: Self) -> Self {
        over! { self, below:
            enabled, inject, budget, filter;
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
