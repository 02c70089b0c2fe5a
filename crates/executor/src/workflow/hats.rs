//! Hats: which of them are waiting for a turn, and what the one in front has said in its own.
//!
//! ```text
//! emitted ──(the turn is accepted, or handed on)──▶ outbox ──(published)──▶ the queue of hats
//! ```

mod routing;
mod turn;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ralph_model::hats::{Activation, COORDINATOR, Fate, Message, RESUME, Signal};
use ralph_model::plan::Subject;
use ralph_model::status::{Ending, State};
use ralph_model::{Event, LaneId, Oid, Settings, text};
use serde::{Deserialize, Serialize};
use turn::Turn;

use super::{Boundary, Want};

/// How many of the latest events a prompt names.
const TRAIL: usize = 16;
/// Hats work only in the checkout.
const CHECKOUT: LaneId = LaneId::CHECKOUT;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Relay {
    pub task: String,
    round: Round,
    /// The round as of the last checkpoint, once uncommitted work has been handed on. A rollback takes that
    /// work away, so the events that told of it go too.
    at_checkpoint: Option<Round>,
    /// That work, as each hat that changed it left it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unchecked: Vec<(String, Oid)>,
    /// The latest turn of the hat in front.
    turn: Turn,
    /// What that hat said in the turn before, which was refused.
    withheld: Vec<Signal>,
    outbox: VecDeque<Message>,
    last: Option<Answered>,
    blocked: Option<String>,
    trees: Trees,
    idle: Idle,
}

/// How far the events have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Round {
    /// A hat is in it at most once, and takes all its events in one turn.
    queue: VecDeque<Call>,
    /// How many calls have been answered.
    answered: u32,
    activations: BTreeMap<String, u32>,
    published: BTreeSet<String>,
    trail: VecDeque<String>,
    /// `answered` as it was when the promise was made. That stands unless a hat in the queue finds more to do.
    promised_at: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Call {
    hat: String,
    messages: Vec<Message>,
    /// How many calls had been answered when its latest message came.
    since: u32,
}

/// A call that its hat is through with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Answered {
    call: Call,
    progressed: bool,
    summary: String,
}

/// The checkout's files. `None` is unknown, and so equal to no tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Trees {
    now: Option<Oid>,
    /// As the hat in front was given them.
    given: Option<Oid>,
    committed: Option<Oid>,
}

/// The latest turns that made no progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Idle {
    turns: u32,
    hats: BTreeSet<String>,
    /// What each hat said in its latest turn, idle or not.
    last_said: BTreeMap<String, Vec<Signal>>,
}

/// What a hat's prompt says of the events.
#[derive(Clone, Debug, PartialEq)]
pub struct Cue {
    pub hat: String,
    pub messages: Vec<Message>,
    pub withheld: Vec<Signal>,
    pub trail: Vec<String>,
    pub published: BTreeSet<String>,
    pub activations: BTreeMap<String, u32>,
    pub promised: bool,
    /// Whether the tree holds work that an earlier hat handed on unchecked.
    pub inherits_work: bool,
}

impl Relay {
    pub fn new(task: &str) -> Self {
        Self {
            task: task.to_owned(),
            ..Self::default()
        }
    }

    pub fn wants(&self) -> Vec<Want> {
        let call = self.round.queue.front().filter(|_| self.blocked.is_none());
        Vec::from_iter(call.map(|call| Want::Work(Subject::Hat(call.activation()))))
    }

    pub fn ending(&self) -> Ending {
        let (state, reason) = match &self.blocked {
            Some(reason) => (State::Blocked, reason.as_str()),
            None if self.round.is_promised() => (State::Done, "the task is done"),
            None => (State::Stopped, "no hat has had its turn"),
        };
        Ending {
            state,
            reason: reason.to_owned(),
        }
    }

    pub fn cue(&self) -> Option<Cue> {
        let Round {
            queue,
            trail,
            published,
            activations,
            ..
        } = self.round.clone();
        let Call { hat, messages, .. } = queue.into_iter().next()?;
        Some(Cue {
            hat,
            messages,
            withheld: self.withheld.clone(),
            trail: trail.into(),
            published,
            activations,
            promised: self.round.is_promised(),
            inherits_work: self.at_checkpoint.is_some(),
        })
    }

