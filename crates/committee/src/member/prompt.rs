//! Gathers what a member's prompt needs. `ralph_briefing` writes it.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use ralph_briefing::{Background, Error};
use ralph_git::Repo;
use ralph_ipc::Home;
use ralph_model::final_review::ReviewRound;
use ralph_model::fit::{self, Keep};
use ralph_model::power::{Action, Power, RollbackTarget};
use ralph_model::status::Ending;
use ralph_model::verify::{CommandFailure, HoldReason, Tampering};
use ralph_model::vote::VoteEntry;
use ralph_model::{Member, Oid, StepId, VoteId, text};
use serde_json::{Value, json};

use crate::decide::patrol_schedule::{Patrol, PatrolTrigger};
use crate::decide::plan_summary::StorySummary;
use crate::decide::readings::Measurement;
use crate::decide::run_view::{AttemptView, Hold, LaneView, RunPhase, RunView};
use crate::time::between;

/// How much of the changes a ballot or the final review shows. A patrol chooses for itself what to read in its clone.
const JUDGED_DIFF_BYTES: usize = 32_000;
const PATROL_DIFF_BYTES: usize = 2_000;
const OUTPUT_BYTES: usize = 4_000;
const FAILURE_BYTES: usize = 6_000;
/// How many of the stories that are done are listed before the first that is not.
const DONE_LISTED: usize = 20;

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

    pub fn attempt(&self) -> Option<&AttemptView> {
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

    /// Returns the round, if the member is to read the whole branch.
    fn final_review(&self) -> Option<&ReviewRound> {
        let is_final = matches!(&self.purpose, TurnPurpose::Patrol(it) if it.trigger == PatrolTrigger::FinalReview);
        let (_, round) = self.view.final_review.as_ref().filter(|_| is_final)?;
        Some(round)
    }

    pub fn time_limit(&self) -> Duration {
        let settings = &self.view.settings;
        self.final_review()
            .map_or(settings.ballot, |_| settings.final_review_limit())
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

    /// Returns the gate's failure that the prompt shows, and whether the tests had been put back for it.
    pub fn failure(&self) -> Option<(&CommandFailure, bool)> {
        let with_old_tests = self.tampering().and_then(|it| it.failure.as_ref());
        let last = self.lane().and_then(|lane| lane.last_failure.as_ref());
        Some((with_old_tests.or(last)?, with_old_tests.is_some()))
    }

    /// Writes the prompt. `missing` is what the clone lacks, or `None` if there is no clone. It blocks, to read logs and the repository.
    pub fn prompt(
        &self,
        home: &Home,
        repo: Option<&Repo>,
        missing: Option<&[String]>,
    ) -> Result<String, Error> {
        let view = &self.view;
        let log = |step: StepId| home.step_log(&view.run, step);
        let output = |step| ralph_process::log_tail(&log(step), 2 * OUTPUT_BYTES).ok();
        let output = self.lane().and_then(|lane| output(lane.last_turn?));
        let failure = self.failure().map(|(failure, is_with_old_tests)| {
            let file = log(failure.log);
            json!({
                "what": failure.to_string(),
                "is_with_old_tests": is_with_old_tests,
                "failed_tests": failure.tests.lines(),
                "output": ralph_agent::failures_in(&file, &failure.name, &view.gates, FAILURE_BYTES),
                "log_file": file.to_string_lossy(),
            })
        });
        let powers = Action::ALL
            .iter()
            .filter(|it| it.is_votable())
            .map(|it| json!({ "name": it, "summary": it.summary() }));
        let stories = view.plan.stories.iter().filter(|it| !it.text.is_empty());
        let mut variables = json!({
            "member": self.member,
            "charter": ralph_briefing::charter(self.member),
            "powers": Vec::from_iter(powers),
            "has_clone": missing.is_some(),
            "missing": missing,
            "standing": self.run_status(),
            "stories": Vec::from_iter(stories.map(|it| self.label(it, &it.text))),
            "progress": self.progress(),
            "attempt": self.attempt().map(describe),
            "is_story_told": self.is_story_told(),
            "activity": self.activity(),
            "events": lines(view.recent.iter().cloned()),
            "is_reviewers_output": self.lane().is_some_and(|lane| lane.last_turn_was_review),
            "output": output.map(|it| fit::cut(it.trim(), OUTPUT_BYTES, Keep::End, "")),
            "failure": failure,
            "tests": self.lane().and_then(|lane| lane.tests.as_ref()).map(ToString::to_string),
            "diff": repo.and_then(|repo| self.diff(repo)),
            "diff_from": self.diff_base().map(Oid::short),
            "diff_is_of_attempt": self.voted_attempt().is_some(),
            "notes": self.notes.join("\n"),
        });
        let (name, own) = self.purpose_variables();
        for (key, value) in own.as_object().into_iter().flatten() {
            variables[key] = value.clone();
        }
        let background = self.background(home, repo);
        let brief =
            |overrides| ralph_briefing::brief(name, overrides, &background, variables.clone());
        let built_in = BTreeMap::new();
        brief(&view.prompts).or_else(|error| {
            tracing::warn!("{error}");
            brief(&built_in)
        })
    }

    /// Whether the list of stories has the current one in full.
    fn is_story_told(&self) -> bool {
        let id = self
            .attempt()
            .and_then(|attempt| attempt.subject.story_id());
        let mut stories = self.view.plan.stories.iter();
        stories.any(|it| Some(&it.id) == id && !it.text.is_empty())
    }

    fn background(&self, home: &Home, repo: Option<&Repo>) -> Background<'_> {
        let view = &self.view;
        let conventions = repo.zip(self.work()).and_then(|(repo, work)| {
            let read = repo.conventions(work.base, &home.conventions_or(&view.run, view.project()));
            read.inspect_err(|error| {
                tracing::warn!("{} goes without the conventions: {error}", self.member)
            })
            .ok()
        });
        let story = self.attempt().and_then(|attempt| attempt.subject.story());
        let guidance = view.guidance.iter().map(|given| &given.guidance);
        Background {
            goal: &view.plan.goal,
            details: &view.plan.details,
            task_file: view.task_file.as_deref(),
            documents: view.documents.clone(),
            conventions: conventions.unwrap_or_default(),
            guardrails: &view.guardrails,
            gates: &view.gates,
            story,
            is_agents_story: story.is_some_and(|it| view.plan.by_agents.contains(&it.id)),
            guidance: guidance.filter(|it| it.is_owners()).collect(),
        }
    }

    /// Returns the name of the purpose's prompt, and the variables that only it has.
    fn purpose_variables(&self) -> (&'static str, Value) {
        match &self.purpose {
            TurnPurpose::Ballot { entry, round } => {
                // Earlier rounds only: that is what keeps each round blind.
                let earlier = entry.ballots.iter().filter(|ballot| ballot.round < *round);
                let context = json!({
                    "action": entry.action,
                    "summary": entry.action.summary(),
                    "of_attempt": entry.power == Power::Rollback { to: RollbackTarget::Attempt },
                    "trigger": entry.trigger,
                    "in_final_review": self.view.final_review.is_some(),
                    "proposal": format!("{}\nProposed by {}: {}", json!(entry.power), entry.proposer, entry.reason),
                    "evidence": format!("{:#}", json!(entry.evidence)),
                    "ballots": Vec::from_iter(earlier),
                });
                ("ballot", context)
            }
            TurnPurpose::Patrol(patrol) if let Some(round) = self.final_review() => {
                let context = json!({
                    "topic": patrol.topic,
                    "round": round.round,
                    "may_repair": round.may_repair,
                });
                ("final-review", context)
            }
            TurnPurpose::Patrol(patrol) => {
                let context = json!({
                    "topic": patrol.topic,
                    "trigger": patrol.trigger,
                    "has_ended": self.view.why_over().is_some(),
                });
                ("patrol", context)
            }
        }
    }

    fn tampering(&self) -> Option<&Tampering> {
        match &self.attempt()?.hold.as_ref()?.hold_reason {
            HoldReason::BentTests { tampering, .. } => Some(tampering),
            HoldReason::RewrittenHistory { .. } => None,
        }
    }

    /// Returns the commit that the changes are shown from: the attempt's base, or else where the run began.
    fn diff_base(&self) -> Option<&Oid> {
        match self.voted_attempt() {
            Some(_) => Some(self.work()?.base),
            None => self.view.origin.as_ref(),
        }
    }

    fn diff(&self, repo: &Repo) -> Option<String> {
        let work = self.work()?;
        let first = self.tampering().map_or(&[][..], |it| &it.files);
        let judges_it = self.vote().is_some() || self.final_review().is_some();
        let bytes = if judges_it {
            JUDGED_DIFF_BYTES
        } else {
            PATROL_DIFF_BYTES
        };
        let to = work.tree.unwrap_or(work.base);
        repo.diff(self.diff_base()?, to, first, bytes).ok()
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
    fn progress(&self) -> String {
        let stories = &self.view.plan.stories;
        let done = stories.iter().take_while(|it| it.status.is_done()).count();
        let shown = stories.iter().skip(done.saturating_sub(DONE_LISTED));
        lines(shown.map(|it| match it.text.is_empty() {
            true => format!(
                "[{}] {} {}",
                it.status.name(),
                it.id,
                self.label(it, &it.title)
            ),
            false => format!("[{}] {}", it.status.name(), it.id),
        }))
    }

    /// Returns `words` about `story`, marked if the story is an agent's.
    fn label(&self, story: &StorySummary, words: &str) -> String {
        match self.view.plan.by_agents.contains(&story.id) {
            true => format!("(Added by an agent) {words}"),
            false => words.to_owned(),
        }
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
    let title = attempt
        .subject
        .title()
        .filter(|_| attempt.subject.story().is_none());
    let (number, name) = (attempt.number, attempt.subject.name());
    format!("Attempt {number} at {name}\n{}", title.unwrap_or_default())
}

fn lines(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join("\n")
}
