//! What only the list of a run's needs uses of its journal: since when each has stood, and in whose words.

use std::collections::BTreeMap;

use jiff::Timestamp;
use ralph_model::power::{Authority, Order, Power};
use ralph_model::turn::{OutageKind, TurnResult};
use ralph_model::{Event, LaneId, Member, Record, StoryId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attention {
    /// When the run was last paused, or ended.
    pub halted_at: Timestamp,
    pub is_stopped_by_vote: bool,
    /// Why members cannot review the pause.
    pub stuck_pause: Option<String>,
    /// Since when each implementer's agent has needed a person.
    pub logins: BTreeMap<String, Timestamp>,
    /// What the agent of each member that needs a person has said, and when.
    pub members: BTreeMap<Member, (Timestamp, String)>,
    pub vote_waits_since: Timestamp,
    pub blocked_stories: BTreeMap<StoryId, Block>,
    /// The latest task or hat that was given up. A repair takes its own from here.
    pub blocked_other: Option<Block>,
    /// The final message of each lane's latest turn, if that gave up.
    last_words: BTreeMap<LaneId, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub at: Timestamp,
    /// The whole message of the agent, if it gave up by itself.
    pub question: Option<String>,
}

impl Attention {
    pub fn question(&self, story: &StoryId) -> Option<&str> {
        self.blocked_stories.get(story)?.question.as_deref()
    }

    /// Folds in `record`. `order` is the one that was being carried out before it.
    pub fn apply(&mut self, Record { event, at, .. }: &Record, order: Option<&Order>) {
        match event {
            Event::RunPaused { .. } | Event::RunEnded(_) => self.halted_at = *at,
            Event::RunEnding(_) => {
                self.is_stopped_by_vote = order
                    .is_some_and(|it| it.power == Power::Stop && it.by == Authority::Committee);
            }
            Event::RunResumed { .. } => {
                self.is_stopped_by_vote = false;
                self.stuck_pause = None;
                self.blocked_other
                    .iter_mut()
                    .for_each(|it| it.question = None);
                self.logins.clear();
                self.members.clear();
            }
            Event::PauseStuck { reason } => self.stuck_pause = Some(reason.clone()),
            Event::MemberOut {
                member,
                agent,
                message,
            } => {
                let text = format!(
                    "{member} votes by rule until its agent, {agent}, works again: {message}"
                );
                self.members.insert(*member, (*at, text));
            }
            Event::MemberBack { member } => _ = self.members.remove(member),
            Event::VoteWaiting { .. } => self.vote_waits_since = *at,
            Event::AttemptBegun { lane, .. } => _ = self.last_words.remove(lane),
            Event::TurnEnded {
                lane,
                agent,
                result,
                ..
            } => self.note_turn(*lane, agent, result, *at),
            Event::WorkBlocked { lane, story, .. } => {
                let block = Block {
                    at: *at,
                    question: self.last_words.remove(lane),
                };
                match story {
                    Some(story) => _ = self.blocked_stories.insert(story.clone(), block),
                    None => self.blocked_other = Some(block),
                }
            }
            Event::WorkAccepted {
                story: Some(story), ..
            } => _ = self.blocked_stories.remove(story),
            _ => {}
        }
    }

    fn note_turn(&mut self, lane: LaneId, agent: &str, result: &TurnResult, at: Timestamp) {
        match result {
            TurnResult::Cancelled => {}
            TurnResult::Out(outage) if outage.kind == OutageKind::NeedsPerson => {
                self.logins.entry(agent.to_owned()).or_insert(at);
            }
            _ => _ = self.logins.remove(agent),
        }
        if let TurnResult::GaveUp { reason, message } = result {
            let words = if message.is_empty() { reason } else { message };
            self.last_words.insert(lane, words.clone());
        }
    }
}
