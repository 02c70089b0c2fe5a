//! The sentence that says what each event means.

use std::time::Duration;

use ralph_model::decision::Decision;
use ralph_model::plan::PlanUpdate;
use ralph_model::query::QueryAnswer;
use ralph_model::status::Ending;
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

/// Names every kind of event, so that a new one does not compile without a sentence.
fn describe(event: &Event, clock: &Clock) -> String {
    use Event as E;
    match event {
        E::RunCreated(_)
        | E::RunPrepared { .. }
        | E::RunResumed { .. }
        | E::CheckoutReleased { .. }
        | E::CheckoutAdopted { .. }
        | E::RunEnding(_)
        | E::RunEnded(_) => lifecycle(event),
        E::RunPaused { .. }
        | E::RunWaiting { .. }
        | E::AgentOut { .. }
        | E::MemberOut { .. }
        | E::ClockSetBack { .. } => wait(event, clock),
        E::AttemptBegun { .. }
        | E::StepStarted { .. }
        | E::TurnEnded { .. }
        | E::TurnSpending { .. }
        | E::TurnRepeating { .. }
        | E::TestsAudited { .. }
        | E::CommitDeferred { .. }
        | E::AttemptEnded { .. } => progress(event),
        E::WorkAccepted { .. }
        | E::WorkBlocked { .. }
        | E::WorkUndone { .. }
        | E::RunRewound { .. }
        | E::StoryDropped { .. }
        | E::WorktreeCreated { .. }
        | E::WorktreeRemoved { .. }
        | E::ApproachBuilt { .. } => outcome(event),
        E::VoteRequested { .. }
        | E::VoteWaiting { .. }
        | E::OrderAccepted(_)
        | E::OrderRefused { .. }
        | E::OrderUndone { .. }
        | E::OrderFailed { .. }
        | E::MemberSpent { .. } => supervision(event),
        E::BaselineRan { gates, .. } => format!("before any work, {}", gate_run(gates)),
        E::RunConfigured { .. } => "the configuration was read again".to_owned(),
        E::PlanChanged(PlanUpdate::Whole { plan }) => {
            format!("the task file now has {}", stories(plan.stories.len()))
        }
        E::PlanChanged(PlanUpdate::Edit(edit)) => format!("the task file was edited: {edit}"),
        E::RunInterrupted => "the executor went away; the run goes on from where it was".to_owned(),
        E::RunCrashed => "the executor had crashed while this run was working".to_owned(),
        E::Notice { text } => text.clone(),
        E::TurnNoted { note, .. } => format!("note: {}", prose(note.gist())),
        E::AttemptSnapshotted { tree, .. } => format!("the work so far is tree {}", tree.short()),
        E::GatesRan { gates, .. } => gate_run(gates),
        E::ReviewLost { reason, .. } => format!("the reviewer gave no verdict{}", because(reason)),
        E::AttemptHeld { doubt, .. } => format!("held for a vote: {doubt}"),
        E::CommitRefused { failure, .. } => format!("the commit was refused: {failure}"),
        E::RepairQueued { instructions } => format!("a repair is next{}", because(instructions)),
        E::WorktreeRebuilt { .. } => "the worktree had been removed, and was made again".to_owned(),
        E::WorkRebased { base, .. } => format!("carried the work onto commit {}", base.short()),
        E::QueryAnswered {
            inquiry, answer, ..
        } => format!("{}: {}", name(inquiry.title()), answered(answer)),
        E::ProjectAmended { summary, .. } => summary.clone(),
        E::HatEmitted { hat, signal } => {
            let topic = name(&signal.topic);
            format!("{hat} emitted {topic}{}", because(&signal.payload))
        }
        E::HatTookNotes => "the hat took notes".to_owned(),
        E::HatHandedOn { .. } => "the turn is over, with no checkpoint".to_owned(),
        E::HatPublished { message, fate } => super::hats::published(message, fate),
        E::HooksRan { blocker, .. } => match blocker {
            None => "the hooks ran".to_owned(),
            Some(failure) => format!("the hook {failure}"),
        },
        E::PlanResponded { response } => response.to_string(),
        E::PlanRead(plan) => format!("the plan was read: {plan}"),
        E::PlanAdvanced { landmark } => landmark.to_string(),
        E::VoteClosed(decision) => closed_vote(decision),
        E::OrderChecked { order, .. } => format!("order {order} can be carried out"),
        E::OrderObeyed { effect, .. } => effect.done.clone(),
        E::GuidanceGiven { by, text } => format!("guidance from {by}{}", because(text)),
        E::PauseStuck { reason } => format!("only a person can end this pause{}", because(reason)),
    }
}

