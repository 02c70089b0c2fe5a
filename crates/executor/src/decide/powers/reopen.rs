//! Reopening one story with its earlier work: for a person's answer, or because a person accepts that work.

use std::ops::ControlFlow::Continue;

use ralph_model::power::Order;
use ralph_model::{Event, StoryId, text};

use super::resume;
use crate::decide::{Rule, Situation, cut_attempt_short, handover, record, wait};
use crate::run::{PendingOrder, Run, Stage};
use crate::workflow::Backlog;

pub fn validate_answer(run: &Run, id: &StoryId) -> Result<(), String> {
    let backlog = require_open(run, id)?;
    let name = text::shown(id.as_str());
    if backlog.is_given_up(id) {
        return Ok(());
    }
    Err(match backlog.waiting().get(id) {
        Some(other) => format!(
            "story {name} only waits for {}; `ralph inbox` shows what needs an answer",
            text::shown(other.as_str())
        ),
        None => format!(
            "story {name} is not blocked: it has been answered already, or has asked nothing; \
             `ralph guide --story` tells its agent more"
        ),
    })
}

pub fn validate_acceptance(run: &Run, order: &Order, id: &StoryId) -> Result<(), String> {
    require_open(run, id)?;
    let name = text::shown(id.as_str());
    match run.drafts.held(id) {
        _ if run.drafts.is_accepted(id) && run.has_ended() => Err(format!(
            "the work on story {name} has been accepted already, but the run ended first; `ralph resume` commits it"
        )),
        _ if run.drafts.is_accepted(id) => Err(format!(
            "the work on story {name} has been accepted already, and is on its way through the gates"
        )),
        None => Err(format!(
            "story {name} has no work that was set aside over its tests; `ralph inbox` shows what it needs"
        )),
        Some(held)
            if order
                .subject
                .as_ref()
                .is_some_and(|seen| seen.seq < held.seq) =>
        {
            Err(format!(
                "other work on story {name} has been set aside since this was asked for; `ralph diff --set-aside` shows it"
            ))
        }
        Some(_) => Ok(()),
    }
}

/// The run's stories, if `id` is one of them, and is neither done nor dropped.
fn require_open<'a>(run: &'a Run, id: &StoryId) -> Result<&'a Backlog, String> {
    let name = text::shown(id.as_str());
    let backlog = run.workflow.backlog();
    let backlog = backlog
        .ok_or("this run has no stories; `ralph resume --reason TEXT` answers a blocked task")?;
    match backlog.story(id) {
        None => Err(format!(
            "the plan has no story {name}; `ralph stories` lists them"
        )),
        Some(story) if story.done => Err(format!(
            "story {name} is done; `ralph repair TEXT` has its work changed"
        )),
        Some(_) if backlog.is_dropped(id) => Err(format!(
            "story {name} was dropped; `ralph resume --retry` reopens it"
        )),
        Some(_) => Ok(backlog),
    }
}

pub fn answer(run: &Run, pending: &PendingOrder, story: &StoryId) -> Rule {
    continue_if_ended(run, pending)?;
    record(Event::StoryReopened {
        story: story.clone(),
        draft: run.drafts.blocked(story).cloned(),
        accepted: None,
    })
}

pub fn accept(run: &Run, now: &Situation, pending: &PendingOrder, story: &StoryId) -> Rule {
    continue_if_ended(run, pending)?;
    for (lane, work) in run.work() {
        if work.subject.story_id() == Some(story) && work.stage != Stage::Between {
            handover::take_lane(run, now, lane)?;
            return cut_attempt_short(lane);
        }
    }
    let Some(held) = run.drafts.held(story) else {
        return wait();
    };
    let accepted = format!(
        "Accepted {}, with its changes to tests.\n\n{}",
        pending.order.signature(),
        held.summary
    );
    record(Event::StoryReopened {
        story: story.clone(),
        draft: Some(held.draft.clone()),
        accepted: Some(accepted.trim_end().to_owned()),
    })
}

/// The run has not ended. Its other blocked stories stay blocked, and a pause stays too.
fn continue_if_ended(run: &Run, pending: &PendingOrder) -> Rule {
    if !run.has_ended() {
        return Continue(());
    }
    resume::take_checkout(run, pending)?;
    resume::configure(run, pending)?;
    let reopened = Vec::new();
    record(Event::RunResumed { reopened })
}
