//! The sentence that says what each event means.

use std::time::Duration;

use ralph_model::decision::Decision;
use ralph_model::query::QueryAnswer;
use ralph_model::test_results::TestSummary;
use ralph_model::train::{Guess, TrainProgress};
use ralph_model::turn::{OutageKind, TurnResult};
use ralph_model::verify::GateRun;
use ralph_model::vote::{Choice, VoteOutcome};
use ralph_model::work::WorkItem;
use ralph_model::{Event, StoryId, text};

use super::{Clock, name, optional, path, prose, spend, votes};

/// Returns one printable line that says what happened, and to which work.
pub fn sentence(event: &Event, about: Option<&str>, clock: &Clock) -> String {
    let sentence = describe(event, clock);
    match about {
        Some(work) => text::line(&format!("{}: {sentence}", name(work)), 2000),
        None => text::line(&sentence, 2000),
    }
}

#[expect(
    clippy::too_many_lines,
    reason = "one match with no wildcard, so that a new event does not compile without its sentence"
)]
fn describe(event: &Event, clock: &Clock) -> String {
    use Event as E;
    match event {
        E::RunCreated(launch) => format!(
            "run created in {} on {}",
            path(&launch.project),
            launch.branch
        ),
        E::RunPrepared { dir, base, .. } => {
            format!("working in {} from commit {}", path(dir), base.short())
        }
        E::BaselineRan {
            gates,
            is_replay: true,
            ..
        } => format!("on the replayed work, {}", gate_run(gates)),
        E::BaselineRan { gates, .. } => format!("before any work, {}", gate_run(gates)),
        E::RunConfigured { .. } => "the configuration was read again".to_owned(),
        E::PlanChanged { plan } => format!(
            "the task file now has {}",
            text::count(plan.stories.len(), "story", "stories")
        ),
        E::FinishAdvanced { progress } => progress.to_string(),
        E::ResumeSkipped {} => "not resumed: no work is left".to_owned(),
        E::PlanEdited(edit) => format!("the task file was edited: {edit}"),
        E::RunResumed { reopened } if reopened.is_empty() => "resumed".to_owned(),
        E::RunResumed { reopened } => format!(
            "resumed, reopening {}",
            text::first_few(&Vec::from_iter(reopened.iter().map(StoryId::as_str)))
        ),
        E::CheckoutReleased { head, .. } => {
            format!("the checkout was handed back at commit {}", head.short())
        }
        E::CheckoutAdopted { changed, .. } if changed.is_empty() => {
            "the checkout was taken up again".to_owned()
        }
        E::CheckoutAdopted { changed, .. } => {
            format!("adopted a person's changes to {}", text::first_few(changed))
        }
        E::RunInterrupted => "the executor went away; the run goes on from where it was".to_owned(),
        E::RunCrashed => "the executor had crashed while this run was working".to_owned(),
        E::RunEnding(end) => format!("the run is ending ({}){}", end.state, because(&end.reason)),
        E::RunEnded(end) => format!("the run ended ({}){}", end.state, because(&end.reason)),
        E::Notice { text } | E::ProjectAmended { summary: text, .. } => text.clone(),

        E::RunPaused {
            by,
            reason,
            review_at: None,
        } => format!("paused by {by}{}", because(reason)),
        E::RunPaused {
            by,
            reason,
            review_at: Some(at),
        } => format!(
            "paused by {by}{} (looked at again {})",
            because(reason),
            clock.date(*at)
        ),
        E::RunWaiting {
            reason,
            until,
            needs_person: false,
            ..
        } => format!("waiting until {}{}", clock.date(*until), because(reason)),
        E::RunWaiting { reason, .. } => format!(
            "waiting for you{}; `ralph resume` tries again now",
            because(reason)
        ),
        E::AgentOut {
            agent,
            outage,
            retry_at,
        } => {
            format!(
                "{agent} {}{} (next try {})",
                outage_kind(outage.kind),
                because(&outage.message),
                clock.date(*retry_at)
            )
        }
        E::MemberOut {
            member,
            agent,
            message,
        } => format!("{member}'s agent, {agent}, needs you{}", because(message)),
        E::ClockSetBack { by_ms } => {
            format!(
                "the clock went back by {}; waits last no longer for it",
                text::duration(Duration::from_millis(*by_ms))
            )
        }

        E::AttemptBegun {
            subject, number, ..
        } => attempt(subject, *number),
        E::StepStarted { step, agent, .. } => {
            format!("{step} started{}", optional(", by ", agent.as_ref()))
        }
        E::StepDispatched { dispatch, .. } => dispatch.to_string(),
        E::TurnEnded { result, usage, .. } if let Some(spent) = spend(usage) => {
            format!("{} ({spent})", turn(result))
        }
        E::TurnEnded { result, .. } => turn(result),
        E::TurnSpending { usage, .. } => {
            format!("so far in this turn: {}", spend(usage).unwrap_or_default())
        }
        E::TurnRepeating { call, times, .. } => {
            format!("the same call and result {times} times in a row: {call}")
        }
        E::TurnNoted { note, .. } => format!("note: {}", prose(note.gist())),
        E::AttemptSnapshotted { tree, .. } => format!("the work so far is tree {}", tree.short()),
        E::GatesRan { gates, .. } => gate_run(gates),
        E::TestsAudited {
            tampering: None, ..
        } => "the changes to tests hide nothing".to_owned(),
        E::TestsAudited {
            tampering: Some(tampering),
            ..
        } if !tampering.is_suspect() => {
            format!("the changes to tests look honest: {tampering}")
        }
        E::TestsAudited {
            tampering: Some(tampering),
            ..
        } => format!("the changes to tests are suspect: {tampering}"),
        E::ReviewLost { reason, .. } => format!("the reviewer gave no verdict{}", because(reason)),
        E::AttemptHeld { hold_reason, .. } => format!("held for a vote: {hold_reason}"),
        E::CommitRefused { failure, .. } => format!("the commit was refused: {failure}"),
        E::CommitDeferred { files, .. } => format!(
            "{} changed after the gates; checking again",
            text::first_few(files)
        ),
        E::AttemptEnded {
            setback: Some(setback),
            ..
        } => setback.to_string(),
        E::AttemptEnded { .. } => "the attempt ended".to_owned(),

        E::WorkAccepted {
            commit,
            empty: true,
            ..
        } => format!("done with no change, at commit {}", commit.short()),
        E::WorkAccepted {
            commit,
            story: Some(_),
            ..
        } => format!("done, in commit {}", commit.short()),
        E::WorkAccepted { commit, .. } => format!("committed as {}", commit.short()),
        E::WorkBlocked { reason, saved, .. } => {
            format!("blocked{}{}", because(reason), saved_as(saved))
        }
        E::WorkUndone { saved, .. } => format!("back at the last checkpoint{}", saved_as(saved)),
        E::RunRewound {
            from, base, saved, ..
        } => format!(
            "the branch went from {} to {}{}",
            from.short(),
            base.short(),
            saved_as(saved)
        ),
        E::StoryDropped { reason, saved, .. } => {
            format!("dropped{}{}", because(reason), saved_as(saved))
        }
        E::StoryReopened {
            story,
            accepted: Some(_),
            ..
        } => format!("the work on {} was accepted", name(story)),
        E::StoryReopened { story, .. } => format!("{} was answered", name(story)),
        E::DraftRestored { is_lost: true, .. } => "git no longer has the draft".to_owned(),
        E::DraftRestored { conflicts, .. } => {
            let conflicts = (!conflicts.is_empty()).then(|| text::first_few(conflicts));
            format!(
                "the draft is back{}",
                optional(", but other work has changed ", conflicts)
            )
        }
        E::FinalReviewBegun(begun) => format!(
            "final review{}: the members read the branch from {} to {}",
            optional(", round ", Some(begun.round).filter(|round| *round > 1)),
            begun.base.short(),
            begun.tip.short()
        ),
        E::FinalReviewEnded { disputed, .. } if disputed.is_empty() => {
            "the members have reported".to_owned()
        }
        E::FinalReviewEnded { disputed, .. } => format!(
            "the members have reported, and leave {} to you",
            text::count(disputed.len(), "repair", "repairs")
        ),
        E::FinalReviewCancelled {} => {
            "the final review is put off, since the work has changed".to_owned()
        }
        E::MemberBack { member } => format!("{member}'s agent is asked again"),
        E::RepairQueued { instructions } => format!("a repair is next{}", because(instructions)),
        E::WorktreeCreated { lane, base, .. } => {
            format!("worktree {lane} is ready at commit {}", base.short())
        }
        E::WorktreeRemoved { lane, saved } => {
            format!("worktree {lane} was removed{}", saved_as(saved))
        }
        E::WorktreeRebuilt { .. } => "the worktree had been removed, and was made again".to_owned(),
        E::WorkRebased { base, .. } => format!("carried the work onto commit {}", base.short()),
        E::TrainAdvanced { progress, .. } => in_train(progress),
        E::ApproachBuilt { entry, .. } if entry.green => name(&entry.name) + " passed the gates",
        E::ApproachBuilt { entry, .. } => {
            name(&entry.name) + " was given up" + &because(&entry.report)
        }

        E::QueryAnswered { query, answer, .. } => {
            format!("{}: {}", name(query.title()), answered(answer))
        }
        E::HatEmitted { hat, signal } => format!(
            "{hat} emitted {}{}",
            name(&signal.topic),
            because(&signal.payload)
        ),
        E::HatTookNotes => "the hat took notes".to_owned(),
        E::HatHandedOn { .. } => "the turn is over, with no checkpoint".to_owned(),
        E::HatPublished { message, routing } => super::hats::published(message, routing),
        E::HooksRan { blocker: None, .. } => "the hooks ran".to_owned(),
        E::HooksRan {
            blocker: Some(failure),
            ..
        } => format!("the hook {failure}"),
        E::PlanResponded { response } => response.to_string(),
        E::PlanRead(plan) => format!("the plan was read: {plan}"),
        E::PlanAdvanced { progress } => progress.to_string(),

        E::VoteRequested { power, reason } => format!(
            "asked for a vote to {}{}",
            super::power(power),
            because(reason)
        ),
        E::VoteWaiting { wait: Some(wait) } => wait.to_string(),
        E::VoteWaiting { wait: None } => "no vote waits any more".to_owned(),
        E::VoteClosed(decision) => closed_vote(decision),
        E::OrderAccepted(order) => format!(
            "{} ordered {}{}",
            order.by,
            order
                .response
                .map_or_else(|| super::power(&order.power), |it| it.to_string()),
            because(&order.reason)
        ),
        E::OrderRefused {
            power, user, why, ..
        } => format!("refused {user}'s {}{}", super::power(power), because(why)),
        E::OrderChecked { order, .. } => format!("order {order} can be carried out"),
        E::OrderObeyed { effect, .. } => effect.done.clone(),
        E::OrderUndone { order, summary, .. } => {
            format!("order {order} was undone{}", because(summary))
        }
        E::OrderFailed { order, why } => {
            format!("order {order} could not be carried out{}", because(why))
        }
        E::MemberSpent { member, usage } => format!(
            "{member} spent {}",
            spend(usage).as_deref().unwrap_or("nothing")
        ),
        E::GuidanceGiven(guidance) => {
            let stories = Vec::from_iter(guidance.stories.iter().map(StoryId::as_str));
            let stories = optional(
                " for ",
                (!stories.is_empty()).then(|| text::first_few(&stories)),
            );
            format!(
                "guidance from {}{stories}{}",
                guidance.by,
                because(&guidance.text)
            )
        }
        E::StorySplit { story, parts } => {
            let parts = text::first_few(&Vec::from_iter(parts.iter().map(StoryId::as_str)));
            format!("{} was split into {parts}", name(story))
        }
        E::GuidanceRemoved { id, by } => format!("{by} removed guidance {id}"),
        E::StoryAdded { story, needed_by } => match needed_by {
            Some(other) => format!(
                "an agent added {}, which {} needs",
                name(story),
                name(other)
            ),
            None => format!(
                "an agent added {}, which waits behind your stories",
                name(story)
            ),
        },
        E::PauseStuck { reason } => format!("only a person can end this pause{}", because(reason)),
    }
}

