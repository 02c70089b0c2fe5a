//! What the attempts at one piece of work have tried, and why each did not go through.

use ralph_model::fit::{self, Keep};
use ralph_model::turn::TurnResult;
use ralph_model::verify::{GateRun, RetryReason};
use ralph_model::vote::VoteOutcome;
use ralph_model::{AttemptId, Event, text};
use serde::{Deserialize, Serialize};

/// The first attempt is kept, since it usually does most of the work, and then the latest.
const KEPT: usize = 8;
const SUMMARY_BYTES: usize = 4_000;
/// Begins the paragraph in which a later turn describes all of the uncommitted work.
const WHOLE_CHANGE: &str = "whole change";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    /// Oldest first.
    pub past: Vec<PastAttempt>,
    /// The gates that passed on the latest claim, unless that work was undone.
    pub passed_gates: Vec<String>,
    /// What is known so far of the attempt in flight.
    current: PastAttempt,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PastAttempt {
    /// It counts on when blocked work is reopened.
    pub number: u32,
    /// The end of its agent's final message.
    pub summary: String,
    /// `None` if its agent gave up.
    pub setback: Option<RetryReason>,
    /// Why a reviewer failed it.
    pub objection: Option<String>,
    /// The reasons of the members who voted to end or undo it.
    pub ballots: Vec<String>,
    /// Set if the work was given up after this attempt.
    pub blocked: Option<Blocked>,
    /// Whether the check that refused it has passed since.
    pub is_fixed: bool,
    /// Whether its changes are no longer in the tree.
    pub is_undone: bool,
    changed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocked {
    pub reason: String,
    pub saved: Option<String>,
    /// Set once its draft is back in the tree, to the files that other work has changed meanwhile.
    pub restored_without: Option<Vec<String>>,
}

impl Attempts {
    /// Folds in what `event` says of the attempt `id`, before it has ended.
    pub fn apply(&mut self, event: &Event, id: AttemptId) {
        match event {
            Event::TurnEnded { result, .. } => match result {
                TurnResult::Claimed { summary } | TurnResult::Unfinished { summary } => {
                    // An attempt that is started again goes on from the turn before.
                    let both = format!("{}\n\n{summary}", self.current.summary);
                    self.current.summary = text::tail(both.trim(), SUMMARY_BYTES).into_owned();
                    self.current.objection = None;
                }
                TurnResult::Reviewed(verdict) if !verdict.pass => {
                    self.current.objection = Some(verdict.reason.clone());
                }
                _ => {}
            },
            Event::GatesRan { gates, .. } => self.note_gates(gates),
            Event::VoteClosed(vote)
                if vote.proposal().attempt == Some(id) && vote.outcome() == VoteOutcome::Passed =>
            {
                self.current.ballots = vote.reasons_for();
            }
            Event::DraftRestored {
                conflicts,
                is_lost: false,
                ..
            } if let Some(blocked) = self.past.last_mut().and_then(|it| it.blocked.as_mut()) => {
                blocked.restored_without = Some(conflicts.clone());
            }
            Event::WorkUndone { .. } => self.undo(),
            Event::AttemptBegun { .. } if self.current.is_undone => {
                self.current = PastAttempt::default()
            }
            _ => {}
        }
    }

    /// Ends the attempt in flight, which has `changed` the tree or not.
    pub fn end(&mut self, setback: Option<RetryReason>, changed: bool) {
        if let Some(reached) = setback.as_ref().and_then(rank_after_gates) {
            for past in self.past.iter_mut().filter(|past| !past.is_undone) {
                let rank = past.setback.as_ref().and_then(rank_after_gates);
                past.is_fixed |= rank.is_some_and(|rank| rank < reached);
            }
        }
        let ended = PastAttempt {
            number: self.past.last().map_or(0, |last| last.number) + 1,
            setback,
            changed: changed || self.current.changed,
            ..std::mem::take(&mut self.current)
        };
        if self.past.len() == KEPT {
            self.past.remove(1);
        }
        self.past.push(ended);
    }

    /// Notes that the attempt in flight was cut short, and goes on in the next.
    pub fn interrupt(&mut self, changed: bool) {
        self.current.changed |= changed;
    }

    /// Notes that the work was given up. `is_reset` says that its changes have left the tree.
    pub fn block(&mut self, blocked: Blocked, is_reset: bool) {
        if is_reset {
            self.undo();
        }
        self.current = PastAttempt::default();
        if let Some(last) = self.past.last_mut() {
            last.blocked = Some(blocked);
        }
    }

    fn undo(&mut self) {
        self.passed_gates.clear();
        let all = self.past.iter_mut().chain([&mut self.current]);
        all.for_each(|attempt| attempt.is_undone = true);
    }

    fn note_gates(&mut self, gates: &GateRun) {
        self.passed_gates.clone_from(&gates.passed);
        for past in &mut self.past {
            let Some(RetryReason::GateFailed(earlier)) = &past.setback else {
                continue;
            };
            if gates.passed.contains(&earlier.name) {
                past.is_fixed = true;
            } else if let Some(now) = gates.failure.as_ref().filter(|it| it.name == earlier.name) {
                // Only a whole list of the tests that fail now shows that others no longer do.
                let (now_red, was_red) = (&now.tests, &earlier.tests);
                past.is_fixed |= !was_red.is_empty()
                    && !now_red.is_empty()
                    && now_red.count == now_red.first.len()
                    && !was_red.first.iter().any(|it| now_red.first.contains(it));
            }
        }
    }

    /// What earlier reviews have objected to, unless one has passed the work since.
    pub fn objections(&self) -> Vec<String> {
        let open = self.past.iter().filter(|past| !past.is_fixed);
        let objection = |past: &PastAttempt| {
            let words = past.objection.as_ref()?;
            Some(format!("On attempt {}: {words}", past.number))
        };
        open.filter_map(objection).collect()
    }

    /// What the agents have said of the work in the tree, whose latest turn ended with `summary`.
    pub fn summaries(&self, summary: &str) -> String {
        let earlier = self.in_tree().filter(|past| !past.summary.is_empty());
        let mut parts = Vec::from_iter(
            earlier.map(|it| format!("After attempt {}: {}", it.number, it.summary)),
        );
        let latest = self.latest_summary(summary);
        if parts.is_empty() || split_summary(latest).1.is_some() {
            return latest.to_owned();
        }
        parts.push(format!("After this attempt: {latest}"));
        fit::paragraphs(&parts, SUMMARY_BYTES, Keep::Start, "")
    }

    /// Describes all the work in the tree, whose latest turn ended with `summary`.
    ///
    /// That turn was asked to. If it has not, the turns that built the work speak in order, and those that only made a
    /// check pass are summed up.
    pub fn describe_change(&self, summary: &str) -> String {
        let past = self
            .in_tree()
            .map(|it| (it.summary.as_str(), it.changed, it.setback.as_ref()));
        let mut parts: Vec<String> = Vec::new();
        let mut is_fixing = false;
        for (summary, changed, setback) in past.chain([(self.latest_summary(summary), true, None)])
        {
            let part = match split_summary(summary) {
                (_, Some(whole)) => {
                    parts.clear();
                    whole
                }
                _ if !changed => "",
                _ if is_fixing && !parts.is_empty() => "It was then revised to pass the checks.",
                (own, None) => own,
            };
            if !part.is_empty() {
                parts.retain(|earlier| earlier != part);
                parts.push(part.to_owned());
            }
            is_fixing = setback.is_some_and(only_needs_a_fix);
        }
        fit::paragraphs(&parts, SUMMARY_BYTES, Keep::Start, "")
    }

    fn in_tree(&self) -> impl Iterator<Item = &PastAttempt> {
        self.past.iter().filter(|past| !past.is_undone)
    }

    /// A winner's `summary` is from the turns of its approach, which are not among these.
    fn latest_summary<'a>(&'a self, summary: &'a str) -> &'a str {
        Some(self.current.summary.as_str())
            .filter(|it| !it.is_empty())
            .unwrap_or(summary)
    }
}

/// Returns what a final message says of its own turn, and its description of the whole change if it has one.
pub fn split_summary(summary: &str) -> (&str, Option<&str>) {
    let is_mark = |c: char| c.is_whitespace() || "*_#`".contains(c);
    let mut start = 0;
    for line in summary.split_inclusive('\n') {
        let words = summary[start..].trim_start_matches(is_mark);
        if let Some((label, rest)) = words.split_at_checked(WHOLE_CHANGE.len())
            && label.eq_ignore_ascii_case(WHOLE_CHANGE)
            && let Some(rest) = rest
                .trim_start_matches(['*', '_'])
                .strip_prefix([':', '\n'])
        {
            let whole = rest.trim_start_matches(['*', '_']).trim();
            return (
                summary[..start].trim(),
                Some(whole).filter(|it| !it.is_empty()),
            );
        }
        start += line.len();
    }
    (summary.trim(), None)
}

/// How far an attempt with this setback got after the gates: to the judges, the reviewer or the commit.
fn rank_after_gates(setback: &RetryReason) -> Option<u8> {
    match setback {
        RetryReason::JudgeRefused { .. } => Some(1),
        RetryReason::ReviewFailed { .. } => Some(2),
        RetryReason::HookRefused(_)
        | RetryReason::Unstable { .. }
        | RetryReason::Conflict { .. } => Some(3),
        _ => None,
    }
}

/// Whether the agent had called the work complete, and no reader has said otherwise.
fn only_needs_a_fix(setback: &RetryReason) -> bool {
    matches!(setback, RetryReason::GateFailed(_)) || rank_after_gates(setback) == Some(3)
}

#[cfg(test)]
mod tests;
