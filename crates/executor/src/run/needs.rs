//! What a run needs from a person. Each need follows from the run's state, so it goes as soon as it is met.

use jiff::Timestamp;
use ralph_model::need::{Need, NeedKind};
use ralph_model::planning;
use ralph_model::power::Authority;
use ralph_model::status::{BlockedKind, BlockedWork, RunState, RunStatus};

use super::{Lifecycle, Run};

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
            needs.extend(self.blocked_needs(work));
        }
        // A review that only reads has told the person who asked for it, and can make no repair.
        let disputed = self
            .final_review
            .disputed
            .iter()
            .filter(|_| !self.workflow.only_reads());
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
            (_, RunState::Blocked) if status.blocked.is_empty() => {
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

    /// A story that was dropped, or only waits for another, needs nothing itself.
    fn blocked_needs(&self, work: &BlockedWork) -> Vec<Need> {
        let Some(story) = &work.story else {
            let since = self.attention.blocked_other.as_ref().map(|block| block.at);
            let text = format!("{}: {}", work.title, work.reason);
            return vec![need(NeedKind::Blocked, text, since.unwrap_or(self.updated))];
        };
        let block = self.attention.blocked_stories.get(story);
        let Some(block) = block.filter(|_| work.kind == BlockedKind::Blocked) else {
            return Vec::new();
        };
        let mut texts = Vec::from_iter(block.question.clone().map(|it| (NeedKind::Question, it)));
        if let Some(held) = self.drafts.held(story).filter(|held| !held.was_refused) {
            let text = format!("The work passed the gates, but changes what checks it: {}", held.why);
            texts.push((NeedKind::SetAside, text));
        }
        if texts.is_empty() {
            texts.push((NeedKind::Blocked, work.reason.clone()));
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
