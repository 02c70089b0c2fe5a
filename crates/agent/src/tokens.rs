//! The tokens and costs that agents report.

/// Counts that do not overlap, since each has a price of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    /// `None` if the agent does not say.
    pub cache_read: Option<u64>,
    pub cache_write: u64,
    /// With reasoning.
    pub output: u64,
}

impl Tokens {
    /// Takes the counts of an API whose count of `input` includes what was cached.
    pub fn within(input: u64, cache_read: Option<u64>, cache_write: u64, output: u64) -> Self {
        let cache_read = cache_read.map(|read| read.min(input));
        let unread = input - cache_read.unwrap_or(0);
        let cache_write = cache_write.min(unread);
        Self {
            input: unread - cache_write,
            cache_read,
            cache_write,
            output,
        }
    }

    /// Returns all input, cached or not.
    pub fn all_input(self) -> u64 {
        let cached = self
            .cache_write
            .saturating_add(self.cache_read.unwrap_or(0));
        self.input.saturating_add(cached)
    }

    pub fn is_empty(self) -> bool {
        self.all_input() == 0 && self.output == 0
    }

    pub fn plus(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }

    pub fn beyond(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }

    pub fn max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    fn zip(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            cache_read: match (self.cache_read, other.cache_read) {
                (None, None) => None,
                (ours, theirs) => Some(combine(ours.unwrap_or(0), theirs.unwrap_or(0))),
            },
            cache_write: combine(self.cache_write, other.cache_write),
            output: combine(self.output, other.output),
        }
    }
}

/// Tokens, and the price that the agent put on them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spend {
    pub tokens: Tokens,
    /// 0 if it gave none. Agents also say 0 for a model whose price they do not know.
    pub cost_usd: f64,
}

impl From<Tokens> for Spend {
    fn from(tokens: Tokens) -> Self {
        Self {
            tokens,
            cost_usd: 0.0,
        }
    }
}

/// One request to a model, by the agent or by a subagent.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelCall {
    /// A call may be reported again, with higher counts. One with an empty id is always new.
    pub id: String,
    /// Empty if it is not known.
    pub model: String,
    pub spend: Spend,
}

impl ModelCall {
    pub fn new(id: &str, model: &str, spend: impl Into<Spend>) -> Self {
        Self {
            id: id.to_owned(),
            model: model.to_owned(),
            spend: spend.into(),
        }
    }
}
