//! What a member is told. The templates bound every part, and quote all that is not Ralph's own word.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use ralph_config::prompt::{Error, Template};
use ralph_git::Repo;
use ralph_ipc::Home;
use ralph_model::power::{Action, Power, Target};
use ralph_model::verify::{Bend, Doubt};
use ralph_model::vote::VoteEntry;
use ralph_model::work::Subject;
use ralph_model::{AttemptId, Member, Oid, StepId, StoryId, VoteId, text};
use serde_json::{Value, json};

use crate::decide::patrol_schedule::Patrol;
use crate::decide::plan_summary::StoryStatus;
use crate::decide::readings::Measurement;
use crate::decide::run_view::{Attempt, Lane, Phase, RunView};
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

/// What the committee knew when it put a question to a member.
pub struct PromptInput {
    pub member: Member,
    pub purpose: Purpose,
    pub view: RunView,
    pub measurement: Option<Measurement>,
    /// The member's own, from earlier patrols.
    pub notes: Vec<String>,
}

pub enum Purpose {
    Ballot {
        entry: Box<VoteEntry>,
        attempt: Option<AttemptId>,
        round: u8,
    },
    Patrol {
        patrol: Patrol,
    },
}

/// The last checkpoint, and the unfinished work on top of it.
pub struct Work<'a> {
    pub base: &'a Oid,
    pub tree: Option<&'a Oid>,
}

impl PromptInput {
    /// The attempt that is voted on, if one is.
    fn voted_attempt(&self) -> Option<&Attempt> {
        match self.purpose {
            Purpose::Ballot { attempt, .. } => self.view.attempt(attempt?),
            Purpose::Patrol { .. } => None,
        }
    }

    /// The lane of that attempt, or else the first.
    fn lane(&self) -> Option<&Lane> {
        let voted_attempt = self.voted_attempt().map(|attempt| attempt.id);
        let holds_it =
            |lane: &&Lane| lane.attempt.as_ref().map(|attempt| attempt.id) == voted_attempt;
        self.view
            .lanes
            .values()
            .find(|lane| voted_attempt.is_none() || holds_it(lane))
    }

    fn attempt(&self) -> Option<&Attempt> {
        self.lane()?.attempt.as_ref()
    }

    /// The vote and the round, unless it is a patrol.
    pub fn ballot(&self) -> Option<(VoteId, u8)> {
        match &self.purpose {
            Purpose::Ballot { entry, round, .. } => Some((entry.id.clone(), *round)),
            Purpose::Patrol { .. } => None,
        }
    }

    pub fn story(&self) -> Option<&StoryId> {
        match &self.purpose {
            Purpose::Ballot { entry, .. } => entry.story.as_ref(),
            Purpose::Patrol { .. } => None,
        }
    }

