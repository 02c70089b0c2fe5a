//! What a person should hear of, in words.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use ralph_ipc::DaemonKind;
use ralph_model::decision::Decision;
use ralph_model::power::Authority;
use ralph_model::status::{Ending, RunStatus, State};
use ralph_model::turn::{OutageKind, TurnResult};
use ralph_model::vote::{Choice, Outcome};
use ralph_model::{Event, Record, RunId, text};
use serde::{Deserialize, Serialize};

/// Of one sentence of somebody else's.
const SENTENCE_BYTES: usize = 600;
const BLOCKED_NAMED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Kind {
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
    pub event: Kind,
    pub at: Timestamp,
    pub run: Option<RunId>,
    pub project: String,
    /// How the run ended, if that is the news.
    pub state: Option<State>,
    /// One line of ASCII, all in Ralph's own words.
    pub title: String,
    /// Printable lines, which may quote an agent.
    pub text: String,
    /// The command that a person would give next.
    pub next: Option<&'static str>,
}

impl Notice {
    fn new(event: Kind, project: &Path, at: Timestamp, title: String, text: String) -> Self {
        let id = at.as_nanosecond().to_string();
        let project = project.to_string_lossy().into_owned();
        Self {
            id,
            event,
            at,
            run: None,
            project,
            state: None,
            title,
            text,
            next: None,
        }
    }

    pub fn test(project: &Path, now: Timestamp) -> Self {
        let text =
            "Votes that pass, waits on you, a missing daemon and a run's end will be told here.";
        Self::new(
            Kind::Test,
            project,
            now,
            "This is a test".to_owned(),
            text.to_owned(),
        )
    }

