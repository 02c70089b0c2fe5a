//! A member's prompt. The templates limit the size of every part, and quote all text that Ralph did not write.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use ralph_config::prompt::{Error, Template};
use ralph_git::Repo;
use ralph_ipc::Home;
use ralph_model::power::{Action, Power, RollbackTarget};
use ralph_model::status::Ending;
use ralph_model::verify::{HoldReason, Tampering};
use ralph_model::vote::VoteEntry;
use ralph_model::work::WorkItem;
use ralph_model::{Member, Oid, StepId, VoteId, text};
use serde_json::{Value, json};

use crate::decide::patrol_schedule::Patrol;

use crate::decide::readings::Measurement;
use crate::decide::run_view::{AttemptView, Hold, LaneView, RunPhase, RunView};
use crate::time::between;

const BALLOT: Template = Template {
    name: "ballot",
    text: include_str!("prompts/ballot.md"),
};
const PATROL: Template = Template {
    name: "patrol",
    text: include_str!("prompts/patrol.md"),
};
const DOSSIER: Template = Template {
    name: "dossier",
    text: include_str!("prompts/dossier.md"),
};

const DIFF_BYTES: usize = 20_000;
const LOG_BYTES: usize = 4000;

fn charter(member: Member) -> &'static str {
    match member {
        Member::Alpha => include_str!("prompts/alpha.md"),
        Member::Beta => include_str!("prompts/beta.md"),
        Member::Gamma => include_str!("prompts/gamma.md"),
    }
}

/// What the committee knew when it asked a member.
pub struct PromptInput {
    pub member: Member,
    pub purpose: TurnPurpose,
    pub view: RunView,
    pub measurement: Option<Measurement>,
    /// The member's notes from earlier patrols.
    pub notes: Vec<String>,
}

pub enum TurnPurpose {
    Ballot { entry: Box<VoteEntry>, round: u8 },
    Patrol(Patrol),
}

/// The last checkpoint, and the unfinished work on top of it.
pub struct UnfinishedWork<'a> {
    pub base: &'a Oid,
    pub tree: Option<&'a Oid>,
}

impl PromptInput {
    /// Returns the attempt that is voted on, if one is.
    fn voted_attempt(&self) -> Option<&AttemptView> {
        let subject = self.vote()?.subject.as_ref()?;
        self.view.attempt(subject.attempt.as_ref()?.id)
    }

    /// Returns the lane of the attempt that is voted on, or else the first lane.
    fn lane(&self) -> Option<&LaneView> {
        let voted = self.voted_attempt().map(|attempt| attempt.id);
        let mut lanes = self.view.lanes.values();
        lanes.find(|lane| voted.is_none() || lane.attempt.as_ref().map(|it| it.id) == voted)
    }

    fn attempt(&self) -> Option<&AttemptView> {
        self.lane()?.attempt.as_ref()
    }

    /// Returns the vote and the round, unless this is a patrol.
    pub fn ballot(&self) -> Option<(VoteId, u8)> {
        match &self.purpose {
            TurnPurpose::Ballot { entry, round } => Some((entry.id.clone(), *round)),
            TurnPurpose::Patrol(_) => None,
        }
    }

    pub fn vote(&self) -> Option<&VoteEntry> {
        match &self.purpose {
            TurnPurpose::Ballot { entry, .. } => Some(entry),
            TurnPurpose::Patrol(_) => None,
        }
    }