    pub fn work(&self) -> Option<Work<'_>> {
        Some(
            match self.attempt().and_then(|attempt| attempt.hold.as_ref()) {
                Some(hold) => Work {
                    base: &hold.base,
                    tree: Some(&hold.tree),
                },
                None => {
                    let base = self
                        .lane()
                        .and_then(|lane| lane.base.as_ref())
                        .or(self.view.base.as_ref())?;
                    Work {
                        base,
                        tree: self.lane().and_then(|lane| lane.tree.as_ref()),
                    }
                }
            },
        )
    }

    /// Blocks, to read logs and the repository.
    pub fn prompt(
        &self,
        home: &Home,
        repo: Option<&Repo>,
        has_clone: bool,
    ) -> Result<String, Error> {
        let log = |step: StepId| {
            ralph_process::log_tail(&home.step_log(&self.view.run, step), LOG_BYTES).ok()
        };
        let failure = self.lane().and_then(|lane| lane.last_failure.as_ref());
        let failure = self
            .bend()
            .and_then(|bend| bend.failure.as_ref())
            .or(failure);
        let facts = json!({
            "has_clone": has_clone,
            "goal": self.view.plan.goal,
            "standing": self.run_status(),
            "plan": self.plan(),
            "gates": lines(self.view.gates.iter().map(|gate| format!("{}: {}", gate.name, gate.command))),
            "attempt": self.attempt().map(describe),
            "activity": self.activity(),
            "events": lines(self.view.recent.iter().cloned()),
            "output": self.lane().and_then(|lane| log(lane.last_turn?)),
            "failure": failure.map(|failure| format!("{failure}\n{}", log(failure.log).unwrap_or_default())),
            "diff": repo.and_then(|repo| self.diff(repo)),
            "diff_is_of_attempt": self.voted_attempt().is_some(),
            "notes": self.notes.join("\n"),
        });
        let (template, mut context) = self.purpose();
        context["member"] = json!(self.member);
        context["charter"] = json!(charter(self.member).trim_end());
        context["dossier"] = json!(DOSSIER.render(&BTreeMap::new(), &facts)?);
        template
            .render(&self.view.prompts, &context)
            .or_else(|error| {
                tracing::warn!("{error}");
                template.render(&BTreeMap::new(), &context)
            })
    }

    fn purpose(&self) -> (Template, Value) {
        match &self.purpose {
            Purpose::Ballot { entry, round, .. } => {
                // Earlier rounds only: that is what keeps each round blind.
                let earlier = entry.ballots.iter().filter(|ballot| ballot.round < *round);
                let context = json!({
                    "action": entry.action,
                    "summary": entry.action.summary(),
                    "of_attempt": entry.power == Power::Rollback { to: Target::Attempt },
                    "trigger": entry.trigger,
                    "proposal": format!("{}\nProposed by {}: {}", json!(entry.power), entry.proposer, entry.reason),
                    "evidence": format!("{:#}", json!(entry.evidence)),
                    "ballots": Vec::from_iter(earlier),
                });
                (BALLOT, context)
            }
            Purpose::Patrol { patrol } => {
                let has_ended = self.view.why_over().is_some();
                let describe =
                    |action: &Action| json!({ "name": action, "summary": action.summary() });
                let powers: Vec<_> = Action::ALL.iter().map(describe).collect();
                let topic = &patrol.topic;
                let trigger = &patrol.trigger;
                (
                    PATROL,
                    json!({ "topic": topic, "trigger": trigger, "has_ended": has_ended, "powers": powers }),
                )
            }
        }
    }

    fn bend(&self) -> Option<&Bend> {
        match &self.attempt()?.hold.as_ref()?.doubt {
            Doubt::BentTests { bend, .. } => Some(bend),
            Doubt::RewrittenHistory { .. } => None,
        }
    }

    fn diff(&self, repo: &Repo) -> Option<String> {
        let work = self.work()?;
        let from = if self.voted_attempt().is_some() {
            work.base
        } else {
            self.view.origin.as_ref()?
        };
        let first = self.bend().map_or(&[][..], |bend| &bend.files);
        repo.diff(from, work.tree.unwrap_or(work.base), first, DIFF_BYTES)
            .ok()
    }

    fn run_status(&self) -> String {
        let RunView {
            phase,
            usage,
            worked,
            plan,
            ..
        } = &self.view;
        let mut facts = vec![match phase {
            Phase::Running => "running".to_owned(),
            Phase::Waiting => "waiting for its agent to be available".to_owned(),
            Phase::Paused { by, reason, .. } => {
                format!("paused by {by}: {}", text::line(reason, 500))
            }
            Phase::Ending => "ending".to_owned(),
            Phase::Ended(ending) => format!(
                "ended as {}: {}",
                ending.state,
                text::line(&ending.reason, 500)
            ),
        }];
        facts.extend(plan.progress());
        facts.push(format!("{} of work", text::duration(*worked)));
        facts.push(format!(
            "reported spend: {} tokens, {}",
            usage.tokens(),
            usage.cost()
        ));
        let disk = self
            .measurement
            .as_ref()
            .and_then(|measurement| measurement.disk);
        facts.extend(disk.map(|disk| format!("{} MiB of disk free", disk.free_mib())));
        facts.join("\n")
    }

    /// From a little before the first unfinished story, since a long plan is cut.
    fn plan(&self) -> String {
        let stories = &self.view.plan.stories;
        let done = stories
            .iter()
            .take_while(|item| !matches!(item.status, StoryStatus::Open | StoryStatus::Blocked));
        let shown = stories
            .iter()
            .skip(done.count().saturating_sub(20))
            .take(200);
        lines(shown.map(|item| format!("[{}] {} {}", item.status.name(), item.id, item.title)))
    }

    fn activity(&self) -> Option<String> {
        let measurement = self.measurement.as_ref()?;
        let turn = self.lane()?.turn.as_ref()?;
        let reading = measurement.turns.as_ref()?.get(&turn.id)?;
        let ago = |time| format!("{} ago", text::duration(between(time, measurement.at)));
        let mut facts = vec![format!("step: {}", turn.step)];
        let activity = &turn.activity;
        facts.push(format!(
            "last output: {}",
            activity
                .last_output()
                .map_or_else(|| "none yet".to_owned(), ago)
        ));
        facts.extend(
            reading
                .last_change
                .and(activity.last_change())
                .map(|time| format!("last file change: {}", ago(time))),
        );
        let left = activity
            .waits_until()
            .filter(|&until| until > measurement.at)
            .map(|until| between(measurement.at, until));
        facts.extend(
            left.map(|left| format!("waiting for a tool, for at most {}", text::duration(left))),
        );
        facts.push(format!(
            "CPU: {:.1}% of a core",
            turn.activity.cpu_share(measurement.at, reading) * 100.0
        ));
        facts.push(format!("memory: {} MiB", reading.rss_bytes >> 20));
        facts.push(format!(
            "repeats of the latest tool call: {}",
            reading.repeats
        ));
        facts.push(format!("processes: {}", reading.processes.join(", ")));
        Some(facts.join("\n"))
    }
}

fn describe(attempt: &Attempt) -> String {
    let details = match &attempt.subject {
        Subject::Story(story) => {
            let criteria = lines(
                story
                    .criteria
                    .iter()
                    .map(|criterion| format!("- {criterion}")),
            );
            let title = text::line(&story.title, 300);
            let description = text::head(&story.description, 3000);
            format!("{title}\n{description}\nAcceptance criteria:\n{criteria}")
        }
        other => other.title().unwrap_or_default(),
    };
    format!(
        "Attempt {} at {}\n{details}",
        attempt.number,
        attempt.subject.name()
    )
}

fn lines(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join("\n")
}