    pub(crate) fn missing(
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
        let notice = Self::new(Kind::DaemonMissing, project, now, title, text);
        Self {
            run: Some(run.clone()),
            next: Some("ralph status"),
            ..notice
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

/// Picks a run's notices from its records. It remembers what has been told and is not over yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sieve {
    /// The agents that need a person, as every probe says again.
    stranded: BTreeSet<String>,
    /// Whether the executor has gone away since a turn last ended.
    interrupted: bool,
}

/// A notice's kind, the end of a title that begins with the run, its lines, and the next command.
type News = (Kind, String, Vec<String>, Option<&'static str>);

impl Sieve {
    /// `run` is how the run stands at `record`, or later.
    pub fn sift(&mut self, record: &Record, run: &RunStatus) -> Option<Notice> {
        let (kind, predicate, mut lines, next) = self.news(&record.event, run)?;
        lines.retain(|line| !line.is_empty());
        let title = format!("Run {} {predicate}", run.id);
        Some(Notice {
            id: format!("{}:{}", run.id, record.seq),
            run: Some(run.id.clone()),
            state: if let Event::RunEnded(ending) = &record.event {
                Some(ending.state)
            } else {
                None
            },
            next,
            ..Notice::new(kind, &run.project, record.at, title, lines.join("\n"))
        })
    }

    fn news(&mut self, event: &Event, run: &RunStatus) -> Option<News> {
        match event {
            Event::VoteClosed(decision) if decision.outcome() == Outcome::Passed => {
                return Some(vote(decision));
            }
            Event::RunEnded(ending) => return Some(end(ending, run)),
            Event::RunPaused {
                by: Authority::Executor,
                reason,
                ..
            } => {
                return Some((
                    Kind::PersonNeeded,
                    "is paused".to_owned(),
                    vec![sentence(reason)],
                    None,
                ));
            }
            Event::AgentOut { agent, outage, .. }
                if outage.kind == OutageKind::NeedsPerson
                    && self.stranded.insert(agent.clone()) =>
            {
                let why = sentence(format!(
                    "{agent} cannot work until this is mended: {}",
                    outage.message
                ));
                return Some((
                    Kind::PersonNeeded,
                    "needs you".to_owned(),
                    vec![why],
                    Some("ralph resume"),
                ));
            }
            Event::VoteWaiting { wait: Some(wait) } => {
                let lines = vec![sentence(format!("The {wait}"))];
                return Some((
                    Kind::PersonNeeded,
                    "has a vote that cannot end".to_owned(),
                    lines,
                    Some("ralph votes"),
                ));
            }
            Event::MemberOut {
                member,
                agent,
                message,
            } => {
                let why = sentence(format!(
                    "{member} votes by rule until its agent, {agent}, works again: {message}"
                ));
                return Some((
                    Kind::PersonNeeded,
                    "needs you".to_owned(),
                    vec![why],
                    Some("ralph committee status"),
                ));
            }
            Event::PauseStuck { reason } => {
                let why = sentence(format!(
                    "The committee paused it and cannot look at it again, as {reason}"
                ));
                let lines = vec![
                    why,
                    "Raise the limit and resume the run, or stop it.".to_owned(),
                ];
                return Some((
                    Kind::PersonNeeded,
                    "needs you".to_owned(),
                    lines,
                    Some("ralph resume"),
                ));
            }
            Event::RunInterrupted if !self.interrupted => {
                self.interrupted = true;
                let what = "The executor went away and is back. The run goes on from where it was."
                    .to_owned();
                return Some((
                    Kind::DaemonMissing,
                    "was interrupted".to_owned(),
                    vec![what],
                    None,
                ));
            }
            Event::TurnEnded {
                result: TurnResult::Out(_) | TurnResult::Cancelled,
                ..
            } => {}
            Event::TurnEnded { agent, .. } => {
                self.stranded.remove(agent);
                self.interrupted = false;
            }
            Event::RunResumed { .. } => *self = Self::default(),
            _ => {}
        }
        None
    }
}

fn sentence(foreign: impl AsRef<str>) -> String {
    text::line(foreign.as_ref(), SENTENCE_BYTES)
}

fn vote(decision: &Decision) -> News {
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
    let lines = std::iter::once(sentence(format!(
        "Vote {}: {}",
        proposal.id, proposal.reason
    )))
    .chain(ballots);
    let predicate = format!("has a passed vote: {}", proposal.power.action());
    (
        Kind::VotePassed,
        predicate,
        lines.collect(),
        Some("ralph votes"),
    )
}

fn end(ending: &Ending, run: &RunStatus) -> News {
    let (predicate, next) = match ending.state {
        State::NeedsAnswers => (
            "has questions",
            Some("ralph answer 1A 2B, or your own words"),
        ),
        State::NeedsApproval => ("has a plan to approve", Some("ralph approve")),
        State::Blocked => ("ended with blocked work", Some("ralph resume")),
        State::Limit => ("reached a limit", Some("ralph resume")),
        State::Stopped => ("was stopped", Some("ralph resume")),
        State::Failed => ("failed", Some("ralph resume")),
        State::Done => ("is done", None),
        State::Running | State::Waiting | State::Paused | State::Interrupted => ("has ended", None),
    };
    let mut lines = vec![sentence(&run.title), sentence(&ending.reason)];
    // A run that has gone on since no longer says how it stood.
    if run.state == ending.state {
        lines.extend(if ending.state.needs_a_person() {
            wanted(run)
        } else {
            results(run)
        });
    }
    let kind = if ending.state.needs_a_person() {
        Kind::PersonNeeded
    } else {
        Kind::RunEnded
    };
    (kind, predicate.to_owned(), lines, next)
}

/// The questions that a run asks, or what it has put up for approval.
pub fn wanted(run: &RunStatus) -> Vec<String> {
    let mut lines = Vec::new();
    for (question, number) in run.questions.iter().zip(1..) {
        lines.push(sentence(format!("{number}. {}", question.text)));
        for option in &question.options {
            let mark = if option.letter == question.default {
                " (default)"
            } else {
                ""
            };
            lines.push(format!(
                "   {}. {}{mark}",
                option.letter,
                sentence(&option.text)
            ));
        }
    }
    lines.extend(
        run.to_approve
            .iter()
            .map(|file| sentence(format!("Plan: {}", file.display()))),
    );
    lines.extend(
        run.gates_to_approve
            .iter()
            .map(|gate| sentence(format!("Gate: {}", gate.command))),
    );
    lines
}

fn results(run: &RunStatus) -> Vec<String> {
    let progress = match run.stories.total {
        0 => text::count(run.turns as usize, "turn", "turns"),
        total => format!(
            "{} of {} done",
            run.stories.done,
            text::count(total, "story", "stories")
        ),
    };
    let worked = text::duration(Duration::from_millis(run.worked_ms));
    let cost = if run.usage.cost_usd > 0.0 {
        format!(", {}", run.usage.cost())
    } else {
        String::new()
    };
    let unverified = if run.verified {
        ""
    } else {
        ", unverified (no gates)"
    };
    let mut lines =
        Vec::from_iter(Some(progress).filter(|progress| !run.reason.starts_with(progress)));
    lines.push(sentence(format!(
        "Worked for {worked}{cost}, on {}{unverified}",
        run.branch
    )));
    for work in run.blocked.iter().take(BLOCKED_NAMED) {
        let name = work
            .story
            .as_ref()
            .map_or(&*work.title, |story| story.as_str());
        lines.push(sentence(format!(
            "Blocked: {}: {}",
            text::line(name, 100),
            work.reason
        )));
    }
    if let more @ 1.. = run.blocked.len().saturating_sub(BLOCKED_NAMED) {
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

    /// The positions of the events that are told.
    fn told(events: Vec<Event>) -> Vec<u64> {
        let run = json!({
            "id": "r-1", "project": "/shop", "branch": "b", "title": "Shop", "state": "running", "reason": "",
            "active": [], "stories": {"total": 0, "done": 0, "blocked": 0}, "blocked": [], "verified": true,
            "turns": 0, "usage": {}, "started": NOW, "updated": NOW, "worked_ms": 0, "seq": 0,
        });
        let run = serde_json::from_value(run).unwrap();
        let mut sieve = Sieve::default();
        let record = |(event, seq)| Record {
            seq,
            at: NOW,
            run: "r-1".into(),
            worked_ms: 0,
            event,
        };
        let records = events.into_iter().zip(0..).map(record);
        records
            .filter_map(|record| sieve.sift(&record, &run).map(|_| record.seq))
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
            allowance: None,
        }
    }

    #[test]
    fn an_agent_needs_a_person_once_until_it_has_worked_or_a_person_has_tried() {
        let stranded = || out(OutageKind::NeedsPerson);
        let probe = TurnResult::Out(Outage {
            kind: OutageKind::NeedsPerson,
            message: String::new(),
        });
        let events = vec![
            out(OutageKind::Passing),
            stranded(),
            turn("first", probe),
            turn("fallback", TurnResult::Answered),
            stranded(),
            turn("first", TurnResult::Answered),
            stranded(),
            Event::RunResumed {
                reopened: Vec::new(),
            },
            stranded(),
        ];
        assert_eq!(told(events), [1, 6, 8]);
    }

    #[test]
    fn an_executor_that_keeps_crashing_is_told_of_once() {
        let crash = || Event::RunInterrupted;
        let worked = turn("first", TurnResult::Answered);
        assert_eq!(
            told(vec![crash(), crash(), crash(), worked, crash()]),
            [0, 4]
        );
    }

    #[test]
    fn a_full_disk_is_news_and_a_persons_own_pause_is_not() {
        let pause = |by| Event::RunPaused {
            by,
            reason: String::new(),
            review_at: None,
        };
        assert_eq!(
            told(vec![
                pause(Authority::Operator { user: "pat".into() }),
                pause(Authority::Executor)
            ]),
            [1]
        );
    }
}
