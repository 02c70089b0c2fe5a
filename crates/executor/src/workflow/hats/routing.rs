//! Which message is published next, and who gets a turn on it.

use ralph_model::hats::{COORDINATOR, Fate, Hat, Hats, Message, RESUME, Signal};

use super::{Answered, Call, Relay};

impl Relay {
    /// `None` once everything has been said, and a hat has a turn coming or the run is over.
    pub fn next_publication(&self, hats: &Hats) -> Option<(Message, Fate)> {
        if let Some(message) = self.outbox.front() {
            return Some((message.clone(), self.fate(hats, message)));
        }
        if !self.round.queue.is_empty() || self.round.is_promised() || self.blocked.is_some() {
            return None;
        }
        if self.round.published.is_empty() {
            let start = from_ralph(&hats.starting_event, String::new());
            return Some((start.clone(), self.route(hats, &start)));
        }
        Some(self.after_silence(hats))
    }

    /// A turn's messages are weighed together, whatever their order: giving up beats the promise, and the promise
    /// beats the rest.
    fn fate(&self, hats: &Hats, message: &Message) -> Fate {
        let blocks = |message: &Message| {
            message
                .hat
                .as_ref()
                .is_some_and(|hat| hats.is_dead_end(&message.signal, hat))
        };
        let is_promise = |message: &Message| message.signal.topic == hats.promise;
        if self.blocked.is_some() {
            return Fate::Noted;
        } else if self.outbox.iter().any(blocks) {
            return if blocks(message) {
                Fate::Blocks
            } else {
                Fate::Noted
            };
        }
        match (is_promise(message), self.overtaker()) {
            (true, Some(hat)) => Fate::Overtaken {
                hat: hat.to_owned(),
            },
            (true, None) => Fate::Completes,
            (false, None) if self.outbox.iter().any(is_promise) || self.has_just_promised() => {
                Fate::Noted
            }
            (false, _) => self.route(hats, message),
        }
    }

    fn has_just_promised(&self) -> bool {
        self.round.promised_at == Some(self.round.answered)
    }

    /// A hat that was given work after the last hat had been given its own, which that one cannot have seen.
    fn overtaker(&self) -> Option<&str> {
        let last = &self.last.as_ref()?.call;
        let matters =
            |call: &&Call| call.hat != COORDINATOR || call.messages.iter().any(is_objection);
        let mut waiting = self.round.queue.iter().filter(matters);
        waiting
            .find(|call| call.since > last.since)
            .map(|call| call.hat.as_str())
    }

    fn route(&self, hats: &Hats, message: &Message) -> Fate {
        let takers = hats.takers(&message.signal.topic, message.hat.as_deref());
        let (willing, spent): (Vec<_>, Vec<_>) = takers.partition(|hat| self.has_turns_left(hat));
        let ids = |hats: Vec<&Hat>| {
            hats.into_iter()
                .map(|hat| hat.id.clone())
                .collect::<Vec<_>>()
        };
        let is_answered = !willing.is_empty() || (!spent.is_empty() && message.hat.is_some());
        // Ralph's own messages are no reason to wake the coordinator while other hats have work.
        let can_wait =
            self.round.is_promised() || (message.hat.is_none() && !self.round.queue.is_empty());
        if is_answered {
            Fate::Delivered {
                hats: ids(willing),
                exhausted: ids(spent),
            }
        } else if can_wait && !is_objection(message) {
            Fate::Noted
        } else if self.has_turns_left(&hats.coordinator) {
            Fate::Delivered {
                hats: vec![COORDINATOR.to_owned()],
                exhausted: ids(spent),
            }
        } else {
            Fate::Blocks
        }
    }

    fn has_turns_left(&self, hat: &Hat) -> bool {
        let had = self
            .round
            .activations
            .get(&hat.id)
            .copied()
            .unwrap_or_default();
        hat.max_activations.is_none_or(|most| had < most)
            || self.round.queue.iter().any(|call| call.hat == hat.id)
    }

    /// The last hat is reminded once, and goes on for as long as it makes progress. Then it is up to the coordinator.
    fn after_silence(&self, hats: &Hats) -> (Message, Fate) {
        let Some(Answered {
            call,
            progressed,
            summary,
        }) = &self.last
        else {
            let message = from_ralph(RESUME, "No hat has anything to do.".to_owned());
            return (message.clone(), self.route(hats, &message));
        };
        let hat = hats.get(&call.hat);
        let words = if summary.is_empty() {
            String::new()
        } else {
            format!(" It ended:\n\n{summary}")
        };
        let message = from_ralph(
            RESUME,
            format!(
                "The turn of `{}` woke no hat with `ralph emit`.{words}",
                hat.id
            ),
        );
        let was_reminded = call
            .messages
            .iter()
            .any(|earlier| earlier.signal.topic == RESUME);
        let goes_again = hats.takers(RESUME, None).next().is_none()
            && !hat.publishes.is_empty()
            && self.has_turns_left(hat)
            && (*progressed || !was_reminded || hat.id == COORDINATOR);
        let fate = if goes_again {
            Fate::Again {
                hat: hat.id.clone(),
            }
        } else {
            self.route(hats, &message)
        };
        (message, fate)
    }
}

/// Whether it says that something is amiss. No promise stands against it, even if no hat takes it.
fn is_objection(message: &Message) -> bool {
    const ENDINGS: [&str; 5] = [
        "rejected",
        "failed",
        "refused",
        "changes_requested",
        "exhausted",
    ];
    message
        .signal
        .topic
        .rsplit('.')
        .next()
        .is_some_and(|last| ENDINGS.contains(&last))
}

pub(super) fn exhaustion(hat: &str, topic: &str) -> Message {
    let payload =
        format!("`{hat}` has had all its turns (max_activations), so it did not get `{topic}`.");
    from_ralph(&format!("{hat}.exhausted"), payload)
}

fn from_ralph(topic: &str, payload: String) -> Message {
    Message {
        signal: Signal::new(topic, payload),
        hat: None,
        gates: None,
        judges: Vec::new(),
    }
}
