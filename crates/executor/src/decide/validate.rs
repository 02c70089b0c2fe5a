//! Checks what is sent to a run before it is recorded: overrides, the committee's decisions,
//! emitted events and notes.

use jiff::Timestamp;
use ralph_ipc::request::Refusal;
use ralph_model::decision::Decision;
use ralph_model::hats::HatEvent;
use ralph_model::notes::Note;
use ralph_model::planning::PlanResponse;
use ralph_model::power::{Authority, Order, Power, ResponseKind};
use ralph_model::revisions::SubjectChange;
use ralph_model::status::RunState;
use ralph_model::subject::VoteSubject;
use ralph_model::vote::{Proposal, VoteOutcome};
use ralph_model::{AttemptId, Event, StepId, StoryId, VoteId, text};

use super::{powers, working_step};
use crate::run::{Lifecycle, Run};

/// The longest reason that is kept.
const MAX_REASON: usize = 2_000;
/// The most of a reason or an answer that agents are told.
pub const MAX_WORDS: usize = 8_000;

/// An operator's order, before it is checked.
#[derive(Clone, Debug)]
pub struct Override {
    pub id: VoteId,
    pub power: Power,
    /// Picks the attempt, where several are in flight.
    pub story: Option<StoryId>,
    pub user: String,
    /// How the person reached Ralph, unless by a command: `in chat, by user 7001`.
    pub via: Option<String>,
    pub reason: String,
    /// The answer or approval with which a run that waits for a person is resumed.
    pub response: Option<PlanResponse>,
    /// What the person was looking at, if that may be out of date by now.
    pub subject: Option<VoteSubject>,
}

impl Override {
    /// The reason for the vote log. Who gave it comes first, since a long one is cut.
    pub fn logged_reason(&self) -> String {
        let reason = match (&self.via, self.reason.as_str()) {
            (Some(via), "") => via.clone(),
            (Some(via), reason) => format!("{via}: {reason}"),
            (None, reason) => reason.to_owned(),
        };
        text::line(&reason, MAX_REASON)
    }
}

/// The order that `request` amounts to, or `None` if the run is as asked already.
pub fn validate_override(run: &Run, request: Override) -> Result<Option<Order>, String> {
    if matches!(request.power, Power::Resume { .. }) {
        check_response(run, request.response.as_ref())?;
    }
    if let Power::Answer { .. } = request.power {
        check_answer(&request.reason)?;
    }
    let as_asked = match (&request.power, &run.lifecycle) {
        (Power::Resume { retry: None }, Lifecycle::Live) => {
            run.outages.is_empty() && run.orders.wait.is_none()
        }
        (Power::Pause { .. }, Lifecycle::Paused { by, .. }) => {
            matches!(by, Authority::Operator { .. })
        }
        (Power::Stop, Lifecycle::Ended(ending)) => !ending.state.needs_a_person(),
        _ => false,
    };
    if as_asked && run.orders.is_empty() {
        return Ok(None);
    }
    let attempt = request
        .power
        .needs_attempt()
        .then(|| attempt_on(run, request.story.as_ref()));
    let order = Order {
        reason: request.logged_reason(),
        id: request.id,
        power: request.power,
        attempt: attempt.transpose()?,
        by: Authority::Operator { user: request.user },
        subject: request.subject,
        response: request.response.map(|response| match response {
            PlanResponse::Approval => ResponseKind::Approve,
            PlanResponse::Words(_) if run.status().state == RunState::NeedsAnswers => {
                ResponseKind::Answer
            }
            PlanResponse::Words(_) => ResponseKind::Revise,
        }),
    };
    check_subject(run, order.subject.as_ref(), &order.power, order.attempt)?;
    // An order that queues behind others is checked when its turn comes.
    if run.orders.is_empty() {
        applies(run, &order)?;
    }
    Ok(Some(order))
}

fn check_answer(answer: &str) -> Result<(), String> {
    match text::printable(answer).trim().len() {
        0 => Err("the answer is empty; say what the story's agent should do".to_owned()),
        1..=MAX_WORDS => Ok(()),
        _ => Err(format!(
            "the answer is over {MAX_WORDS} bytes; commit the rest as a file, and name it in the answer"
        )),
    }
}

/// Checks that there is a response exactly if the run waits for one.
fn check_response(run: &Run, response: Option<&PlanResponse>) -> Result<(), String> {
    let state = run.status().state;
    let is_waiting = state.needs_a_person() && run.orders.is_empty();
    match (run.workflow.planning().filter(|_| is_waiting), response) {
        (Some(planning), response) => planning.validate_response(response),
        (None, None) => Ok(()),
        (None, Some(_)) => Err(format!(
            "run {} is not waiting for answers or approval (it is {state}); `ralph answer --story ID` answers a \
             blocked story, and `ralph guide` advises a run that is under way",
            run.id
        )),
    }
}