    /// The uncommitted trees that hats have handed on since the last checkpoint.
    pub fn handed_on(&self) -> Vec<Oid> {
        self.unchecked
            .iter()
            .map(|(_, tree)| tree.clone())
            .collect()
    }

    /// The next message to publish, the end of a turn that needs no further check, or the end of an
    /// idle run.
    pub fn next_event(&self, at: Option<Boundary<'_>>, settings: &Settings) -> Option<Event> {
        let hats = settings.hats.as_ref()?;
        if let Some((message, fate)) = self.next_publication(hats) {
            return Some(Event::HatPublished { message, fate });
        }
        let hand_on = Event::HatHandedOn { lane: CHECKOUT };
        match at? {
            Boundary::BeforeGates(subject) => {
                let hat = subject.hat()?.to_owned();
                match self.implied(hats) {
                    Some(signal) => Some(Event::HatEmitted { hat, signal }),
                    None => (!self.needs_gates(hats)).then_some(hand_on),
                }
            }
            // With nothing to commit, there is nothing to review either.
            Boundary::AfterGates(subject) => {
                (subject.hat().is_some() && self.is_committed()).then_some(hand_on)
            }
            Boundary::BeforeAttempt(setback) => {
                let mut reason = self.idleness(settings.limits.idle_turns)?;
                reason.extend(setback.map(|setback| format!("; last, {setback}")));
                let state = State::Limit;
                Some(Event::RunEnding(Ending { state, reason }))
            }
        }
    }

    /// Why no further turn is worth taking, if none is. A hat that has not had a go yet still gets one.
    fn idleness(&self, limit: u32) -> Option<String> {
        let next = self
            .round
            .queue
            .front()
            .filter(|_| self.blocked.is_none())?;
        (self.idle.turns >= limit && self.idle.hats.contains(&next.hat)).then(|| {
            let turns = text::count(self.idle.turns as usize, "turn", "turns");
            let hats = text::some_of(&Vec::from_iter(&self.idle.hats));
            format!("{turns} in a row, of {hats}, changed nothing (limits.idle_turns)")
        })
    }

    /// Folds in `event`. `subject` is the work that the event's lane had before it.
    pub fn apply(&mut self, event: &Event, subject: Option<&Subject>, settings: &Settings) {
        let is_a_hats = matches!(subject, Some(Subject::Hat(_)));
        match event {
            Event::AttemptBegun {
                subject: Subject::Hat(_),
                ..
            } => self.turn = Turn::default(),
            Event::HatEmitted { signal, .. } => self.turn.hear(signal),
            Event::HatTookNotes => self.turn.took_notes = true,
            Event::HatPublished { message, fate } => self.deliver(message, fate),
            Event::RunResumed { .. } => self.resume(),
            // A pause takes in what the turn had changed by then.
            Event::CheckoutAdopted { tree, .. } => {
                self.turn.changed_files |= self.trees.now.as_ref() != Some(tree)
            }
            Event::RunRewound { from, base, .. } if from != base => *self = Self::new(&self.task),
            Event::RunRewound { .. } | Event::WorkUndone { lane: CHECKOUT, .. } => self.go_back(),
            // A repair that is given up takes all uncommitted work with it.
            Event::WorkBlocked { lane: CHECKOUT, .. } if !is_a_hats => self.go_back(),
            Event::WorkAccepted { .. } if !is_a_hats => self.at_checkpoint = None,
            _ if is_a_hats => self.apply_to_turn(event, settings),
            _ => {}
        }
        if self.at_checkpoint.is_none() {
            self.unchecked.clear();
        }
        self.trees.follow(event, is_a_hats);
    }

