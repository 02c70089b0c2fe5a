//! The journal in sentences.

use std::time::Duration;

use console::{Style, style};
use ralph_model::decision::Decision;
use ralph_model::plan::PlanUpdate;
use ralph_model::power::{Authority, Order};
use ralph_model::query::Answer;
use ralph_model::turn::{OutageKind, TurnResult};
use ralph_model::verify::{GateRun, Setback};
use ralph_model::vote::{Choice, Outcome};
use ralph_model::work::Subject;
use ralph_model::{Event, Record, StoryId, text};

use super::table::hang;
use super::{Clock, name, path, prose, spend, votes};

/// One printable line that says what happened, and to which work.
pub fn sentence(event: &Event, about: Option<&str>, clock: &Clock) -> String {
    let about = about
        .map(|work| format!("{}: ", name(work)))
        .unwrap_or_default();
    text::line(&format!("{about}{}", happening(event, clock)), 2000)
}

#[expect(
    clippy::too_many_lines,
    reason = "one short arm for each kind of event"
)]
fn happening(event: &Event, clock: &Clock) -> String {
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
        E::BaselineRan { gates, .. } => format!("before any work, {}", gate_run(gates)),
        E::RunConfigured { .. } => "the configuration was read again".to_owned(),
        E::PlanChanged(PlanUpdate::Whole { plan }) => {
            format!("the task file now has {}", stories(plan.stories.len()))
        }
        E::PlanChanged(PlanUpdate::Edit(edit)) => format!("the task file was edited: {edit}"),
        E::RunPaused {
            by,
            reason,
            review_at,
        } => {
            let review = review_at.map(|at| format!(" (looked at again {})", clock.date(at)));
            format!(
                "paused by {by}{}{}",
                because(reason),
                review.unwrap_or_default()
            )
        }
        E::RunResumed { reopened } if reopened.is_empty() => "resumed".to_owned(),
        E::RunResumed { reopened } => format!("resumed, reopening {}", ids(reopened)),
        E::CheckoutReleased { head, .. } => {
            format!("the checkout was handed back at commit {}", head.short())
        }
        E::CheckoutAdopted { changed, .. } if changed.is_empty() => {
            "the checkout was taken up again".to_owned()
        }
        E::CheckoutAdopted { changed, .. } => {
            format!("adopted a person's changes to {}", text::some_of(changed))
        }
        E::RunInterrupted => "the executor went away; the run goes on from where it was".to_owned(),
        E::RunCrashed => "the executor had crashed while this run was working".to_owned(),
        E::ClockSetBack { by_ms } => {
            format!(
                "the clock went back by {}; waits last no longer for it",
                text::duration(Duration::from_millis(*by_ms))
            )
        }
        E::RunEnding(ending) => format!(
            "the run is ending ({}){}",
            ending.state,
            because(&ending.reason)
        ),
        E::RunEnded(ending) => format!(
            "the run ended ({}){}",
            ending.state,
            because(&ending.reason)
        ),
        E::Notice { text } => text.clone(),
        E::AttemptBegun {
            subject, number, ..
        } => attempt(subject, *number),
        E::StepStarted {
            step,
            agent: Some(agent),
            ..
        } => format!("{step} started, by {agent}"),
        E::StepStarted {
            step, agent: None, ..
        } => format!("{step} started"),
        E::TurnEnded { result, usage, .. } => {
            turn(result)
                + &spend(usage)
                    .map(|spent| format!(" ({spent})"))
                    .unwrap_or_default()
        }
        E::TurnSpending { usage, .. } => {
            format!("so far in this turn: {}", spend(usage).unwrap_or_default())
        }
        E::TurnNoted { note, .. } => format!("note: {}", prose(note.gist())),
        E::TurnRepeating { call, times, .. } => {
            format!("the same call and result {times} times in a row: {call}")
        }
        E::AttemptSnapshotted { tree, .. } => format!("the work so far is tree {}", tree.short()),
        E::GatesRan { gates, .. } => gate_run(gates),
        E::TestsAudited { bend: None, .. } => "the changes to tests hide nothing".to_owned(),
        E::TestsAudited {
            bend: Some(bend), ..
        } => format!("the changes to tests are suspect: {bend}"),
        E::ReviewLost { reason, .. } => format!("the reviewer gave no verdict{}", because(reason)),
        E::AttemptHeld { doubt, .. } => format!("held for a vote: {doubt}"),
        E::CommitRefused { failure, .. } => format!("the commit was refused: {failure}"),
        E::CommitDeferred { files, .. } => {
            format!(
                "{} changed after the gates; checking again",
                text::some_of(files)
            )
        }
        E::AttemptEnded { setback, .. } => setback
            .as_ref()
            .map_or("the attempt ended".into(), ToString::to_string),
        E::WorkAccepted {
            story: None,
            commit,
            empty: false,
            ..
        } => format!("committed as {}", commit.short()),
        E::WorkAccepted {
            commit,
            empty: false,
            ..
        } => format!("done, in commit {}", commit.short()),
        E::WorkAccepted {
            commit,
            empty: true,
            ..
        } => {
            format!("done with no change, at commit {}", commit.short())
        }
        E::WorkBlocked { reason, saved, .. } => {
            format!("blocked{}{}", because(reason), kept(saved.as_deref()))
        }
        E::WorkUndone { saved, .. } => {
            format!("back at the last checkpoint{}", kept(saved.as_deref()))
        }
        E::RunRewound {
            from, base, saved, ..
        } => {
            format!(
                "the branch went from {} to {}{}",
                from.short(),
                base.short(),
                kept(saved.as_deref())
            )
        }
        E::StoryDropped { reason, saved, .. } => {
            format!("dropped{}{}", because(reason), kept(saved.as_deref()))
        }
        E::RepairQueued { instructions } => format!("a repair is next{}", because(instructions)),
        E::WorktreeCreated { lane, base, .. } => {
            format!("worktree {lane} is ready at commit {}", base.short())
        }
        E::WorktreeRemoved { lane, saved } => {
            format!("worktree {lane} was removed{}", kept(saved.as_deref()))
        }
        E::WorktreeRebuilt { .. } => "the worktree had been removed, and was made again".to_owned(),
        E::WorkRebased { base, .. } => format!("carried the work onto commit {}", base.short()),
        E::ApproachBuilt { entry, .. } if entry.green => {
            format!("{} passed the gates", name(&entry.name))
        }
        E::ApproachBuilt { entry, .. } => format!(
            "{} was given up{}",
            name(&entry.name),
            because(&entry.report)
        ),
        E::QueryAnswered {
            inquiry, answer, ..
        } => format!("{}: {}", name(inquiry.title()), answered(answer)),
        E::ProjectAmended { summary, .. } => summary.clone(),
        E::HatEmitted { hat, signal } => {
            format!(
                "{hat} emitted {}{}",
                name(&signal.topic),
                because(&signal.payload)
            )
        }
        E::HatTookNotes => "the hat took notes".to_owned(),
        E::HatHandedOn { .. } => "the turn is through, with no checkpoint".to_owned(),
        E::HatPublished { message, fate } => super::hats::published(message, fate),
        E::HooksRan { blocker: None, .. } => "the hooks ran".to_owned(),
        E::HooksRan {
            blocker: Some(failure),
            ..
        } => format!("the hook {failure}"),
        E::PlanResponded { response } => response.to_string(),
        E::PlanRead(chart) => format!("the plan was read: {chart}"),
        E::PlanAdvanced { landmark } => landmark.to_string(),
        E::VoteRequested { power, reason } => {
            format!(
                "asked for a vote to {}{}",
                super::power(power),
                because(reason)
            )
        }
        E::AgentOut {
            agent,
            outage,
            retry_at,
        } => {
            let trouble = trouble(outage.kind);
            let retry = clock.date(*retry_at);
            format!(
                "{agent} {trouble}{} (next try {retry})",
                because(&outage.message)
            )
        }
        E::RunWaiting {
            reason,
            until,
            needs_person: false,
        } => {
            format!("waiting until {}{}", clock.date(*until), because(reason))
        }
        E::RunWaiting { reason, .. } => {
            format!(
                "waiting for you{}; `ralph resume` tries again now",
                because(reason)
            )
        }
        E::VoteClosed(decision) => verdict(decision),
        E::VoteWaiting { wait } => wait
            .as_ref()
            .map_or("no vote waits any more".into(), ToString::to_string),
        E::MemberOut {
            member,
            agent,
            message,
        } => {
            format!("{member}'s agent, {agent}, needs you{}", because(message))
        }
        E::OrderAccepted(Order {
            power, by, reason, ..
        }) => {
            format!("{by} ordered {}{}", super::power(power), because(reason))
        }
        E::OrderRefused {
            power, user, why, ..
        } => {
            format!("refused {user}'s {}{}", super::power(power), because(why))
        }
        E::OrderChecked { order, .. } => format!("order {order} can be carried out"),
        E::OrderUndone { order, summary, .. } => {
            format!("order {order} was undone{}", because(summary))
        }
        E::OrderObeyed { effect, .. } => effect.done.clone(),
        E::OrderFailed { order, why } => {
            format!("order {order} could not be carried out{}", because(why))
        }
        E::GuidanceGiven { by, text } => format!("guidance from {by}{}", because(text)),
        E::PauseStuck { reason } => format!("only a person can end this pause{}", because(reason)),
        E::MemberSpent { member, usage } => {
            format!(
                "{member} spent {}",
                spend(usage).as_deref().unwrap_or("nothing")
            )
        }
    }
}