fn attempt(subject: &WorkItem, number: u32) -> String {
    match subject.title() {
        None => format!("turn {number}"),
        Some(title) if number == 1 => name(&title),
        Some(title) => format!("{} (attempt {number})", name(&title)),
    }
}

/// Gives the reason that won: the proposal's, or that of a member who was against it.
fn closed_vote(decision: &Decision) -> String {
    let proposal = decision.proposal();
    let ballots = decision.ballots();
    let outcome = decision.outcome();
    let against = ballots
        .iter()
        .rfind(|ballot| outcome == VoteOutcome::Rejected && ballot.vote == Choice::Reject);
    let reason = against.map_or(&proposal.reason, |ballot| &ballot.reason);
    let id = &proposal.id;
    let action = proposal.power.action();
    let count = votes::count(ballots);
    format!(
        "vote {id} to {action}: {outcome} {count}{}",
        because(reason)
    )
}

fn answered(answer: &QueryAnswer) -> String {
    match answer {
        QueryAnswer::Document(_) => "answered".to_owned(),
        QueryAnswer::Questions(asked) => text::count(asked.len(), "question", "questions"),
        QueryAnswer::Unchanged => "it needs no change".to_owned(),
        QueryAnswer::Approaches(names) => text::first_few(names),
        QueryAnswer::Ranking { ranking, reason } => ranking.join(" > ") + &because(reason),
        QueryAnswer::Nothing { reason } => format!("no usable answer{}", because(reason)),
    }
}

