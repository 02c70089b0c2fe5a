//! What a turn has used and cost so far.
//!
//! An agent reports its spending in two ways: call by call as it works, and as a total, mostly at the end.
//! Either may miss what the other has, such as a subagent's calls, so the meter takes the greater count. Tokens
//! that the agent has put no price on get an estimate, and so do the tokens of a turn that ends before the agent
//! has reported any.

mod prices;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use ralph_model::billing::Price;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::Usage;

use crate::event::Fingerprint;
use crate::tokens::{ModelCall, Spend, Tokens};

/// A call that is reported again after this many others is counted twice.
const REMEMBERED_CALLS: usize = 20_000;

/// What a model call is assumed to use when only the tool call that came of it is seen. Its context begins with a
/// system prompt and Ralph's, grows by each reply and tool result, and is cached.
const ASSUMED_FIRST_INPUT: u64 = 20_000;
const ASSUMED_LATER_INPUT: u64 = 3_000;
const ASSUMED_OUTPUT: u64 = 1_000;
const ASSUMED_LONGEST_CONTEXT: u64 = 250_000;

#[derive(Default)]
pub struct UsageMeter {
    /// The agent's `price`, which then holds for every model.
    configured: Option<Price>,
    /// The highest known price among the turn's models. It is used where no model is named.
    highest: Option<Price>,
    seen: HashMap<Fingerprint, Counted>,
    /// The sum of the calls, with what the agent said they cost. The estimate is for the rest of them.
    calls: Spend,
    estimate: f64,
    total: Option<Spend>,
    /// Stands in for the calls and the total if the turn ends with neither.
    assumed: Tokens,
}

#[derive(Clone, Copy)]
struct Counted {
    tokens: Tokens,
    price: Price,
}

impl UsageMeter {
    pub fn new(agent: &AgentSpec) -> Self {
        Self {
            configured: agent.price,
            highest: agent.model.as_deref().and_then(prices::of),
            ..Self::default()
        }
    }

    pub fn count(&mut self, call: &ModelCall) {
        if self.seen.len() >= REMEMBERED_CALLS {
            self.seen.clear();
        }
        let id = Some(Fingerprint::of(&call.id)).filter(|_| !call.id.is_empty());
        let earlier = id.and_then(|id| self.seen.get(&id).copied());
        let mut counted = earlier.unwrap_or_else(|| Counted {
            tokens: Tokens::default(),
            price: self.price_of(&call.model),
        });
        let more = call.spend.tokens.beyond(counted.tokens);
        self.calls.tokens = self.calls.tokens.plus(more);
        if earlier.is_none() && call.spend.cost_usd > 0.0 {
            self.calls.cost_usd += call.spend.cost_usd;
        } else {
            self.estimate += prices::cost(more, counted.price);
        }
        counted.tokens = counted.tokens.plus(more);
        self.seen.extend(id.map(|id| (id, counted)));
    }

    pub fn saw_tool_call(&mut self) {
        let context = self.assumed.input.min(ASSUMED_LONGEST_CONTEXT);
        let input = if context == 0 {
            ASSUMED_FIRST_INPUT
        } else {
            ASSUMED_LATER_INPUT
        };
        let call = Tokens {
            input,
            cache_read: Some(context),
            cache_write: 0,
            output: ASSUMED_OUTPUT,
        };
        self.assumed = self.assumed.plus(call);
    }

    /// Takes the agent's own total for the turn so far. A price with no count is for the calls until now.
    pub fn set_total(&mut self, total: Spend) {
        let tokens = if total.tokens.is_empty() {
            self.calls.tokens
        } else {
            total.tokens
        };
        let earlier = self.total.unwrap_or_default();
        self.total = Some(Spend {
            tokens: tokens.max(earlier.tokens),
            cost_usd: total.cost_usd.max(earlier.cost_usd),
        });
    }

    /// Returns the usage so far. It assumes nothing, since a count may only be late and a budget acts on this at once.
    pub fn usage(&self) -> Usage {
        self.usage_with(self.total.unwrap_or_default())
    }

    /// Returns the usage of a turn that has ended.
    pub fn final_usage(&self) -> Usage {
        if self.total.is_none() && self.calls.tokens.is_empty() && !self.assumed.is_empty() {
            Usage {
                estimated: true,
                // What is assumed of the cache is only for the price.
                cached_input_tokens: 0,
                cache_reported_input_tokens: 0,
                ..self.usage_with(self.assumed.into())
            }
        } else {
            self.usage()
        }
    }

    fn usage_with(&self, total: Spend) -> Usage {
        let calls = self.calls;
        let cost = |tokens| prices::cost(tokens, self.usual_price());
        let (priced, estimate) = if total.cost_usd > 0.0 {
            (total.cost_usd, cost(calls.tokens.beyond(total.tokens)))
        } else {
            let uncounted = cost(total.tokens.beyond(calls.tokens));
            (calls.cost_usd, self.estimate + uncounted)
        };
        let tokens = calls.tokens.max(total.tokens);
        Usage {
            input_tokens: tokens.all_input(),
            cached_input_tokens: tokens.cache_read.unwrap_or(0),
            cache_reported_input_tokens: tokens.cache_read.map_or(0, |_| tokens.all_input()),
            output_tokens: tokens.output,
            cost_usd: priced + estimate,
            estimated: estimate > 0.0,
        }
    }

    fn price_of(&mut self, model: &str) -> Price {
        if model.is_empty() {
            return self.usual_price();
        }
        let known = prices::of(model);
        let both = self.highest.into_iter().chain(known);
        self.highest = both.max_by(|a, b| a.output.total_cmp(&b.output));
        self.configured.or(known).unwrap_or(prices::UNKNOWN)
    }

    fn usual_price(&self) -> Price {
        self.configured.or(self.highest).unwrap_or(prices::UNKNOWN)
    }
}
