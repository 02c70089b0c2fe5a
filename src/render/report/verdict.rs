//! Whether the run's branch is fit to merge, in a sentence.

use ralph_model::status::RunState;
use ralph_model::text;

use super::document::{Verdict, VerdictKind};
use crate::render::{only_if, status};
use crate::report::Report;
use crate::report::checks::{Check, CheckKind};

pub fn verdict(report: &Report<'_>) -> Verdict {
    let run = report.run;
    let progress = status::progress(run);
    let is_whole = run.state == RunState::Done && run.stories.done == run.stories.total;
    let has_checkpoint = report.history.checkpoints.iter().any(|done| done.kept);
    let doubts = doubts(report);
    let findings = only_if(!report.checks.is_empty(), " Read the members' findings.");
    let kind = match run.state.has_ended() {
        false => VerdictKind::Unfinished,
        true if !has_checkpoint && !run.is_review && run.finish.is_none() => VerdictKind::Nothing,
        true if !is_whole => VerdictKind::Partial,
        true if doubts.is_empty() => VerdictKind::Ready,
        true => VerdictKind::Check,
    };
    let doubts = doubts.join(", ");
    let mut text = match (kind, run.is_review) {
        _ if run.finish.is_some() && run.state.has_ended() => {
            format!("Finishing has ended: {}.", status::reason(run))
        }
        (VerdictKind::Unfinished, _) => format!("Not finished: {progress}."),
        (VerdictKind::Nothing, _) => {
            format!("Nothing new to merge: no checkpoint was kept; {progress}.")
        }
        (VerdictKind::Partial, false) => format!("Only partly done: {progress}."),
        (VerdictKind::Partial, true) => {
            "The review has ended without clearing the branch.".to_owned()
        }
        (VerdictKind::Ready, false) => {
            format!("Ready to merge: all is done, and has passed its checks.{findings}")
        }
        (VerdictKind::Ready, true) => format!("Reviewed, and no repair is left to make.{findings}"),
        (VerdictKind::Check, false) => format!("Done, but check before you merge: {doubts}."),
        (VerdictKind::Check, true) => format!("Reviewed, but check before you merge: {doubts}."),
    };
    if !report.inbox.is_empty() {
        let things = text::count(report.inbox.len(), "thing needs", "things need");
        text += &format!(" {things} you.");
    }
    Verdict { kind, text }
}

/// Returns all that speaks against the work that is on the branch.
fn doubts(report: &Report<'_>) -> Vec<String> {
    let unverified = (!report.run.verified).then(|| "no gate has checked it".to_owned());
    let red = Some(report.still_red.count).filter(|&count| count > 0);
    let red = red.map(|count| text::count(count, "test is still red", "tests are still red"));
    let counted = counts(&report.checks).filter(|(kind, _)| kind.is_doubt());
    let counted = counted.map(|(_, words)| words);
    unverified.into_iter().chain(red).chain(counted).collect()
}

/// Returns each kind among `checks`, which are sorted, with its count in words: `2 assumptions`.
pub fn counts(checks: &[Check<'_>]) -> impl Iterator<Item = (CheckKind, String)> {
    checks.chunk_by(|a, b| a.kind == b.kind).map(|alike| {
        let kind = alike[0].kind;
        let one = match kind {
            CheckKind::Disputed => "disputed repair",
            CheckKind::Branch => "outside change",
            CheckKind::TestChange => "suspect test change",
            CheckKind::Unreviewed => "missed final review",
            CheckKind::Rejected => "rejected proposal",
            CheckKind::Concern => "concern",
            CheckKind::Assumption => "assumption",
            CheckKind::FinalReview => "final finding",
            CheckKind::Finding => "finding",
        };
        (kind, text::count(alike.len(), one, &format!("{one}s")))
    })
}
