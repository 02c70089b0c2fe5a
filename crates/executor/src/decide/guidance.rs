//! Checks the guidance that a run is given, and finds the guidance in orders and votes.

use ralph_model::decision::Decision;
use ralph_model::fit::{self, Keep};
use ralph_model::guidance::{Guidance, GuidingOrder, Occasion};
use ralph_model::planning::{self, PlanResponse, Question};
use ralph_model::power::{Authority, Order, Power, RollbackTarget};
use ralph_model::status::RunState;
use ralph_model::vote::VoteOutcome;
use ralph_model::work::WorkItem;
use ralph_model::{Event, GuidanceId, StoryId, text};

use super::validate::{MAX_WORDS, Override};
use crate::run::Run;

/// The most bytes in one piece of guidance.
pub const MAX_GUIDANCE: usize = 2_000;
/// The most bytes of people's guidance that may stand for the whole run, and for each story.
const MAX_STANDING: usize = 16_000;
/// How much of an agent's question goes with the answer, to those who did not see it.
const MAX_QUESTION: usize = 6_000;

/// The record of `guidance`, if the run can take it.
pub fn validate_guidance(run: &Run, mut guidance: Guidance) -> Result<Event, String> {
    guidance.text = text::printable(guidance.text.trim());
    if guidance.text.trim().is_empty() {
        return Err("the guidance is empty; say what the next turns should know".to_owned());
    } else if guidance.text.len() > MAX_GUIDANCE {
        return Err(format!(
            "guidance goes into every prompt, so it is limited to {MAX_GUIDANCE} bytes; put the rest in a file, \
             and name that"
        ));
    }
    for story in &guidance.stories {
        require_open(run, story)?;
    }
    let standing = run.guidance.iter().map(|given| &given.guidance);
    let alike = standing
        .filter(|it| it.is_owners() && it.order.is_none() && it.stories == guidance.stories);
    let bytes: usize = alike.chain([&guidance]).map(|it| it.text.len()).sum();
    if guidance.is_owners() && bytes > MAX_STANDING {
        return Err(format!(
            "with this, over {MAX_STANDING} bytes of guidance would stand; `ralph guide --list` shows it, and \
             `ralph guide --remove ID` makes room"
        ));
    }
    Ok(Event::GuidanceGiven(guidance))
}

fn require_open(run: &Run, id: &StoryId) -> Result<(), String> {
    let name = text::shown(id.as_str());
    let Some(backlog) = run.workflow.backlog() else {
        return Err("this run has no stories; leave out --story".to_owned());
    };
    match backlog.story(id) {
        Some(story) if story.done => Err(format!(
            "story {name} is done, so no turn would be told; `ralph repair TEXT` has its work changed"
        )),
        Some(_) => Ok(()),
        None => {
            let open = Vec::from_iter(backlog.open().map(|story| story.id.as_str()));
            let open = text::first_few(&open);
            Err(format!(
                "the plan has no story {name}; its open ones are: {open}"
            ))
        }
    }
}

pub fn validate_removal(run: &Run, id: GuidanceId, by: Authority) -> Result<Event, String> {
    if run.guidance.iter().all(|given| given.id != id) {
        return Err(format!(
            "no guidance {id} stands in run {}; `ralph guide --list` shows what does",
            run.id
        ));
    }
    Ok(Event::GuidanceRemoved { id, by })
}

