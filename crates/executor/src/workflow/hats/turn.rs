//! One hat's turn: what it may emit, and which checks come before that is published.

use ralph_model::hats::{Hat, HatEvent, Hats, MAX_EVENTS};
use ralph_model::turn::TurnResult;
use ralph_model::verify::GateRun;
use ralph_model::work::WorkItem;
use ralph_model::{Event, hats, text};
use serde::{Deserialize, Serialize};

use super::HatsState;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct HatTurn {
    pub emitted: Vec<HatEvent>,
    /// The end of its final message.
    pub summary: String,
    /// Whether that message ended with the promise in its tags.
    claimed: bool,
    pub changed_files: bool,
    pub took_notes: bool,
    pub gates: Option<GateRun>,
}

impl HatTurn {
    pub fn record_emit(&mut self, signal: &HatEvent) {
        if !self.emitted.contains(signal) {
            self.emitted.push(signal.clone());
        }
    }

    pub fn conclude(&mut self, result: &TurnResult) {
        if let TurnResult::Claimed { summary } | TurnResult::Unfinished { summary } = result {
            self.summary.clone_from(summary);
            self.claimed = matches!(result, TurnResult::Claimed { .. });
        }
    }

    fn has_emitted(&self, topic: &str) -> bool {
        self.emitted.iter().any(|signal| signal.topic == topic)
    }
}

impl HatsState {
    fn current_hat<'a>(&self, hats: &'a Hats) -> Option<&'a Hat> {
        self.events
            .queue
            .front()
            .map(|queued| hats.get(&queued.hat))
    }

    /// The record of `signal`, if the hat whose turn it is has emitted it and may do so. `turn` is
    /// the work of the agent's turn, and `claimed` the hat that the sender takes itself for.
    pub fn validate_emit(
        &self,
        hats: &Hats,
        turn: Option<&WorkItem>,
        claimed: Option<&str>,
        signal: HatEvent,
    ) -> Result<Event, String> {
        let hat = turn
            .and_then(WorkItem::hat)
            .ok_or("only a hat can emit, during its own turn; a gate, a hook or a judge cannot")?;
        if let Some(claimed) = claimed.filter(|claimed| *claimed != hat) {
            let shown = text::line(claimed, 64);
            let cause = match hats.all().any(|known| known.id == claimed) {
                true => format!("it is not the turn of `{shown}`"),
                false => format!("there is no hat `{shown}`"),
            };
            return Err(format!(
                "{cause}; this turn is that of `{hat}`, so leave RALPH_HAT as it was"
            ));
        }
        self.check_signal(hats, &signal)?;
        let hat = hat.to_owned();
        Ok(Event::HatEmitted { hat, signal })
    }

    /// Checks that the current hat may emit `signal`. The error is written for its agent.
    fn check_signal(&self, hats: &Hats, signal: &HatEvent) -> Result<(), String> {
        let hat = self.current_hat(hats).ok_or("no hat is having its turn")?;
        let topic = signal.topic.as_str();
        let shown = text::line(&signal.topic, 60);
        if topic != hats.promise {
            hats::check_topic(topic).map_err(|cause| format!("`{shown}` is no topic: {cause}"))?;
        }
        hats::check_payload(&signal.payload)?;
        if !hats.may_publish(hat, topic) {
            let own = Vec::from_iter(hats.topics_of(hat).map(|topic| format!("`{topic}`")));
            let remedy = match own.as_slice() {
                [] => "it publishes nothing, so just end the turn".to_owned(),
                own => format!("its topics are {}", own.join(", ")),
            };
            return Err(format!(
                "the hat `{}` does not publish `{shown}`; {remedy}",
                hat.id
            ));
        }
        let is_missing = |topic: &&String| {
            **topic != hats.promise
                && !self.events.published.contains(*topic)
                && !self.turn.has_emitted(topic)
        };
        let missing: Vec<_> = hats.required_events.iter().filter(is_missing).collect();
        if topic == hats.promise && !missing.is_empty() {
            return Err(format!(
                "`{shown}` is refused until {} has been published; publish what leads there instead",
                text::first_few(&missing)
            ));
        }
        if self.turn.emitted.len() >= MAX_EVENTS && !self.turn.emitted.contains(signal) {
            return Err(format!(
                "a turn can publish {MAX_EVENTS} events, and this one has; end it now"
            ));
        }
        Ok(())
    }

    /// What a finished turn emits without `ralph emit`: the promise if that was its last line, or
    /// else the hat's default topic.
    pub fn implied(&self, hats: &Hats) -> Option<HatEvent> {
        let ends_with_promise = self.turn.claimed
            || self.turn.summary.lines().last().map(str::trim) == Some(&hats.promise);
        let promise = HatEvent::new(&hats.promise, "");
        if ends_with_promise
            && !self.turn.has_emitted(&hats.promise)
            && self.check_signal(hats, &promise).is_ok()
        {
            return Some(promise);
        }
        let default = self.current_hat(hats)?.default_publishes.as_ref()?;
        self.turn
            .emitted
            .is_empty()
            .then(|| HatEvent::new(default, ""))
    }

    /// Whether a finished turn must pass the gates before its events are published.
    pub fn needs_gates(&self, hats: &Hats) -> bool {
        let Some(hat) = self.current_hat(hats) else {
            return false;
        };
        // Red gates must not keep a hat from giving up.
        let gives_up = |signal: &HatEvent| hats.is_dead_end(signal, &hat.id);
        if self.turn.emitted.iter().any(gives_up) {
            return false;
        }
        let changed = self.trees.now != self.trees.given;
        self.turn.has_emitted(&hats.promise)
            || (changed && (!hat.skips_gates || self.events.is_promised()))
    }
}