fn attempt(subject: &Subject, number: u32) -> String {
    match subject.title() {
        None => format!("turn {number}"),
        Some(title) if number == 1 => name(&title),
        Some(title) => format!("{} (attempt {number})", name(&title)),
    }
}

/// Gives the reason that won: the proposal's, or that of a member who was against it.
fn verdict(decision: &Decision) -> String {
    let proposal = decision.proposal();
    let ballots = decision.ballots();
    let outcome = decision.outcome();
    let against = ballots
        .iter()
        .rfind(|ballot| outcome == Outcome::Rejected && ballot.vote == Choice::Reject);
    let reason = against.map_or(&proposal.reason, |ballot| &ballot.reason);
    let id = &proposal.id;
    let action = proposal.power.action();
    format!(
        "vote {id} to {action}: {outcome} {}{}",
        votes::count(ballots),
        because(reason)
    )
}

fn answered(answer: &Answer) -> String {
    match answer {
        Answer::Document(_) => "answered".to_owned(),
        Answer::Questions(asked) => text::count(asked.len(), "question", "questions"),
        Answer::Unchanged => "it needs no change".to_owned(),
        Answer::Approaches(names) => text::some_of(names),
        Answer::Ranking { ranking, reason } => {
            format!("{}{}", ranking.join(" > "), because(reason))
        }
        Answer::Nothing { reason } => format!("no usable answer{}", because(reason)),
    }
}