    fn apply_to_turn(&mut self, event: &Event, settings: &Settings) {
        match event {
            Event::TurnEnded { result, .. } => self.turn.conclude(result),
            Event::AttemptSnapshotted { tree, .. } => {
                self.turn.changed_files |= self.trees.now.as_ref() != Some(tree)
            }
            Event::GatesRan { gates, .. } => self.turn.gates = Some(gates.clone()),
            Event::AttemptEnded {
                setback: Some(_), ..
            } => {
                self.count_turn();
                self.withheld = std::mem::take(&mut self.turn.said);
            }
            Event::WorkBlocked { reason, .. } => self.blocked = Some(reason.clone()),
            Event::HatHandedOn { .. } => {
                self.note_unchecked();
                // Going back to the checkpoint's files, unchecked, may be how a new test is deleted.
                if self.is_committed() && (self.unchecked.len() < 2 || self.turn.gates.is_some()) {
                    self.at_checkpoint = None;
                } else {
                    self.at_checkpoint.get_or_insert_with(|| self.round.clone());
                }
                self.answer(Vec::new());
            }
            Event::WorkAccepted { .. } => {
                self.at_checkpoint = None;
                self.answer(
                    settings
                        .judges
                        .iter()
                        .map(|judge| judge.name.clone())
                        .collect(),
                );
            }
            _ => {}
        }
    }

    /// A hat may revise its own work, until another has built on it.
    fn note_unchecked(&mut self) {
        let changed = self
            .trees
            .now
            .clone()
            .filter(|_| self.trees.now != self.trees.given);
        if let Some((call, tree)) = self.round.queue.front().zip(changed) {
            self.unchecked.pop_if(|(hat, _)| *hat == call.hat);
            self.unchecked.push((call.hat.clone(), tree));
        }
    }

    fn is_committed(&self) -> bool {
        self.trees.now == self.trees.committed
    }

    /// The hat in front is through, and what it said is let out.
    fn answer(&mut self, judges: Vec<String>) {
        let progressed = self.count_turn();
        let Some(call) = self.round.queue.pop_front() else {
            return;
        };
        let Turn {
            said,
            gates,
            summary,
            ..
        } = std::mem::take(&mut self.turn);
        let hat = Some(call.hat.clone());
        let gates = gates.filter(|gates| !gates.passed.is_empty());
        let message = |signal| Message {
            signal,
            hat: hat.clone(),
            gates: gates.clone(),
            judges: judges.clone(),
        };
        self.outbox.extend(said.into_iter().map(message));
        self.round.answered += 1;
        self.withheld.clear();
        self.last = Some(Answered {
            call,
            progressed,
            summary,
        });
    }

    /// Says whether the turn made progress. Research changes only notes, which count if there is news to tell.
    fn count_turn(&mut self) -> bool {
        let Some(Call { hat, .. }) = self.round.queue.front() else {
            return false;
        };
        let turn = &self.turn;
        let idle = &mut self.idle;
        let has_news = idle
            .last_said
            .insert(hat.clone(), turn.said.clone())
            .as_ref()
            != Some(&turn.said);
        let progressed = turn.changed_files || (turn.took_notes && has_news);
        if progressed {
            idle.forget();
        } else {
            idle.turns += 1;
            idle.hats.insert(hat.clone());
        }
        progressed
    }

    fn deliver(&mut self, message: &Message, fate: &Fate) {
        if let Some(at) = self.outbox.iter().position(|waiting| waiting == message) {
            self.outbox.remove(at);
        }
        self.round.note(message);
        match fate {
            Fate::Delivered { hats, exhausted } => {
                hats.iter()
                    .for_each(|hat| self.round.call(hat, [message.clone()]));
                // Ralph's own messages get no such answer, or two spent hats could tell each other for ever.
                let told = exhausted.iter().filter(|_| message.hat.is_some());
                self.outbox
                    .extend(told.map(|hat| routing::exhaustion(hat, &message.signal.topic)));
            }
            Fate::Again { hat } => {
                let earlier = self
                    .last
                    .take()
                    .into_iter()
                    .flat_map(|last| last.call.messages);
                let kept = earlier.filter(|earlier| earlier.signal.topic != RESUME);
                self.round.call(hat, kept.chain([message.clone()]));
            }
            Fate::Completes => {
                self.round.promised_at = Some(self.round.answered);
                self.round.queue.retain(|call| call.hat != COORDINATOR);
            }
            Fate::Blocks => self.block(message),
            Fate::Overtaken { .. } | Fate::Noted => {}
        }
    }