fn lifecycle(event: &Event) -> String {
    use Event as E;
    let ending = |ending: &Ending| format!("({}){}", ending.state, because(&ending.reason));
    match event {
        E::RunCreated(launch) => {
            let project = path(&launch.project);
            format!("run created in {project} on {}", launch.branch)
        }
        E::RunPrepared { dir, base, .. } => {
            format!("working in {} from commit {}", path(dir), base.short())
        }
        E::RunResumed { reopened } if reopened.is_empty() => "resumed".to_owned(),
        E::RunResumed { reopened } => {
            let ids: Vec<_> = reopened.iter().map(StoryId::as_str).collect();
            format!("resumed, reopening {}", text::first_few(&ids))
        }
        E::CheckoutReleased { head, .. } => {
            format!("the checkout was handed back at commit {}", head.short())
        }
        E::CheckoutAdopted { changed, .. } => match changed.as_slice() {
            [] => "the checkout was taken up again".to_owned(),
            files => format!("adopted a person's changes to {}", text::first_few(files)),
        },
        E::RunEnding(end) => format!("the run is ending {}", ending(end)),
        E::RunEnded(end) => format!("the run ended {}", ending(end)),
        _ => String::new(),
    }
}

fn wait(event: &Event, clock: &Clock) -> String {
    use Event as E;
    match event {
        E::RunPaused {
            by,
            reason,
            review_at,
        } => {
            let review = review_at.map(|at| format!(" (looked at again {})", clock.date(at)));
            format!("paused by {by}{}{}", because(reason), optional("", review))
        }
        E::RunWaiting {
            reason,
            until,
            needs_person: false,
        } => format!("waiting until {}{}", clock.date(*until), because(reason)),
        E::RunWaiting { reason, .. } => {
            let reason = because(reason);
            format!("waiting for you{reason}; `ralph resume` tries again now")
        }
        E::AgentOut {
            agent,
            outage,
            retry_at,
        } => {
            let cause = outage_kind(outage.kind).to_owned() + &because(&outage.message);
            format!("{agent} {cause} (next try {})", clock.date(*retry_at))
        }
        E::MemberOut {
            member,
            agent,
            message,
        } => format!("{member}'s agent, {agent}, needs you{}", because(message)),
        E::ClockSetBack { by_ms } => {
            let by = text::duration(Duration::from_millis(*by_ms));
            format!("the clock went back by {by}; waits last no longer for it")
        }
        _ => String::new(),
    }
}

/// Describes the events within an attempt.
fn progress(event: &Event) -> String {
    use Event as E;
    match event {
        E::AttemptBegun {
            subject, number, ..
        } => attempt(subject, *number),
        E::StepStarted { step, agent, .. } => {
            format!("{step} started{}", optional(", by ", agent.as_ref()))
        }
        E::TurnEnded { result, usage, .. } => match spend(usage) {
            Some(spent) => format!("{} ({spent})", turn(result)),
            None => turn(result),
        },
        E::TurnSpending { usage, .. } => {
            format!("so far in this turn: {}", spend(usage).unwrap_or_default())
        }
        E::TurnRepeating { call, times, .. } => {
            format!("the same call and result {times} times in a row: {call}")
        }
        E::TestsAudited { bend, .. } => match bend {
            None => "the changes to tests hide nothing".to_owned(),
            Some(suspicion) => format!("the changes to tests are suspect: {suspicion}"),
        },
        E::CommitDeferred { files, .. } => {
            let files = text::first_few(files);
            format!("{files} changed after the gates; checking again")
        }
        E::AttemptEnded { setback, .. } => match setback {
            Some(setback) => setback.to_string(),
            None => "the attempt ended".to_owned(),
        },
        _ => String::new(),
    }
}

