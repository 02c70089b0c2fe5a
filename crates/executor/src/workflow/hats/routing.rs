//! Which message is published next, and who gets a turn on it.

use ralph_model::hats::{COORDINATOR, Hat, HatEvent, Hats, PublishedEvent, RESUME, Routing};

use super::{HatsState, QueuedHat};

impl HatsState {
    /// The next message, and where it goes. `None` once the outbox is empty, and a hat has a turn
    /// coming or the run is over.
    pub fn next_publication(&self, hats: &Hats) -> Option<(PublishedEvent, Routing)> {
        if let Some(message) = self.outbox.front() {
            return Some((message.clone(), self.route_in_outbox(hats, message)));
        }
        if !self.events.queue.is_empty() || self.events.is_promised() || self.blocked.is_some() {
            return None;
        }
        if self.events.published.is_empty() {
            let start = from_ralph(&hats.starting_event, String::new());
            return Some((start.clone(), self.route(hats, &start)));
        }
        Some(self.after_silence(hats))
    }

    /// Decides where a message goes. A turn's messages are considered together, whatever their
    /// order: giving up beats the promise, and the promise beats the rest.
    fn route_in_outbox(&self, hats: &Hats, message: &PublishedEvent) -> Routing {
        let blocks = |message: &PublishedEvent| {
            let hat = message.hat.as_ref();
            hat.is_some_and(|hat| hats.is_dead_end(&message.signal, hat))
        };
        let is_promise = |message: &PublishedEvent| message.signal.topic == hats.promise;
        if self.blocked.is_some() {
            return Routing::Noted;
        } else if self.outbox.iter().any(blocks) {
            return if blocks(message) {
                Routing::Blocks
            } else {
                Routing::Noted
            };
        }
        match (is_promise(message), self.overtaker()) {
            (true, Some(hat)) => Routing::Overtaken {
                hat: hat.to_owned(),
            },
            (true, None) => Routing::Completes,
            (false, None) if self.outbox.iter().any(is_promise) || self.has_just_promised() => {
                Routing::Noted
            }
            (false, _) => self.route(hats, message),
        }
    }

    fn has_just_promised(&self) -> bool {
        self.events.promised_at == Some(self.events.finished)
    }

    /// A hat that was activated after the last hat was, for work that the last one cannot have
    /// seen.
    fn overtaker(&self) -> Option<&str> {
        let last = &self.last.as_ref()?.queued;
        let matters = |queued: &&QueuedHat| {
            queued.hat != COORDINATOR || queued.messages.iter().any(is_objection)
        };
        let mut waiting = self.events.queue.iter().filter(matters);
        waiting
            .find(|queued| queued.since > last.since)
            .map(|queued| queued.hat.as_str())
    }

    fn route(&self, hats: &Hats, message: &PublishedEvent) -> Routing {
        let triggered_by = hats.triggered_by(&message.signal.topic, message.hat.as_deref());
        let (available, exhausted): (Vec<_>, Vec<_>) =
            triggered_by.partition(|hat| self.has_turns_left(hat));
        let ids = |hats: Vec<&Hat>| Vec::from_iter(hats.iter().map(|hat| hat.id.clone()));
        let has_taker = !available.is_empty() || (!exhausted.is_empty() && message.hat.is_some());
        // Ralph's own messages are no reason to wake the coordinator while other hats have work.
        let can_wait =
            self.events.is_promised() || (message.hat.is_none() && !self.events.queue.is_empty());
        if has_taker {
            Routing::Delivered {
                hats: ids(available),
                exhausted: ids(exhausted),
            }
        } else if can_wait && !is_objection(message) {
            Routing::Noted
        } else if self.has_turns_left(&hats.coordinator) {
            Routing::Delivered {
                hats: vec![COORDINATOR.to_owned()],
                exhausted: ids(exhausted),
            }
        } else {
            Routing::Blocks
        }
    }

    fn has_turns_left(&self, hat: &Hat) -> bool {
        let had = self.events.activations.get(&hat.id).map_or(0, |had| *had);
        hat.max_activations.is_none_or(|most| had < most)
            || self.events.queue.iter().any(|queued| queued.hat == hat.id)
    }

    /// The message that follows a turn that activated no hat. That turn's hat is reminded once, and
    /// goes on for as long as it makes progress. Then the coordinator takes over.
    fn after_silence(&self, hats: &Hats) -> (PublishedEvent, Routing) {
        let Some(last) = &self.last else {
            let message = from_ralph(RESUME, "No hat has anything to do.".to_owned());
            return (message.clone(), self.route(hats, &message));
        };
        let hat = hats.get(&last.queued.hat);
        let mut payload = format!("The turn of `{}` woke no hat with `ralph emit`.", hat.id);
        if !last.summary.is_empty() {
            payload += &format!(" It ended:\n\n{}", last.summary);
        }
        let message = from_ralph(RESUME, payload);
        let mut earlier = last.queued.messages.iter();
        let was_reminded = earlier.any(|earlier| earlier.signal.topic == RESUME);
        let goes_again = hats.triggered_by(RESUME, None).next().is_none()
            && !hat.publishes.is_empty()
            && self.has_turns_left(hat)
            && (last.progressed || !was_reminded || hat.id == COORDINATOR);
        let routing = if goes_again {
            Routing::Again {
                hat: hat.id.clone(),
            }
        } else {
            self.route(hats, &message)
        };
        (message, routing)
    }
}

/// Whether the message reports a problem. No promise stands against it, even if no hat takes it.
fn is_objection(message: &PublishedEvent) -> bool {
    const ENDINGS: [&str; 5] = [
        "rejected",
        "failed",
        "refused",
        "changes_requested",
        "exhausted",
    ];
    let last = message.signal.topic.rsplit('.').next();
    last.is_some_and(|last| ENDINGS.contains(&last))
}

/// The message that says that `hat` did not get `topic`, because it has no turn left.
pub(super) fn exhaustion(hat: &str, topic: &str) -> PublishedEvent {
    let payload =
        format!("`{hat}` has had all its turns (max_activations), so it did not get `{topic}`.");
    from_ralph(&format!("{hat}.exhausted"), payload)
}

fn from_ralph(topic: &str, payload: String) -> PublishedEvent {
    PublishedEvent {
        signal: HatEvent::new(topic, payload),
        hat: None,
        gates: None,
        judges: Vec::new(),
    }
}
