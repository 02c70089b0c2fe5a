//! Selecting the records that become notices, and wording them.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::DaemonKind;
use ralph_model::decision::Decision;
use ralph_model::fit::{self, Keep};
use ralph_model::fleet::DispatchState;
use ralph_model::need::NeedKind;
use ralph_model::power::Authority;
use ralph_model::status::{Ending, RunState, RunStatus};
use ralph_model::turn::{OutageKind, TurnResult};
use ralph_model::vote::{Choice, VoteOutcome};
use ralph_model::{Event, Record, RunId, StoryId, planning, text};
use serde::{Deserialize, Serialize};

/// The most bytes of one line that quotes an agent or the user.
const SENTENCE_BYTES: usize = 600;
/// So that the end of a question, where its options are, fits in the shortest message that a service takes.
const QUESTION_BYTES: usize = 1_500;
const MAX_BLOCKED_LISTED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum NoticeKind {
    #[serde(rename = "vote.passed")]
    VotePassed,
    #[serde(rename = "person.needed")]
    PersonNeeded,
    #[serde(rename = "daemon.missing")]
    DaemonMissing,
    #[serde(rename = "run.ended")]
    RunEnded,
    #[serde(rename = "test")]
    Test,
}

/// As JSON, it is what a command or a plain webhook gets.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
    /// The same in every try.
    pub id: String,
    pub event: NoticeKind,
    pub at: Timestamp,
    pub run: Option<RunId>,
    pub project: String,
    /// How the run ended, for a notice of its end.
    pub state: Option<RunState>,
    /// The story that needs a person, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub story: Option<StoryId>,
    /// One line of ASCII, all in Ralph's own words.
    pub title: String,
    /// Printable lines, which may quote an agent.
    pub text: String,
    /// The command that a person would give next.
    pub next: Option<String>,
}

impl Notice {
    fn new(event: NoticeKind, project: &Path, at: Timestamp, title: String, text: String) -> Self {
        Self {
            id: at.as_nanosecond().to_string(),
            event,
            at,
            run: None,
            project: project.to_string_lossy().into_owned(),
            state: None,
            story: None,
            title,
            text,
            next: None,
        }
    }

    pub fn test(project: &Path, now: Timestamp) -> Self {
        let text = "Votes that pass, waits on you, a missing daemon and a run's end will be reported here.";
        let title = "This is a test".to_owned();
        Self::new(NoticeKind::Test, project, now, title, text.to_owned())
    }

    pub(crate) fn daemon_missing(
        daemon: DaemonKind,
        lasted: Duration,
        run: &RunId,
        project: &Path,
        now: Timestamp,
    ) -> Self {
        let title = format!("Run {run} is missing its {daemon}");
        let text = format!(
            "It has not answered for {}, and no run advances without it.",
            text::duration(lasted)
        );
        Self {
            run: Some(run.clone()),
            next: Some("ralph status".to_owned()),
            ..Self::new(NoticeKind::DaemonMissing, project, now, title, text)
        }
    }

    /// The title, and the name of the project.
    pub fn heading(&self) -> String {
        let name = Path::new(&self.project)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        format!("{} ({})", self.title, text::line(&name, 100))
    }
}

/// Selects a run's notices from its records, and reports a lasting problem only once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NoticeFilter {
    /// The agents that need a person. Every probe of one reports it again.
    #[serde(rename = "stranded")]
    needs_person: BTreeSet<String>,
    /// Whether the executor has gone away since a turn last ended.
    interrupted: bool,
    /// Whether steps wait for a fleet, and the user has been told.
    lacks_fleet: bool,
}

/// The parts of a notice that depend on its event.
struct Wording {
    kind: NoticeKind,
    /// What follows `Run ID` in the title.
    predicate: String,
    lines: Vec<String>,
    next: Option<String>,
}

impl Wording {
    fn person_needed(predicate: &str, why: &str, next: Option<&str>) -> Self {
        Self {
            kind: NoticeKind::PersonNeeded,
            predicate: predicate.to_owned(),
            lines: vec![sentence(why)],
            next: next.map(str::to_owned),
        }
    }
}

