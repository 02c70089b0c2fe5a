//! What a run needs from a person. Each need follows from the run's state, so it goes as soon as it is met.

use jiff::Timestamp;
use ralph_model::need::{Need, NeedKind};
use ralph_model::planning;
use ralph_model::power::Authority;
use ralph_model::status::{BlockedKind, BlockedWork, RunState, RunStatus};
use ralph_model::text;

use super::{Lifecycle, Run};

/// How much of a repair's instructions names it.
const REPAIR_BYTES: usize = 500;

fn need(kind: NeedKind, text: String, since: Timestamp) -> Need {
    Need {
        kind,
        story: None,
        text,
        since,
        instructions: None,
    }
}

impl Run {
    /// `status` is the run's own, but for its needs.
    pub(super) fn needs(&self, status: &RunStatus) -> Vec<Need> {
        let mut needs = Vec::from_iter(self.halt_need(status));
        if !self.has_ended() {
            needs.extend(self.agent_needs());
        }
        for work in &status.blocked {
            needs.extend(self.story_needs(work));
        }
        needs.extend(self.repair_needs());
        let disputed = self.final_review.disputed.iter();
        needs.extend(disputed.map(|(at, it)| {
            let text = format!(
                "{} asks for a repair, but {}: {}",
                it.member, it.why, it.reason
            );
            Need {
                instructions: Some(it.instructions.clone()),
                ..need(NeedKind::Disputed, text, *at)
            }
        }));
        needs.sort_by_key(|need| (need.kind, need.since));
        needs
    }

    /// Why the whole run has come to a halt, unless that is a person's own doing or its stories say it.
    fn halt_need(&self, status: &RunStatus) -> Option<Need> {
        let attention = &self.attention;
        let mut text = status.reason.clone();
        let kind = match (&self.lifecycle, status.state) {
            (
                Lifecycle::Paused {
                    by: Authority::Executor,
                    ..
                },
                _,
            )
            | (_, RunState::Failed) => NeedKind::Setup,
            (
                Lifecycle::Paused {
                    by: Authority::Committee,
                    ..
                },
                _,
            ) => {
                let stuck = attention.stuck_pause.iter();
                text.extend(
                    stuck.map(|why| format!("\nThe members cannot lift the pause, as {why}")),
                );
                NeedKind::Pause
            }
            (_, RunState::Stopped) if attention.is_stopped_by_vote => NeedKind::Pause,
            (_, RunState::Limit) => NeedKind::Budget,
            (_, RunState::NeedsAnswers) => {
                text = planning::listed(&status.questions).join("\n");
                NeedKind::Question
            }
            (_, RunState::NeedsApproval) => {
                let files = status.to_approve.iter();
                text.extend(files.map(|file| format!("\nPlan: {}", file.display())));
                let gates = status.gates_to_approve.iter();
                text.extend(gates.map(|gate| format!("\nGate: {}", gate.command)));
                NeedKind::Approval
            }
            (_, RunState::Blocked) if !self.has_blocked_work(status) => {
                let shortfalls = status.blocked.iter().filter(|it| it.story.is_none());
                text.extend(shortfalls.map(|it| format!("\n{}: {}", it.title, it.reason)));
                return Some(self.other_block_need(text));
            }
            _ => return None,
        };
        Some(need(kind, text, attention.halted_at))
    }

    fn agent_needs(&self) -> impl Iterator<Item = Need> {
        let attention = &self.attention;
        let logins = attention.logins.iter().filter_map(|(agent, since)| {
            let message = &self.outages.agents.get(agent)?.outage.message;
            let text = format!("{agent} cannot work until this is fixed: {message}");
            Some(need(NeedKind::Login, text, *since))
        });
        let members = attention.members.values().cloned();
        let vote = self.orders.wait.iter();
        let vote = vote.map(|wait| (attention.vote_waits_since, format!("The {wait}")));
        logins.chain(
            members
                .chain(vote)
                .map(|(since, text)| need(NeedKind::Member, text, since)),
        )
    }

    /// Whether the run's stories or repairs say why it is blocked.
    fn has_blocked_work(&self, status: &RunStatus) -> bool {
        !self.failed_repairs.is_empty() || status.blocked.iter().any(|it| it.story.is_some())
    }

    /// The repairs that have failed, and those that wait for a run that has ended.
    fn repair_needs(&self) -> impl Iterator<Item = Need> {
        let failed = self.failed_repairs.iter().map(|it| {
            let why = it.block.question.as_ref().unwrap_or(&it.reason);
            let text = format!(
                "This repair has failed: {}\n\n{why}",
                text::line(&it.instructions, REPAIR_BYTES)
            );
            need(NeedKind::Blocked, text, it.block.at)
        });
        let queued = self.repairs.iter().filter(|_| self.has_ended()).map(|it| {
            let text = format!(
                "This repair waits for the run to go on: {}",
                text::line(it, REPAIR_BYTES)
            );
            need(NeedKind::Blocked, text, self.attention.halted_at)
        });
        failed.chain(queued)
    }

    /// A story that was dropped, or only waits for another, needs nothing itself.
    fn story_needs(&self, work: &BlockedWork) -> Vec<Need> {
        let Some(story) = &work.story else {
            return Vec::new();
        };
        let block = self.attention.blocked_stories.get(story);
        let Some(block) = block.filter(|_| work.kind == BlockedKind::Blocked) else {
            return Vec::new();
        };
        let mut texts = Vec::from_iter(block.question.clone().map(|it| (NeedKind::Question, it)));
        if let Some(held) = self.drafts.held(story).filter(|held| !held.was_refused) {
            let mut text = format!(
                "The work passed the gates, but changes what checks it: {}",
                held.why
            );
            text.extend(
                held.objection
                    .iter()
                    .map(|it| format!("\nThe reviewer failed it: {it}")),
            );
            texts.push((NeedKind::SetAside, text));
        }
        if texts.is_empty() {
            // It may have asked without giving up.
            let last = self
                .blocked_attempts
                .get(story.as_str())
                .and_then(|it| it.past.last());
            let said = last.map(|it| &it.summary).filter(|it| !it.is_empty());
            let mut text = work.reason.clone();
            text.extend(said.map(|it| format!("\n\nIts agent last said:\n{it}")));
            texts.push((NeedKind::Blocked, text));
        }
        let of_story = |(kind, text)| Need {
            story: Some(story.clone()),
            ..need(kind, text, block.at)
        };
        texts.into_iter().map(of_story).collect()
    }

    /// The need of a run that has ended as blocked for `reason`, with no story to blame.
    fn other_block_need(&self, reason: String) -> Need {
        let attention = &self.attention;
        match attention
            .blocked_other
            .as_ref()
            .and_then(|it| it.question.clone())
        {
            Some(question) => need(NeedKind::Question, question, attention.halted_at),
            None => need(NeedKind::Blocked, reason, attention.halted_at),
        }
    }
}
