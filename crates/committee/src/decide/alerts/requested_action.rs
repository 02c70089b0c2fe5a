//! An action that an operator, a member or a plan review asks for. Rules approve only on evidence.

use ralph_model::power::{Power, RollbackTarget};
use ralph_model::revisions::SubjectChange;
use ralph_model::subject::VoteSubject;
use ralph_model::{AttemptId, Member, StoryId, text};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Alert, BallotReply, Cause, Facts, Remedy};
use crate::decide::run_view::{RunPhase, RunView};

/// How many votes are opened on one request, if the run keeps moving on before they end.
const MAX_VOTES: u32 = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestedAction {
    /// `None` for an operator or a plan review.
    member: Option<Member>,
    power: Power,
    attempt: Option<AttemptId>,
    reason: String,
    /// How many earlier votes on the request were withdrawn.
    #[serde(default)]
    repeats: u32,
}

impl RequestedAction {
    /// Ties `power` to the run as it is now, or returns why it cannot be asked for.
    pub fn new(
        facts: &Facts,
        member: Option<Member>,
        power: Power,
        story: Option<&StoryId>,
        reason: &str,
    ) -> Result<Self, String> {
        let view = facts.view;
        let power = match power {
            Power::Pause { review_at: None } => view.pause(facts.now),
            Power::Drop { story, .. } | Power::Resume { retry: Some(story) }
                if view.plan.status(&story).is_none() =>
            {
                let story = text::line(story.as_str(), 100);
                return Err(format!("the plan has no story `{story}`"));
            }
            power => power,
        };
        let is_aimed = power.needs_attempt() && view.why_over().is_none();
        let attempt = is_aimed.then(|| attempt_at(view, story)).transpose()?;
        let requested = Self {
            member,
            power,
            attempt,
            reason: text::head(reason, 4000).into_owned(),
            repeats: 0,
        };
        let why = requested.why_cleared(facts);
        why.map_or(Ok(requested), |why| Err(why.to_owned()))
    }

    /// Returns whether the request still means the same after `change`, so that a new vote can be opened on it.
    pub fn survives(&self, change: SubjectChange) -> bool {
        match change {
            SubjectChange::StoryStatus | SubjectChange::Halted => false,
            SubjectChange::AttemptEnded => self.attempt.is_none(),
            SubjectChange::Resumed => !matches!(self.power, Power::Resume { .. }),
            SubjectChange::StoryDetails | SubjectChange::Tree | SubjectChange::Checkpoint => true,
        }
    }

    /// Returns the request for a new vote, unless it has had [`MAX_VOTES`].
    pub fn repeated(&self, facts: &Facts) -> Option<Self> {
        let mut again = Self {
            repeats: self.repeats + 1,
            ..self.clone()
        };
        if let Power::Pause { .. } = again.power {
            again.power = facts.view.pause(facts.now);
        }
        (again.repeats < MAX_VOTES).then_some(again)
    }
}

fn attempt_at(view: &RunView, story: Option<&StoryId>) -> Result<AttemptId, &'static str> {
    let mut fitting = view
        .attempts()
        .filter(|attempt| story.is_none() || attempt.subject.serves() == story);
    match (fitting.next(), fitting.next()) {
        (Some(attempt), None) => Ok(attempt.id),
        (Some(_), Some(_)) => Err("several attempts are in flight, so a story must be named"),
        (None, _) if story.is_some() => Err("no attempt at that story is in flight"),
        (None, _) => Err("no attempt is in flight"),
    }
}

impl Alert for RequestedAction {
    fn needs_judgement(&self) -> bool {
        true
    }

    fn trigger(&self) -> &'static str {
        self.member.map_or("operator", |_| "patrol")
    }

    fn attempt(&self) -> Option<AttemptId> {
        self.attempt
    }

    /// The last vote is only about what the power acts on, so that a run cannot outpace a vote to stop it.
    fn subject(&self, view: &RunView) -> VoteSubject {
        let is_last = self.repeats + 1 >= MAX_VOTES;
        match &self.power {
            Power::Drop { story, .. } | Power::Resume { retry: Some(story) } => {
                let attempt = attempt_at(view, Some(story)).ok().filter(|_| !is_last);
                VoteSubject {
                    story: Some(story.clone()),
                    ..view.subject(attempt)
                }
            }
            Power::Rollback {
                to: RollbackTarget::Checkpoint(_),
            } => view.subject_at_checkpoint(),
            Power::Pause { .. } | Power::Stop | Power::Repair { .. } if !is_last => {
                view.subject_at_checkpoint()
            }
            _ => view.subject(self.attempt),
        }
    }

    fn remedy(&self, facts: &Facts) -> Remedy {
        Remedy {
            power: self.power.clone(),
            reason: self.reason.clone(),
            evidence: json!({ "progress": facts.view.plan.progress(), "attempt": self.attempt }),
        }
    }

    fn why_cleared(&self, facts: &Facts) -> Option<&'static str> {
        let view = facts.view;
        let attempt_is_over = self.attempt.is_some_and(|id| view.attempt(id).is_none());
        match self.power {
            Power::Stop | Power::Restart => view.why_over(),
            Power::Pause { .. } => view.why_halted(),
            Power::Resume { retry: None } if view.phase == RunPhase::Running => {
                Some("the run is running")
            }
            _ => view
                .why_uncontrollable()
                .or(attempt_is_over.then_some("the attempt is over")),
        }
    }

    /// Approves only what a detected alert would propose too.
    fn rule_ballot(&self, facts: &Facts) -> BallotReply {
        for alert in Cause::detect(facts).iter().map(Cause::alert) {
            let action = alert.remedy(facts).power.action();
            if alert.attempt() == self.attempt && action == self.power.action() {
                return alert.rule_ballot(facts);
            }
        }
        BallotReply::abstain("no measurement calls for it, and the rest is judgement")
    }
}