impl NoticeFilter {
    /// The notice for `record`, if it needs one. `run` is how the run stands at `record`, or later.
    pub fn select_notice(&mut self, record: &Record, run: &RunStatus) -> Option<Notice> {
        let mut wording = self.wording(&record.event, run)?;
        wording.lines.retain(|line| !line.is_empty());
        let title = format!("Run {} {}", run.id, wording.predicate);
        let text = wording.lines.join("\n");
        Some(Notice {
            id: format!("{}:{}", run.id, record.seq),
            run: Some(run.id.clone()),
            state: match &record.event {
                Event::RunEnded(ending) => Some(ending.state),
                _ => None,
            },
            story: match &record.event {
                Event::WorkBlocked { story, .. } => story.clone(),
                _ => None,
            },
            next: wording.next,
            ..Notice::new(wording.kind, &run.project, record.at, title, text)
        })
    }

    fn wording(&mut self, event: &Event, run: &RunStatus) -> Option<Wording> {
        let needs_you = |why: &str, next| Wording::person_needed("needs you", why, Some(next));
        Some(match event {
            Event::VoteClosed(decision) if decision.outcome() == VoteOutcome::Passed => {
                vote(decision)
            }
            Event::RunEnded(ending) => end(ending, run),
            Event::WorkBlocked {
                story: Some(story), ..
            } => blocked_story(story, run)?,
            Event::RunPaused {
                by: Authority::Executor,
                reason,
                ..
            } => Wording::person_needed("is paused", reason, None),
            Event::AgentOut { agent, outage, .. }
                if outage.kind == OutageKind::NeedsPerson
                    && self.needs_person.insert(agent.clone()) =>
            {
                let why = format!(
                    "{agent} cannot work until this is fixed: {}",
                    outage.message
                );
                needs_you(&why, "ralph resume")
            }
            Event::StepDispatched {
                dispatch: DispatchState::Waiting { why },
                ..
            } if !self.lacks_fleet => {
                self.lacks_fleet = true;
                needs_you(&format!("Its steps wait, since {why}"), "ralph doctor")
            }
            Event::StepDispatched {
                dispatch: DispatchState::Running { .. },
                ..
            } => {
                self.lacks_fleet = false;
                return None;
            }
            Event::VoteWaiting { wait: Some(wait) } => {
                let why = format!("The {wait}");
                Wording::person_needed("has a vote that cannot end", &why, Some("ralph votes"))
            }
            Event::MemberOut {
                member,
                agent,
                message,
            } => {
                let why = format!(
                    "{member} votes by rule until its agent, {agent}, works again: {message}"
                );
                needs_you(&why, "ralph committee status")
            }
            Event::PauseStuck { reason } => {
                let why =
                    format!("The committee paused it and cannot look at it again, as {reason}");
                let mut wording = needs_you(&why, "ralph resume");
                wording
                    .lines
                    .push("Raise the limit and resume the run, or stop it.".to_owned());
                wording
            }
            Event::RunInterrupted if !self.interrupted => {
                self.interrupted = true;
                let what = "The executor went away and is back. The run goes on from where it was.";
                Wording {
                    kind: NoticeKind::DaemonMissing,
                    predicate: "was interrupted".to_owned(),
                    lines: vec![what.to_owned()],
                    next: None,
                }
            }
            Event::TurnEnded { agent, result, .. }
                if !matches!(result, TurnResult::Out(_) | TurnResult::Cancelled) =>
            {
                self.needs_person.remove(agent);
                self.interrupted = false;
                return None;
            }
            Event::RunResumed { .. } => {
                *self = Self::default();
                return None;
            }
            _ => return None,
        })
    }
}

fn sentence(quoted: impl AsRef<str>) -> String {
    text::line(quoted.as_ref(), SENTENCE_BYTES)
}