/// The guidance in a person's `request`, which the run is about to accept as `order`: their response to the planner, or
/// their reason for having work done again.
pub fn guidance_in(run: &Run, order: &Order, request: &Override) -> Option<Guidance> {
    let state = run.status().state;
    let of_attempt = || {
        let (_, work) = run
            .work()
            .find(|(_, it)| Some(it.attempt) == order.attempt)?;
        match &work.subject {
            WorkItem::Task | WorkItem::Hat(_) => Some(Vec::new()),
            // A repair or a planner's turn has no later steps, and its next attempt gets the reason anyway.
            subject => Some(vec![subject.serves()?.clone()]),
        }
    };
    let mut words = fit::cut(&request.reason, MAX_WORDS, Keep::Start, "");
    let mut questions = String::new();
    let (occasion, stories) = match (&order.power, &request.response) {
        (_, Some(PlanResponse::Approval)) => return None,
        (_, Some(PlanResponse::Words(answer))) => {
            words.clone_from(answer);
            if state == RunState::NeedsAnswers {
                questions = spelled_out(&run.workflow.planning()?.interview.questions, answer)?;
            }
            (Occasion::Answer, Vec::new())
        }
        (Power::Answer { story }, _) => {
            words.clone_from(&request.reason);
            questions = why_blocked(run, story);
            (Occasion::Unblock, vec![story.clone()])
        }
        (Power::Resume { retry: Some(story) }, _) => (Occasion::Retry, vec![story.clone()]),
        (Power::Resume { .. }, _) if state == RunState::Blocked => {
            (Occasion::Retry, run.workflow.blocked().cloned().collect())
        }
        (Power::Kill, _) => (Occasion::Kill, of_attempt()?),
        (Power::Rollback { to }, _) => match to {
            RollbackTarget::Attempt => (Occasion::Rollback, of_attempt()?),
            RollbackTarget::Checkpoint(_) => (Occasion::Rollback, Vec::new()),
            RollbackTarget::Before(_) => return None,
        },
        _ => return None,
    };
    let words = text::printable(&words);
    let by = Authority::operator(&request.user, request.via.as_deref());
    let id = order.id.clone();
    (!words.trim().is_empty()).then(|| Guidance {
        stories,
        order: Some(GuidingOrder {
            id,
            occasion,
            questions,
        }),
        ..Guidance::new(by, words.trim())
    })
}

/// What an answer to a blocked `story` is to: its agent's question or else the reason, and where undone work is.
fn why_blocked(run: &Run, story: &StoryId) -> String {
    let mut blocked = run.status().blocked.into_iter();
    let reason = blocked
        .find(|it| it.story.as_ref() == Some(story))
        .map(|it| it.reason);
    let why = run.attention.question(story).or(reason.as_deref());
    let mut why = fit::cut(why.unwrap_or_default(), MAX_QUESTION, Keep::End, "");
    if let Some(held) = run.drafts.held(story)
        && let Some(saved) = &held.draft.saved
        && run.drafts.blocked(story) != Some(&held.draft)
    {
        why += &format!(
            "\n\nThe work that was rolled back over its tests is not in the tree. `git show {saved}` shows it."
        );
    }
    why
}

/// The members' reasons for going back to a checkpoint, for those who do the work again. The reasons for ending or
/// undoing an attempt are in that attempt's own record.
pub fn guidance_after(decision: &Decision) -> Option<Guidance> {
    let proposal = decision.proposal();
    let Power::Rollback {
        to: RollbackTarget::Checkpoint(to),
    } = &proposal.power
    else {
        return None;
    };
    let text = format!(
        "The work after {} was rolled back: {}\n{}",
        text::line(to, 100),
        text::line(&proposal.reason, MAX_GUIDANCE),
        decision.reasons_for().join("\n")
    );
    (decision.outcome() == VoteOutcome::Passed).then(|| Guidance {
        order: Some(GuidingOrder {
            id: proposal.id.clone(),
            occasion: Occasion::Rollback,
            questions: String::new(),
        }),
        ..Guidance::new(Authority::Committee, text)
    })
}

/// Returns the `questions` with what `answer` chooses, since `1A` means nothing without them. There is nothing to pass
/// on if it only takes the defaults.
fn spelled_out(questions: &[Question], answer: &str) -> Option<String> {
    if answer.eq_ignore_ascii_case("defaults") {
        return None;
    }
    let mut lines = Vec::new();
    let chosen = planning::chosen(questions, answer).unwrap_or_default();
    for ((question, options), number) in questions.iter().zip(chosen).zip(1..) {
        let picks = options
            .iter()
            .map(|it| format!(" Chosen: {}) {}", it.letter, it.text));
        let line = format!("{number}. {}{}", question.text, String::from_iter(picks));
        lines.push(text::line(&line, 1_000));
    }
    Some(lines.join("\n"))
}