fn turn(result: &TurnResult) -> String {
    // An agent's conclusion is at the end of what it says.
    let last_line = |summary: &str| {
        let line = summary.trim().lines().last().unwrap_or_default();
        because(&text::tail(line, 200))
    };
    match result {
        TurnResult::Claimed { summary } => {
            format!("the agent claims it is done{}", last_line(summary))
        }
        TurnResult::Unfinished { summary } => format!("the turn ended{}", last_line(summary)),
        TurnResult::GaveUp { reason, .. } => format!("the agent gave up{}", because(reason)),
        TurnResult::Reviewed(verdict) if verdict.pass => {
            let concerns = text::count(verdict.concerns.len(), "concern", "concerns");
            let concerns = optional(
                ", with ",
                (!verdict.concerns.is_empty()).then_some(concerns),
            );
            format!("review passed{concerns}{}", because(&verdict.reason))
        }
        TurnResult::Reviewed(verdict) => format!("review failed{}", because(&verdict.reason)),
        TurnResult::Answered => "the agent answered".to_owned(),
        TurnResult::NoVerdict { reason } => {
            format!("the agent gave no usable answer{}", because(reason))
        }
        TurnResult::Crashed { reason } => format!("the agent failed{}", because(reason)),
        TurnResult::TimedOut => "the turn ran out of time".to_owned(),
        TurnResult::Out(outage) => format!("the agent {}", outage_kind(outage.kind)),
        TurnResult::Cancelled => "the turn was cut short".to_owned(),
    }
}

