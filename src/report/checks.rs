//! What a person should check by hand before merging.

use std::collections::HashSet;

use ralph_model::need::{Need, NeedKind};
use ralph_model::power::Power;
use ralph_model::status::{PatrolEntry, RunStatus};
use ralph_model::vote::{DecidedBy, VoteEntry, VoteOutcome};
use ralph_model::{Member, Oid, StoryId, VoteId};
use serde::Serialize;

use super::RunHistory;
use super::history::ChangeState;
use crate::inbox::commands::Commands;

#[derive(Debug, PartialEq, Serialize)]
pub struct Check<'a> {
    pub kind: CheckKind,
    pub story: Option<&'a StoryId>,
    pub member: Option<Member>,
    pub vote: Option<&'a VoteId>,
    pub text: String,
}

/// The weightiest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// What the final review left unsettled.
    Disputed,
    /// The branch has more than this run has checked: the work of earlier runs, or later commits.
    Branch,
    /// A suspect change to the tests that is on the branch.
    TestChange,
    /// A member's agent has not read the branch in the final review.
    Unreviewed,
    /// A member's proposal that found no majority.
    Rejected,
    Concern,
    Assumption,
    /// A member's last word in the final review.
    FinalReview,
    /// What a member saw earlier.
    Finding,
}

impl CheckKind {
    /// Whether it speaks against the work. A member's findings may as well say that all is well.
    pub fn is_doubt(self) -> bool {
        self < Self::FinalReview
    }
}

impl<'a> Check<'a> {
    fn new(kind: CheckKind, story: Option<&'a StoryId>, text: impl ToString) -> Self {
        Self {
            kind,
            story,
            member: None,
            vote: None,
            text: text.to_string(),
        }
    }
}

/// Returns what the journal and the votes give cause to check, of the work that is on the branch.
pub fn doubts<'a>(
    run: &'a RunStatus,
    history: &'a RunHistory,
    votes: &'a [VoteEntry],
) -> Vec<Check<'a>> {
    let disputes = || run.needs.iter().filter(|it| it.kind == NeedKind::Disputed);
    let disputed =
        |need: &'a Need| Check::new(CheckKind::Disputed, need.story.as_ref(), &need.text);
    let mut checks = Vec::from_iter(disputes().map(disputed));

    for earlier in &history.earlier_runs {
        let report = Commands::naming(earlier).plain("report");
        let text = format!(
            "it also has the work of an earlier run, and `{report}` says what to check of that"
        );
        checks.push(Check::new(CheckKind::Branch, None, text));
    }

    for change in &history.test_changes {
        if let (Some(tampering), ChangeState::Committed(_)) = (&change.tampering, &change.state)
            && tampering.is_suspect()
        {
            let story = change.story.as_ref();
            checks.push(Check::new(CheckKind::TestChange, story, tampering));
        }
    }

    let is_disputed = |vote: &VoteEntry| match &vote.power {
        Power::Repair { instructions } => {
            disputes().any(|need| need.instructions.as_ref() == Some(instructions))
        }
        _ => false,
    };
    checks.extend(
        votes
            .iter()
            .filter(|it| !is_disputed(it))
            .filter_map(rejected),
    );

    for done in history.checkpoints.iter().filter(|done| done.kept) {
        let evidence = &done.evidence;
        for (kind, texts) in [
            (CheckKind::Concern, &evidence.concerns),
            (CheckKind::Assumption, &evidence.assumptions),
        ] {
            let check = |text| Check::new(kind, done.story.as_ref(), text);
            checks.extend(texts.iter().map(check));
        }
    }
    let mut seen = HashSet::new();
    checks.retain(|check| seen.insert((check.story, check.text.clone())));
    checks.sort_by_key(|check| check.kind);
    checks
}

/// Returns a check if the branch of a run that has ended is at another `tip` than the run left it at.
pub fn moved_branch(run: &RunStatus, history: &RunHistory, tip: &Oid) -> Option<Check<'static>> {
    let checked = history
        .checked_tip
        .as_ref()
        .filter(|it| *it != tip && run.state.has_ended())?;
    let text = format!(
        "it is at {}, and this run has checked it only as it was at {}",
        tip.short(),
        checked.short()
    );
    Some(Check::new(CheckKind::Branch, None, text))
}

fn rejected(vote: &VoteEntry) -> Option<Check<'_>> {
    let member = vote.proposer.parse().ok()?;
    let has_failed = matches!(vote.outcome, VoteOutcome::Rejected | VoteOutcome::Expired);
    let split = if vote.outcome == VoteOutcome::Expired {
        ", and no two members agreed"
    } else {
        ""
    };
    let text = format!("proposed to {}{split}: {}", vote.action, vote.reason);
    has_failed.then(|| Check {
        member: Some(member),
        vote: Some(&vote.id),
        ..Check::new(CheckKind::Rejected, vote.story.as_ref(), text)
    })
}

/// Returns what the members' agents found: each one's last word in the final review, and then the rest, newest first.
pub fn findings(patrols: &[PatrolEntry]) -> Vec<Check<'_>> {
    let mut seen = HashSet::new();
    let mut reviewers = HashSet::new();
    let mut checks = Vec::new();
    for patrol in patrols.iter().rev() {
        let text = patrol.findings.trim();
        let is_last_word = patrol.is_final_review() && reviewers.insert(patrol.member);
        let concerns = patrol.concerns.iter().filter(|_| is_last_word);
        checks.extend(concerns.map(|text| Check {
            member: Some(patrol.member),
            ..Check::new(CheckKind::Concern, None, text)
        }));
        let kind = match patrol.by {
            DecidedBy::Rules if is_last_word => CheckKind::Unreviewed,
            DecidedBy::Agent if is_last_word => CheckKind::FinalReview,
            DecidedBy::Agent if !text.is_empty() && !seen.contains(text) => CheckKind::Finding,
            DecidedBy::Agent | DecidedBy::Rules => continue,
        };
        seen.insert(text);
        let text = match kind {
            CheckKind::Unreviewed => format!("its agent did not read the branch. {text}"),
            _ => text.to_owned(),
        };
        checks.push(Check {
            member: Some(patrol.member),
            vote: patrol.vote.as_ref(),
            ..Check::new(kind, None, text)
        });
    }
    let is_final = |check: &Check<'_>| check.kind == CheckKind::FinalReview;
    checks.sort_by_key(|check| (check.kind, check.member.filter(|_| is_final(check))));
    checks
}