/// Describes what became of a piece of work, or of its worktree.
fn outcome(event: &Event) -> String {
    use Event as E;
    match event {
        E::WorkAccepted {
            story,
            commit,
            empty,
            ..
        } => match story {
            _ if *empty => format!("done with no change, at commit {}", commit.short()),
            Some(_) => format!("done, in commit {}", commit.short()),
            None => format!("committed as {}", commit.short()),
        },
        E::WorkBlocked { reason, saved, .. } => {
            format!("blocked{}{}", because(reason), saved_as(saved))
        }
        E::WorkUndone { saved, .. } => format!("back at the last checkpoint{}", saved_as(saved)),
        E::RunRewound {
            from, base, saved, ..
        } => {
            let range = format!("from {} to {}", from.short(), base.short());
            format!("the branch went {range}{}", saved_as(saved))
        }
        E::StoryDropped { reason, saved, .. } => {
            format!("dropped{}{}", because(reason), saved_as(saved))
        }
        E::WorktreeCreated { lane, base, .. } => {
            format!("worktree {lane} is ready at commit {}", base.short())
        }
        E::WorktreeRemoved { lane, saved } => {
            format!("worktree {lane} was removed{}", saved_as(saved))
        }
        E::ApproachBuilt { entry, .. } if entry.green => name(&entry.name) + " passed the gates",
        E::ApproachBuilt { entry, .. } => {
            name(&entry.name) + " was given up" + &because(&entry.report)
        }
        _ => String::new(),
    }
}

/// Describes votes and orders.
fn supervision(event: &Event) -> String {
    use Event as E;
    let action = |power, reason: &str| super::power(power) + &because(reason);
    match event {
        E::VoteRequested { power, reason } => {
            format!("asked for a vote to {}", action(power, reason))
        }
        E::VoteWaiting { wait: Some(wait) } => wait.to_string(),
        E::VoteWaiting { wait: None } => "no vote waits any more".to_owned(),
        E::OrderAccepted(order) => format!(
            "{} ordered {}",
            order.by,
            action(&order.power, &order.reason)
        ),
        E::OrderRefused {
            power, user, why, ..
        } => format!("refused {user}'s {}", action(power, why)),
        E::OrderUndone { order, summary, .. } => {
            format!("order {order} was undone{}", because(summary))
        }
        E::OrderFailed { order, why } => {
            format!("order {order} could not be carried out{}", because(why))
        }
        E::MemberSpent { member, usage } => match spend(usage) {
            Some(spent) => format!("{member} spent {spent}"),
            None => format!("{member} spent nothing"),
        },
        _ => String::new(),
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
        TurnResult::GaveUp { reason } => format!("the agent gave up{}", because(reason)),
        TurnResult::Reviewed(verdict) if verdict.pass => {
            format!("review passed{}", because(&verdict.reason))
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

fn gate_run(gates: &GateRun) -> String {
    match &gates.failure {
        Some(failure) => format!("gate {failure}"),
        None if gates.passed.is_empty() => "there are no gates to run".to_owned(),
        None => {
            let took = text::duration(gates.elapsed);
            format!("gates passed in {took}: {}", text::first_few(&gates.passed))
        }
    }
}

fn because(reason: &str) -> String {
    let reason = Some(prose(reason)).filter(|reason| !reason.is_empty());
    optional(": ", reason)
}

fn saved_as(saved: &Option<String>) -> String {
    let note = saved.as_ref().map(|saved| format!(" (saved as {saved})"));
    note.unwrap_or_default()
}

fn stories(count: usize) -> String {
    text::count(count, "story", "stories")
}