fn outage_kind(kind: OutageKind) -> &'static str {
    match kind {
        OutageKind::UsageLimit { .. } => "has reached a usage limit",
        OutageKind::Transient => "met a passing error",
        OutageKind::NeedsPerson => "needs a person",
    }
}

fn in_train(progress: &TrainProgress) -> String {
    let ground = |on: &Guess| on.work.as_ref().map_or("the branch".to_owned(), name);
    match progress {
        TrainProgress::Joined { behind: None } => "first in the train".to_owned(),
        TrainProgress::Joined {
            behind: Some(ahead),
        } => format!("waits in the train behind {}", name(ahead)),
        TrainProgress::Placed { on, .. } => format!("put on top of {}", ground(on)),
        TrainProgress::Conflicted { on, files } => format!(
            "does not fit on top of {} in {}, and waits for the work ahead to land",
            ground(on),
            text::first_few(files)
        ),
        TrainProgress::Gated(gated) if gated.gates.failure.is_some() => format!(
            "in the train, {}; that counts only if the work ahead lands",
            gate_run(&gated.gates)
        ),
        TrainProgress::Gated(gated) => format!("in the train, {}", gate_run(&gated.gates)),
        TrainProgress::Left { .. } => "left the train".to_owned(),
    }
}

fn gate_run(gates: &GateRun) -> String {
    let tests = gates.tests.as_deref();
    let flaky = tests.map(|it| &it.flaky).filter(|it| !it.is_empty());
    let flaky = optional("; flaky: ", flaky.map(|names| format!("{names:.3}")));
    match &gates.failure {
        Some(failure) => {
            let failed = (!failure.tests.is_empty()).then(|| format!("{:.3}", failure.tests));
            format!("gate {failure}{}{flaky}", optional("; failed: ", failed))
        }
        None if gates.passed.is_empty() => "there are no gates to run".to_owned(),
        None => {
            let (took, passed) = (
                text::duration(gates.elapsed),
                text::first_few(&gates.passed),
            );
            let totals = optional("; tests: ", tests.and_then(TestSummary::totals));
            let red = tests.map(|it| &it.still_red).filter(|it| !it.is_empty());
            let red = optional("; red as before: ", red.map(|names| format!("{names:.3}")));
            format!("gates passed in {took}: {passed}{totals}{red}{flaky}")
        }
    }
}

fn because(reason: &str) -> String {
    let reason = Some(prose(reason)).filter(|reason| !reason.is_empty());
    optional(": ", reason)
}

fn saved_as(saved: &Option<String>) -> String {
    saved
        .as_ref()
        .map(|saved| format!(" (saved as {saved})"))
        .unwrap_or_default()
}
