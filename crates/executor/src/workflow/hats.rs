//! The hats workflow: which hats wait for a turn, and what the current one has emitted.
//!
//! ```text
//! emitted ──(the turn is accepted, or handed on)──▶ outbox ──(published)──▶ the queue of hats
//! ```

mod routing;
mod turn;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use ralph_model::hats::{Activation, COORDINATOR, HatEvent, PublishedEvent, RESUME, Routing};
use ralph_model::status::{Ending, RunState};
use ralph_model::work::WorkItem;
use ralph_model::{Event, LaneId, Oid, Settings, text};
use serde::{Deserialize, Serialize};
use turn::HatTurn;

use super::{Boundary, Want, ending, task_done};

/// How many of the latest events a prompt names.
const TRAIL: usize = 16;
/// Hats work only in the checkout.
const CHECKOUT: LaneId = LaneId::CHECKOUT;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HatsState {
    pub task: String,
    events: Events,
    /// The events as of the last checkpoint, once uncommitted work has been handed on. A rollback
    /// removes that work, so the events about it are taken back too.
    at_checkpoint: Option<Events>,
    /// That work, as each hat that changed it left it, oldest first.
    unchecked: Vec<(String, Oid)>,
    /// The latest turn of the current hat, which is the first in the queue.
    turn: HatTurn,
    /// What that hat emitted in its previous turn, which was refused.
    withheld: Vec<HatEvent>,
    outbox: VecDeque<PublishedEvent>,
    last: Option<FinishedHat>,
    blocked: Option<String>,
    trees: Trees,
    idle: Idle,
}

/// The events published so far, and the hats that they have activated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Events {
    /// A hat is in it at most once, and takes all its events in one turn.
    queue: VecDeque<QueuedHat>,
    /// How many activations are finished.
    finished: u32,
    activations: BTreeMap<String, u32>,
    published: BTreeSet<String>,
    trail: VecDeque<String>,
    /// The value of `finished` when the promise was made. The promise stands unless a hat in the
    /// queue finds more to do.
    promised_at: Option<u32>,
}

/// A hat that has a turn coming, and the messages for that turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct QueuedHat {
    hat: String,
    messages: Vec<PublishedEvent>,
    /// How many activations were finished when its latest message came.
    since: u32,
}

/// The activation that was finished last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FinishedHat {
    queued: QueuedHat,
    progressed: bool,
    summary: String,
}

/// The checkout's files. `None` is unknown, and so equal to no tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Trees {
    now: Option<Oid>,
    /// The files as the current hat got them.
    given: Option<Oid>,
    committed: Option<Oid>,
}

/// The latest turns that made no progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Idle {
    turns: u32,
    hats: BTreeSet<String>,
    /// What each hat emitted in its latest turn, idle or not.
    last_emitted: BTreeMap<String, Vec<HatEvent>>,
}

/// What a hat's prompt says of the events.
#[derive(Clone, Debug, PartialEq)]
pub struct HatContext {
    pub hat: String,
    pub messages: Vec<PublishedEvent>,
    pub withheld: Vec<HatEvent>,
    pub trail: Vec<String>,
    pub published: BTreeSet<String>,
    pub activations: BTreeMap<String, u32>,
    pub promised: bool,
    /// Whether the tree holds work that an earlier hat handed on unchecked.
    pub inherits_work: bool,
}

impl HatsState {
    pub fn new(task: &str) -> Self {
        Self {
            task: task.to_owned(),
            ..Self::default()
        }
    }

    pub fn wants(&self) -> Vec<Want> {
        let Some(queued) = self.next_hat() else {
            return Vec::new();
        };
        let mut topics = Vec::from_iter(queued.messages.iter().map(|it| it.signal.topic.clone()));
        topics.dedup();
        let hat = queued.hat.clone();
        vec![Want::Work(WorkItem::Hat(Activation { hat, topics }))]
    }

    fn next_hat(&self) -> Option<&QueuedHat> {
        self.events.queue.front().filter(|_| self.blocked.is_none())
    }

    pub fn ending(&self) -> Ending {
        match &self.blocked {
            Some(reason) => ending(RunState::Blocked, reason),
            None if self.events.is_promised() => task_done(),
            None => ending(RunState::Stopped, "no hat has had its turn"),
        }
    }