fn vote(decision: &Decision) -> Wording {
    let proposal = decision.proposal();
    let ballots = decision.ballots();
    let last_round = ballots.iter().map(|ballot| ballot.round).max();
    let counted = ballots
        .iter()
        .filter(|ballot| Some(ballot.round) == last_round);
    let ballots = counted.map(|ballot| {
        let stance = match ballot.vote {
            Choice::Approve => "approves",
            Choice::Reject => "rejects",
            Choice::Abstain => "abstains",
        };
        sentence(format!("{} {stance}: {}", ballot.member, ballot.reason))
    });
    let reason = sentence(format!("Vote {}: {}", proposal.id, proposal.reason));
    Wording {
        kind: NoticeKind::VotePassed,
        predicate: format!("has a passed vote: {}", proposal.power.action()),
        lines: [reason].into_iter().chain(ballots).collect(),
        next: Some("ralph votes".to_owned()),
    }
}

/// A story's question, or its work that a person could accept. One that has merely failed waits for the run's end.
fn blocked_story(story: &StoryId, run: &RunStatus) -> Option<Wording> {
    let need = run
        .needs
        .iter()
        .find(|it| it.story.as_ref() == Some(story))?;
    let name = text::line(story.as_str(), 100);
    let id = if text::is_plain_id(&name) {
        &name
    } else {
        "ID"
    };
    let (predicate, lead, next) = match need.kind {
        NeedKind::Question => (
            "has a question",
            "asks",
            format!("ralph answer --story {id} TEXT"),
        ),
        NeedKind::SetAside => (
            "has set work aside",
            "is blocked",
            format!("ralph accept {id}"),
        ),
        _ => return None,
    };
    let quoted = fit::cut(
        &need.text,
        QUESTION_BYTES,
        Keep::End,
        "`ralph inbox` has all of it",
    );
    let mut lines = vec![format!("{name} {lead}:")];
    lines.extend(quoted.lines().map(|line| text::line(line, QUESTION_BYTES)));
    Some(Wording {
        kind: NoticeKind::PersonNeeded,
        predicate: predicate.to_owned(),
        lines,
        next: Some(next),
    })
}

fn end(ending: &Ending, run: &RunStatus) -> Wording {
    let (predicate, next) = match ending.state {
        RunState::NeedsAnswers => (
            "has questions",
            Some("ralph answer 1A 2B, or your own words"),
        ),
        RunState::NeedsApproval => ("has a plan to approve", Some("ralph approve")),
        RunState::Blocked => ("ended with blocked work", Some("ralph resume")),
        RunState::Limit => ("reached a limit", Some("ralph resume")),
        RunState::Stopped => ("was stopped", Some("ralph resume")),
        RunState::Failed => ("failed", Some("ralph resume")),
        RunState::Done => ("is done", None),
        RunState::Running | RunState::Waiting | RunState::Paused | RunState::Interrupted => {
            ("has ended", None)
        }
    };
    let mut lines = vec![sentence(&run.title), sentence(&ending.reason)];
    let (kind, details) = if ending.state.needs_a_person() {
        (NoticeKind::PersonNeeded, questions_and_approvals(run))
    } else {
        (NoticeKind::RunEnded, result_lines(run))
    };
    // The status of a run that has gone on since no longer says how it stood.
    if run.state == ending.state {
        lines.extend(details);
    }
    Wording {
        kind,
        predicate: predicate.to_owned(),
        lines,
        next: next.map(str::to_owned),
    }
}

/// The questions that a run asks, or what it has put up for approval.
pub fn questions_and_approvals(run: &RunStatus) -> Vec<String> {
    let mut lines = planning::listed(&run.questions);
    for file in &run.to_approve {
        lines.push(sentence(format!("Plan: {}", file.display())));
    }
    for gate in &run.gates_to_approve {
        lines.push(sentence(format!("Gate: {}", gate.command)));
    }
    lines
}