    pub fn work(&self) -> Option<UnfinishedWork<'_>> {
        if let Some(Hold { base, tree, .. }) = self.attempt().and_then(|it| it.hold.as_ref()) {
            let tree = Some(tree);
            return Some(UnfinishedWork { base, tree });
        }
        let lane_base = self.lane().and_then(|lane| lane.base.as_ref());
        Some(UnfinishedWork {
            base: lane_base.or(self.view.base.as_ref())?,
            tree: self.lane().and_then(|lane| lane.tree.as_ref()),
        })
    }

    /// Renders the prompt. It blocks, to read logs and the repository.
    pub fn prompt(
        &self,
        home: &Home,
        repo: Option<&Repo>,
        has_clone: bool,
    ) -> Result<String, Error> {
        let log = |step: StepId| {
            ralph_process::log_tail(&home.step_log(&self.view.run, step), LOG_BYTES).ok()
        };
        let last_failure = self.lane().and_then(|lane| lane.last_failure.as_ref());
        let with_old_tests = self
            .tampering()
            .and_then(|tampering| tampering.failure.as_ref());
        let failure = with_old_tests.or(last_failure);
        let facts = json!({
            "has_clone": has_clone,
            "goal": self.view.plan.goal,
            "standing": self.run_status(),
            "plan": self.plan(),
            "gates": lines(self.view.gates.iter().map(|gate| format!("{}: {}", gate.name, gate.shown_command()))),
            "attempt": self.attempt().map(describe),
            "activity": self.activity(),
            "events": lines(self.view.recent.iter().cloned()),
            "output": self.lane().and_then(|lane| log(lane.last_turn?)),
            "failure": failure.map(|failure| format!("{failure}\n{}", log(failure.log).unwrap_or_default())),
            "tests": self.lane().and_then(|lane| lane.tests.as_ref()).map(ToString::to_string),
            "diff": repo.and_then(|repo| self.diff(repo)),
            "diff_is_of_attempt": self.voted_attempt().is_some(),
            "notes": self.notes.join("\n"),
        });
        let (template, mut context) = self.template();
        context["member"] = json!(self.member);
        context["charter"] = json!(charter(self.member).trim_end());
        context["dossier"] = json!(DOSSIER.render(&BTreeMap::new(), &facts)?);
        let custom = template.render(&self.view.prompts, &context);
        custom.or_else(|error| {
            tracing::warn!("{error}");
            template.render(&BTreeMap::new(), &context)
        })
    }

    /// Returns the template for the purpose, and the variables that only it has.
    fn template(&self) -> (Template, Value) {
        match &self.purpose {
            TurnPurpose::Ballot { entry, round } => {
                // Earlier rounds only: that is what keeps each round blind.
                let earlier = entry.ballots.iter().filter(|ballot| ballot.round < *round);
                let context = json!({
                    "action": entry.action,
                    "summary": entry.action.summary(),
                    "of_attempt": entry.power == Power::Rollback { to: RollbackTarget::Attempt },
                    "trigger": entry.trigger,
                    "proposal": format!("{}\nProposed by {}: {}", json!(entry.power), entry.proposer, entry.reason),
                    "evidence": format!("{:#}", json!(entry.evidence)),
                    "ballots": Vec::from_iter(earlier),
                });
                (BALLOT, context)
            }
            TurnPurpose::Patrol(patrol) => {
                let describe = |it: &Action| json!({ "name": it, "summary": it.summary() });
                let powers = Vec::from_iter(Action::ALL.iter().map(describe));
                let context = json!({
                    "topic": patrol.topic,
                    "trigger": patrol.trigger,
                    "has_ended": self.view.why_over().is_some(),
                    "powers": powers,
                });
                (PATROL, context)
            }
        }
    }

    fn tampering(&self) -> Option<&Tampering> {
        match &self.attempt()?.hold.as_ref()?.hold_reason {
            HoldReason::BentTests { tampering, .. } => Some(tampering),
            HoldReason::RewrittenHistory { .. } => None,
        }
    }

    fn diff(&self, repo: &Repo) -> Option<String> {
        let work = self.work()?;
        let from = match self.voted_attempt() {
            Some(_) => work.base,
            None => self.view.origin.as_ref()?,
        };
        let first = self
            .tampering()
            .map_or(&[][..], |tampering| &tampering.files);
        repo.diff(from, work.tree.unwrap_or(work.base), first, DIFF_BYTES)
            .ok()
    }

    fn run_status(&self) -> String {
        let view = &self.view;
        let mut facts = vec![match &view.phase {
            RunPhase::Running => "running".to_owned(),
            RunPhase::Waiting => "waiting for its agent to be available".to_owned(),
            RunPhase::Paused { by, reason, .. } => {
                format!("paused by {by}: {}", text::line(reason, 500))
            }
            RunPhase::Ending => "ending".to_owned(),
            RunPhase::Ended(Ending { state, reason }) => {
                format!("ended as {state}: {}", text::line(reason, 500))
            }
        }];
        facts.extend(view.plan.progress());
        facts.push(format!("{} of work", text::duration(view.worked)));
        let spend = format!("{} tokens, {}", view.usage.tokens(), view.usage.cost());
        facts.push(format!("reported spend: {spend}"));
        let disk = self
            .measurement
            .as_ref()
            .and_then(|measurement| measurement.disk);
        facts.extend(disk.map(|disk| format!("{} MiB of disk free", disk.free_mib())));
        facts.join("\n")
    }

    /// Lists the stories from a little before the first unfinished one, since a long plan is cut.
    fn plan(&self) -> String {
        let stories = &self.view.plan.stories;
        let done = stories.iter().take_while(|it| it.status.is_done()).count();
        let shown = stories.iter().skip(done.saturating_sub(20)).take(200);
        lines(shown.map(|item| format!("[{}] {} {}", item.status.name(), item.id, item.title)))
    }

    fn activity(&self) -> Option<String> {
        let measurement = self.measurement.as_ref()?;
        let turn = self.lane()?.turn.as_ref()?;
        let reading = measurement.turns.as_ref()?.get(&turn.id)?;
        let ago = |time| format!("{} ago", text::duration(between(time, measurement.at)));
        let mut facts = vec![format!("step: {}", turn.step)];
        let history = &turn.activity;
        let last_output = history.last_output().map_or("none yet".to_owned(), ago);
        facts.push(format!("last output: {last_output}"));
        if let Some(time) = reading.last_change.and(history.last_change()) {
            facts.push(format!("last file change: {}", ago(time)));
        }
        if let Some(until) = history.waits_until()
            && until > measurement.at
        {
            let left = text::duration(between(measurement.at, until));
            facts.push(format!("waiting for a tool, for at most {left}"));
        }
        let cpu = history.cpu_share(measurement.at, reading) * 100.0;
        facts.push(format!("CPU: {cpu:.1}% of a core"));
        facts.push(format!("memory: {} MiB", reading.rss_bytes >> 20));
        let repeats = reading.repeats;
        facts.push(format!("repeats of the latest tool call: {repeats}"));
        facts.push(format!("processes: {}", reading.processes.join(", ")));
        Some(facts.join("\n"))
    }
}

fn describe(attempt: &AttemptView) -> String {
    let details = match &attempt.subject {
        WorkItem::Story(story) => {
            let criteria = lines(story.criteria.iter().map(|it| format!("- {it}")));
            let title = text::line(&story.title, 300);
            let description = text::head(&story.description, 3000);
            format!("{title}\n{description}\nAcceptance criteria:\n{criteria}")
        }
        other => other.title().unwrap_or_default(),
    };
    let name = attempt.subject.name();
    format!("Attempt {} at {name}\n{details}", attempt.number)
}

fn lines(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join("\n")
}