    pub fn hat_context(&self) -> Option<HatContext> {
        let current = self.events.queue.front()?;
        Some(HatContext {
            hat: current.hat.clone(),
            messages: current.messages.clone(),
            withheld: self.withheld.clone(),
            trail: self.events.trail.clone().into(),
            published: self.events.published.clone(),
            activations: self.events.activations.clone(),
            promised: self.events.is_promised(),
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
        if let Some((message, routing)) = self.next_publication(hats) {
            return Some(Event::HatPublished { message, routing });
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
                Some(Event::RunEnding(ending(RunState::Limit, reason)))
            }
        }
    }

    /// Why the run ends for idleness, if it does. A hat that has had none of the idle turns still
    /// gets one.
    fn idleness(&self, limit: u32) -> Option<String> {
        let next = self.next_hat()?;
        (self.idle.turns >= limit && self.idle.hats.contains(&next.hat)).then(|| {
            let turns = text::count(self.idle.turns as usize, "turn", "turns");
            let hats = text::first_few(&Vec::from_iter(&self.idle.hats));
            format!("{turns} in a row, of {hats}, changed nothing (limits.idle_turns)")
        })
    }

    /// Folds in `event`. `subject` is the work that the event's lane had before it.
    pub fn apply(&mut self, event: &Event, subject: Option<&WorkItem>, settings: &Settings) {
        let is_hat_turn = matches!(subject, Some(WorkItem::Hat(_)));
        match event {
            Event::AttemptBegun {
                subject: WorkItem::Hat(_),
                ..
            } => self.turn = HatTurn::default(),
            Event::HatEmitted { signal, .. } => self.turn.record_emit(signal),
            Event::HatTookNotes => self.turn.took_notes = true,
            Event::HatPublished { message, routing } => self.deliver(message, routing),
            Event::RunResumed { .. } => {
                self.blocked = None;
                self.idle.reset();
            }
            // Adopting the checkout after a pause includes what the turn had changed by then.
            Event::CheckoutAdopted { tree, .. } => {
                self.turn.changed_files |= self.trees.now.as_ref() != Some(tree)
            }
            Event::RunRewound { from, base, .. } if from != base => *self = Self::new(&self.task),
            Event::RunRewound { .. } | Event::WorkUndone { lane: CHECKOUT, .. } => self.roll_back(),
            // A repair that is given up takes all uncommitted work with it.
            Event::WorkBlocked { lane: CHECKOUT, .. } if !is_hat_turn => self.roll_back(),
            Event::WorkAccepted { .. } if !is_hat_turn => self.at_checkpoint = None,
            _ if is_hat_turn => self.apply_to_turn(event, settings),
            _ => {}
        }
        if self.at_checkpoint.is_none() {
            self.unchecked.clear();
        }
        self.trees.follow(event, is_hat_turn);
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
                self.withheld = std::mem::take(&mut self.turn.emitted);
            }
            Event::WorkBlocked { reason, .. } => self.blocked = Some(reason.clone()),
            Event::HatHandedOn { .. } => {
                self.note_unchecked();
                // Going back to the checkpoint's files, unchecked, may be how a new test is
                // deleted.
                if self.is_committed() && (self.unchecked.len() < 2 || self.turn.gates.is_some()) {
                    self.at_checkpoint = None;
                } else {
                    self.at_checkpoint
                        .get_or_insert_with(|| self.events.clone());
                }
                self.finish_activation(Vec::new());
            }
            Event::WorkAccepted { .. } => {
                self.at_checkpoint = None;
                let judges = settings.judges.iter().map(|judge| judge.name.clone());
                self.finish_activation(judges.collect());
            }
            _ => {}
        }
    }

    /// A hat may revise its own work, until another has built on it.
    fn note_unchecked(&mut self) {
        let Trees { now, given, .. } = &self.trees;
        let changed = now.clone().filter(|_| now != given);
        if let Some((queued, tree)) = self.events.queue.front().zip(changed) {
            self.unchecked.pop_if(|(hat, _)| *hat == queued.hat);
            self.unchecked.push((queued.hat.clone(), tree));
        }
    }

    fn is_committed(&self) -> bool {
        self.trees.now == self.trees.committed
    }

    /// Finishes the current hat's activation, and queues what it emitted for publication.
    fn finish_activation(&mut self, judges: Vec<String>) {
        let progressed = self.count_turn();
        let Some(queued) = self.events.queue.pop_front() else {
            return;
        };
        let turn = std::mem::take(&mut self.turn);
        let gates = turn.gates.filter(|gates| !gates.passed.is_empty());
        self.outbox
            .extend(turn.emitted.into_iter().map(|signal| PublishedEvent {
                signal,
                hat: Some(queued.hat.clone()),
                gates: gates.clone(),
                judges: judges.clone(),
            }));
        self.events.finished += 1;
        self.withheld.clear();
        self.last = Some(FinishedHat {
            queued,
            progressed,
            summary: turn.summary,
        });
    }

    /// Counts the turn as idle or not, and returns whether it made progress. Research changes only
    /// notes, which count if the hat emitted something new.
    fn count_turn(&mut self) -> bool {
        let Some(QueuedHat { hat, .. }) = self.events.queue.front() else {
            return false;
        };
        let turn = &self.turn;
        let idle = &mut self.idle;
        let before = idle.last_emitted.insert(hat.clone(), turn.emitted.clone());
        let has_news = before.as_ref() != Some(&turn.emitted);
        let progressed = turn.changed_files || (turn.took_notes && has_news);
        if progressed {
            idle.reset();
        } else {
            idle.turns += 1;
            idle.hats.insert(hat.clone());
        }
        progressed
    }

    fn deliver(&mut self, message: &PublishedEvent, routing: &Routing) {
        if let Some(at) = self.outbox.iter().position(|waiting| waiting == message) {
            self.outbox.remove(at);
        }
        self.events.record(message);
        match routing {
            Routing::Delivered { hats, exhausted } => {
                for hat in hats {
                    self.events.activate(hat, [message.clone()]);
                }
                // Ralph's own messages cause no such report, or two exhausted hats could trigger
                // each other for ever.
                let reported = exhausted.iter().filter(|_| message.hat.is_some());
                self.outbox
                    .extend(reported.map(|hat| routing::exhaustion(hat, &message.signal.topic)));
            }
            Routing::Again { hat } => {
                let earlier = self
                    .last
                    .take()
                    .into_iter()
                    .flat_map(|it| it.queued.messages);
                let kept = earlier.filter(|earlier| earlier.signal.topic != RESUME);
                self.events.activate(hat, kept.chain([message.clone()]));
            }
            Routing::Completes => {
                self.events.promised_at = Some(self.events.finished);
                self.events.queue.retain(|queued| queued.hat != COORDINATOR);
            }
            Routing::Blocks => self.block(message),
            Routing::Overtaken { .. } | Routing::Noted => {}
        }
    }

    /// Blocks the run. When it is resumed, the hat goes again, and the gates run on what it left.
    fn block(&mut self, message: &PublishedEvent) {
        let HatEvent { topic, payload } = &message.signal;
        let because = match payload.trim() {
            _ if !topic.ends_with(".blocked") => {
                ", and no hat has a turn left for it (max_activations)".to_owned()
            }
            "" => String::new(),
            payload => format!(": {payload}"),
        };
        let by = message.hat.as_deref().unwrap_or("Ralph");
        let reason = format!("{by} published {topic}{because}");
        self.blocked = Some(text::line(&reason, 2_000));
        if let Some(FinishedHat { queued, .. }) = self.last.take() {
            self.events.queue.push_front(queued);
        }
        self.trees.given.clone_from(&self.trees.committed);
    }

    fn roll_back(&mut self) {
        self.turn.changed_files = false;
        if let Some(events) = self.at_checkpoint.take() {
            self.events = events;
            self.turn = HatTurn::default();
            self.last = None;
            self.outbox.clear();
        }
    }
}