    /// On resuming, the hat goes again, and the gates run on what it has left.
    fn block(&mut self, message: &Message) {
        let Signal { topic, payload } = &message.signal;
        let because = match payload.trim() {
            _ if !topic.ends_with(".blocked") => {
                ", and no hat has a turn left for it (max_activations)".to_owned()
            }
            "" => String::new(),
            payload => format!(": {payload}"),
        };
        let by = message.hat.as_deref().unwrap_or("Ralph");
        self.blocked = Some(text::line(
            &format!("{by} published {topic}{because}"),
            2_000,
        ));
        if let Some(Answered { call, .. }) = self.last.take() {
            self.round.queue.push_front(call);
        }
        self.trees.given.clone_from(&self.trees.committed);
    }

    fn resume(&mut self) {
        self.blocked = None;
        self.idle.forget();
    }

    fn go_back(&mut self) {
        self.turn.changed_files = false;
        if let Some(round) = self.at_checkpoint.take() {
            self.round = round;
            self.turn = Turn::default();
            self.last = None;
            self.outbox.clear();
        }
    }
}

impl Round {
    fn is_promised(&self) -> bool {
        self.promised_at.is_some()
    }

    fn note(&mut self, message: &Message) {
        let topic = &message.signal.topic;
        self.published.insert(topic.clone());
        self.trail.push_back(
            message
                .hat
                .as_ref()
                .map_or(topic.clone(), |hat| format!("{topic} ({hat})")),
        );
        if self.trail.len() > TRAIL {
            self.trail.pop_front();
        }
    }

    /// There is more to do, so no promise stands.
    fn call(&mut self, hat: &str, messages: impl IntoIterator<Item = Message>) {
        self.promised_at = None;
        if let Some(call) = self.queue.iter_mut().find(|call| call.hat == hat) {
            call.messages.extend(messages);
            call.since = self.answered;
        } else {
            *self.activations.entry(hat.to_owned()).or_default() += 1;
            let hat = hat.to_owned();
            let messages = messages.into_iter().collect();
            self.queue.push_back(Call {
                hat,
                messages,
                since: self.answered,
            });
        }
    }
}

impl Call {
    fn activation(&self) -> Activation {
        let mut topics: Vec<_> = self
            .messages
            .iter()
            .map(|message| message.signal.topic.clone())
            .collect();
        topics.dedup();
        Activation {
            hat: self.hat.clone(),
            topics,
        }
    }
}

impl Idle {
    fn forget(&mut self) {
        self.turns = 0;
        self.hats.clear();
    }
}

impl Trees {
    fn follow(&mut self, event: &Event, is_a_hats: bool) {
        match event {
            Event::WorkBlocked { .. } if is_a_hats => {}
            Event::RunPrepared { tree, .. }
            | Event::WorkAccepted { tree, .. }
            | Event::RunRewound { tree, .. }
            | Event::WorkBlocked {
                lane: CHECKOUT,
                tree,
                ..
            }
            | Event::WorkUndone {
                lane: CHECKOUT,
                tree,
                ..
            } => {
                let tree = Some(tree.clone());
                *self = Self {
                    now: tree.clone(),
                    given: tree.clone(),
                    committed: tree,
                };
            }
            Event::BaselineRan { tree, .. } => {
                (self.now, self.given) = (Some(tree.clone()), Some(tree.clone()))
            }
            Event::AttemptSnapshotted {
                lane: CHECKOUT,
                tree,
                ..
            }
            | Event::GatesRan {
                lane: CHECKOUT,
                tree,
                ..
            } => {
                self.now = Some(tree.clone());
            }
            Event::CheckoutAdopted { tree, changed, .. } => {
                self.now = Some(tree.clone());
                self.committed.take_if(|_| !changed.is_empty());
            }
            Event::HatHandedOn { .. } => self.given.clone_from(&self.now),
            _ => {}
        }
    }
}