fn result_lines(run: &RunStatus) -> Vec<String> {
    let progress = match run.stories.total {
        0 => text::count(run.turns as usize, "turn", "turns"),
        total => format!(
            "{} of {} done",
            run.stories.done,
            text::count(total, "story", "stories")
        ),
    };
    let worked = text::duration(Duration::from_millis(run.worked_ms));
    let mut effort = format!("Worked for {worked}");
    if run.usage.cost_usd > 0.0 {
        effort += &format!(", {}", run.usage.cost());
    }
    effort += &format!(", on {}", run.branch);
    if !run.verified {
        effort += ", unverified (no gates)";
    }
    let mut lines =
        Vec::from_iter(Some(progress).filter(|progress| !run.reason.starts_with(progress)));
    lines.push(sentence(effort));
    let disputed = run
        .needs
        .iter()
        .filter(|need| need.kind == NeedKind::Disputed);
    lines.extend(disputed.map(|need| sentence(format!("Disputed: {}", need.text))));
    for work in run.blocked.iter().take(MAX_BLOCKED_LISTED) {
        let name = text::line(
            work.story.as_ref().map_or(&work.title, StoryId::as_str),
            100,
        );
        lines.push(sentence(format!("Blocked: {name}: {}", work.reason)));
    }
    if let more @ 1.. = run.blocked.len().saturating_sub(MAX_BLOCKED_LISTED) {
        lines.push(format!("Blocked: {more} more"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use ralph_model::LaneId;
    use ralph_model::turn::{Outage, Usage};
    use serde_json::json;

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    /// The positions of the events that become notices.
    fn selected(events: Vec<Event>) -> Vec<u64> {
        let run = json!({
            "id": "r-1", "project": "/shop", "branch": "b", "title": "Shop", "state": "running", "reason": "",
            "active": [], "stories": {"total": 0, "done": 0, "blocked": 0}, "blocked": [], "verified": true,
            "turns": 0, "usage": {}, "started": NOW, "updated": NOW, "worked_ms": 0, "seq": 0,
            "in_worktree": false, "questions": [], "to_approve": [], "gates_to_approve": [],
        });
        let run = serde_json::from_value(run).unwrap();
        let mut filter = NoticeFilter::default();
        let record = |(event, seq)| Record {
            seq,
            at: NOW,
            run: "r-1".into(),
            worked_ms: 0,
            event,
        };
        let records = events.into_iter().zip(0..).map(record);
        records
            .filter_map(|record| filter.select_notice(&record, &run).map(|_| record.seq))
            .collect()
    }

    fn out(kind: OutageKind) -> Event {
        Event::AgentOut {
            agent: "first".into(),
            outage: Outage {
                kind,
                message: String::new(),
            },
            retry_at: NOW,
        }
    }

    fn turn(agent: &str, result: TurnResult) -> Event {
        let lane = LaneId::CHECKOUT;
        let usage = Usage::default();
        Event::TurnEnded {
            lane,
            agent: agent.into(),
            result,
            usage,
            quota_usage: None,
        }
    }

    #[test]
    fn an_agent_needs_a_person_once_until_it_has_worked_or_a_person_has_tried() {
        let needs_person = || out(OutageKind::NeedsPerson);
        let probe = TurnResult::Out(Outage {
            kind: OutageKind::NeedsPerson,
            message: String::new(),
        });
        let events = vec![
            out(OutageKind::Transient),
            needs_person(),
            turn("first", probe),
            turn("fallback", TurnResult::Answered),
            needs_person(),
            turn("first", TurnResult::Answered),
            needs_person(),
            Event::RunResumed {
                reopened: Vec::new(),
            },
            needs_person(),
        ];
        assert_eq!(selected(events), [1, 6, 8]);
    }

    #[test]
    fn an_executor_that_keeps_crashing_is_reported_once() {
        let crash = || Event::RunInterrupted;
        let worked = turn("first", TurnResult::Answered);
        assert_eq!(
            selected(vec![crash(), crash(), crash(), worked, crash()]),
            [0, 4]
        );
    }

    #[test]
    fn a_full_disk_is_reported_and_a_persons_own_pause_is_not() {
        let pause = |by| Event::RunPaused {
            by,
            reason: String::new(),
            review_at: None,
        };
        assert_eq!(
            selected(vec![
                pause(Authority::Operator { user: "pat".into() }),
                pause(Authority::Executor)
            ]),
            [1]
        );
    }
}