impl Events {
    fn is_promised(&self) -> bool {
        self.promised_at.is_some()
    }

    fn record(&mut self, message: &PublishedEvent) {
        let topic = &message.signal.topic;
        self.published.insert(topic.clone());
        self.trail.push_back(match &message.hat {
            Some(hat) => format!("{topic} ({hat})"),
            None => topic.clone(),
        });
        if self.trail.len() > TRAIL {
            self.trail.pop_front();
        }
    }

    /// Queues `hat` for `messages`. There is then more to do, so no promise stands.
    fn activate(&mut self, hat: &str, messages: impl IntoIterator<Item = PublishedEvent>) {
        self.promised_at = None;
        if let Some(queued) = self.queue.iter_mut().find(|queued| queued.hat == hat) {
            queued.messages.extend(messages);
            queued.since = self.finished;
        } else {
            *self.activations.entry(hat.to_owned()).or_default() += 1;
            self.queue.push_back(QueuedHat {
                hat: hat.to_owned(),
                messages: messages.into_iter().collect(),
                since: self.finished,
            });
        }
    }
}

impl Idle {
    fn reset(&mut self) {
        self.turns = 0;
        self.hats.clear();
    }
}

impl Trees {
    /// Notes that the checkout holds the committed `tree`.
    fn reset(&mut self, tree: &Oid) {
        self.now = Some(tree.clone());
        self.given = Some(tree.clone());
        self.committed = Some(tree.clone());
    }

    fn follow(&mut self, event: &Event, is_hat_turn: bool) {
        match event {
            Event::WorkBlocked { .. } if is_hat_turn => {}
            Event::WorkAccepted { tree, .. } => self.reset(tree),
            _ if event.lane().is_some_and(|lane| lane != CHECKOUT) => {}
            Event::RunPrepared { tree, .. }
            | Event::RunRewound { tree, .. }
            | Event::WorkBlocked { tree, .. }
            | Event::WorkUndone { tree, .. } => self.reset(tree),
            Event::BaselineRan { tree, .. } => {
                self.now = Some(tree.clone());
                self.given = Some(tree.clone());
            }
            Event::AttemptSnapshotted { tree, .. } | Event::GatesRan { tree, .. } => {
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