fn turn(result: &TurnResult) -> String {
    // An agent's conclusion is at the end of what it says.
    let last_words = |summary: &str| {
        because(&text::tail(
            summary.trim().lines().last().unwrap_or_default(),
            200,
        ))
    };
    match result {
        TurnResult::Claimed { summary } => {
            format!("the agent claims it is done{}", last_words(summary))
        }
        TurnResult::Unfinished { summary } => format!("the turn ended{}", last_words(summary)),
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
        TurnResult::Out(outage) => format!("the agent {}", trouble(outage.kind)),
        TurnResult::Cancelled => "the turn was cut short".to_owned(),
    }
}

fn trouble(kind: OutageKind) -> &'static str {
    match kind {
        OutageKind::UsageLimit { .. } => "has reached a usage limit",
        OutageKind::Passing => "met a passing error",
        OutageKind::NeedsPerson => "needs a person",
    }
}

fn gate_run(gates: &GateRun) -> String {
    match &gates.failure {
        Some(failure) => format!("gate {failure}"),
        None if gates.passed.is_empty() => "there are no gates to run".to_owned(),
        None => {
            format!(
                "gates passed in {}: {}",
                text::duration(gates.elapsed),
                text::some_of(&gates.passed)
            )
        }
    }
}

fn because(reason: &str) -> String {
    Some(prose(reason))
        .filter(|reason| !reason.is_empty())
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default()
}