fn attempt_on(run: &Run, story: Option<&StoryId>) -> Result<AttemptId, String> {
    let mut work = run
        .work()
        .filter(|(_, work)| story.is_none() || work.subject.serves() == story);
    match (work.next(), work.next()) {
        (Some(_), Some(_)) if story.is_none() => {
            Err("several attempts are in flight; pick one with --story".to_owned())
        }
        (Some((_, oldest)), _) => Ok(oldest.attempt),
        (None, _) => {
            Err("no attempt is in flight; `ralph status` shows what the run is doing".to_owned())
        }
    }
}

/// Checks that `power`, aimed at `attempt`, would still act on what the members or the person were
/// shown.
fn check_subject(
    run: &Run,
    subject: Option<&VoteSubject>,
    power: &Power,
    attempt: Option<AttemptId>,
) -> Result<(), String> {
    let Some(subject) = subject else {
        return Ok(());
    };
    let checked = run.orders.revisions.check(subject, power, attempt);
    checked.map_err(|change| match change {
        SubjectChange::Halted | SubjectChange::Resumed if run.status().state.needs_a_person() => {
            "the plan has been answered or revised since it was shown to you; `ralph status` \
             shows it as it is now"
                .to_owned()
        }
        SubjectChange::StoryStatus if matches!(power, Power::Answer { .. } | Power::Accept { .. }) => {
            "the story has been answered, accepted or finished since it was shown to you; `ralph inbox` shows \
             what still needs you"
                .to_owned()
        }
        _ => format!("{change} since this was asked for; `ralph status` shows how the run stands"),
    })
}

/// Checks a decision again: its count, that it is for this run, unexpired and unused, and that it
/// is about the run as it stands.
pub fn validate_decision(run: &Run, decision: &Decision, now: Timestamp) -> Result<(), Refusal> {
    let Proposal {
        id,
        run: voted_on,
        attempt,
        power,
        subject,
        ..
    } = decision.proposal();
    if *voted_on != run.id {
        return Err(Refusal::Failed(
            "this decision is for another run".to_owned(),
        ));
    }
    if run.orders.used.contains(id) {
        return Err(Refusal::AlreadyUsed);
    }
    decision
        .check(now)
        .map_err(|invalid| format!("this decision is not valid: {invalid}"))?;
    // Any outcome of the vote on a held attempt decides what becomes of it.
    let has_effect = decision.outcome() == VoteOutcome::Passed
        || subject.as_ref().is_some_and(VoteSubject::is_hold);
    check_subject(
        run,
        subject.as_ref().filter(|_| has_effect),
        power,
        *attempt,
    )
    .map_err(Refusal::Failed)
}

/// Checks that `order` can be carried out on the run as it stands.
pub fn applies(run: &Run, order: &Order) -> Result<(), String> {
    match &run.lifecycle {
        _ if order.by == Authority::Committee && !order.power.action().is_votable() => {
            Err("only a person can give this order".to_owned())
        }
        Lifecycle::Ended(_) if order.by == Authority::Committee => {
            Err("the run has ended, and its checkout is a person's again".to_owned())
        }
        Lifecycle::Paused {
            by: Authority::Operator { user },
            ..
        } if order.by == Authority::Committee && order.power != Power::Stop => Err(format!(
            "{user} has paused the run, and the committee never lifts or works under such a pause"
        )),
        _ => {
            check_subject(run, order.subject.as_ref(), &order.power, order.attempt)?;
            powers::validate(run, order)
        }
    }
}

/// The record of an event that was emitted during the step `turn`, by a process that takes itself
/// for the hat `claimed`.
pub fn validate_emit(
    run: &Run,
    turn: StepId,
    claimed: Option<&str>,
    signal: HatEvent,
) -> Result<Event, String> {
    let Some((state, hats)) = run.workflow.hats().zip(run.settings.hats.as_ref()) else {
        return Err(format!(
            "this run has no hats, so nothing listens for events; once the work is done, end \
             your final message with <promise>{}</promise>",
            run.settings.promise
        ));
    };
    let subject = run.lanes.values().find_map(|lane| {
        let step = lane.step.as_ref()?;
        let subject = &lane.work.as_ref()?.subject;
        (step.id == turn && step.step == working_step(subject)).then_some(subject)
    });
    state.validate_emit(hats, subject, claimed, signal)
}

/// An agent that is going round in circles must not fill the journal.
const NOTES_PER_TURN: u32 = 50;

/// The record of a note that was written during the step `turn`.
pub fn validate_note(run: &Run, turn: StepId, note: Note) -> Result<Event, String> {
    note.check()?;
    let mut steps = run
        .lanes
        .iter()
        .filter_map(|(id, lane)| Some((*id, lane.step.as_ref()?)));
    match steps.find(|(_, step)| step.id == turn && step.agent.is_some()) {
        None => Err(
            "only an agent can add a note, during its own turn; a gate or a hook cannot".to_owned(),
        ),
        Some((_, step)) if step.notes >= NOTES_PER_TURN => Err(format!(
            "a turn takes {NOTES_PER_TURN} notes; say the rest in your final message"
        )),
        Some((lane, _)) => Ok(Event::TurnNoted { lane, note }),
    }
}