fn kept(saved: Option<&str>) -> String {
    saved
        .map(|saved| format!(" (saved as {saved})"))
        .unwrap_or_default()
}

fn stories(count: usize) -> String {
    text::count(count, "story", "stories")
}

fn ids(stories: &[StoryId]) -> String {
    text::some_of(&stories.iter().map(StoryId::as_str).collect::<Vec<_>>())
}

/// How an event looks to someone following the run; `None` if it is bookkeeping, or another event tells it.
fn prominence(event: &Event) -> Option<Style> {
    use Event as E;
    let plain = Style::new();
    match event {
        E::AttemptBegun { .. } => Some(plain.bold()),
        E::WorkAccepted { .. } => Some(plain.green()),
        E::HatPublished { .. } => Some(plain.cyan()),
        E::WorkBlocked { .. } | E::StoryDropped { .. } | E::OrderFailed { .. } => Some(plain.red()),
        E::BaselineRan { gates, .. } if gates.failure.is_some() => Some(plain.yellow()),
        E::BaselineRan { gates, .. } | E::GatesRan { gates, .. } => {
            (gates.failure.is_none() && !gates.passed.is_empty()).then_some(plain)
        }
        E::TurnEnded { result, .. } => match result {
            TurnResult::Claimed { .. } | TurnResult::Unfinished { .. } => Some(plain),
            TurnResult::NoVerdict { .. } => Some(plain.yellow()),
            TurnResult::Reviewed(verdict) => verdict.pass.then_some(plain),
            _ => None,
        },
        E::AttemptEnded {
            setback: Some(Setback::Killed { .. } | Setback::RolledBack { .. }),
            ..
        } => None,
        E::RunPaused {
            by: Authority::Executor,
            ..
        } => Some(plain.yellow()),
        E::AttemptEnded {
            setback: Some(Setback::Conflict { .. }),
            ..
        } => Some(plain),
        E::AttemptEnded { failed, .. } => failed.then_some(plain.yellow()),
        E::ApproachBuilt { entry, .. } => Some(if entry.green { plain } else { plain.yellow() }),
        E::QueryAnswered {
            answer: Answer::Document(_),
            ..
        } => None,
        E::QueryAnswered { .. } | E::ProjectAmended { .. } | E::VoteRequested { .. } => Some(plain),
        E::Notice { .. }
        | E::AttemptHeld { .. }
        | E::RunInterrupted
        | E::AgentOut { .. }
        | E::RunWaiting { .. } => Some(plain.yellow()),
        E::ReviewLost { .. } | E::WorktreeRebuilt { .. } => Some(plain.yellow()),
        E::VoteClosed(decision) if decision.outcome() == Outcome::Passed => {
            Some(plain.magenta().bold())
        }
        E::VoteClosed(_) | E::OrderObeyed { .. } | E::GuidanceGiven { .. } => Some(plain.magenta()),
        E::OrderAccepted(order) => (order.by != Authority::Committee).then_some(plain.magenta()),
        E::CheckoutAdopted { changed, .. } => (!changed.is_empty()).then_some(plain),
        E::PlanChanged(_) | E::CommitDeferred { .. } | E::TurnRepeating { .. } => Some(plain),
        E::TurnNoted { .. } => Some(plain.dim()),
        _ => None,
    }
}

/// Whether it has a [`headline`].
pub fn is_news(event: &Event) -> bool {
    prominence(event).is_some()
}

/// The line that `run` and `watch` show for a record, if any.
pub fn headline(
    record: &Record,
    about: Option<&str>,
    clock: &Clock,
    width: Option<usize>,
) -> Option<String> {
    let sentence = prominence(&record.event)?.apply_to(sentence(&record.event, about, clock));
    Some(hang(
        &format!("{}  ", style(clock.time(record.at)).dim()),
        &sentence.to_string(),
        width,
    ))
}
