//! Keeping a person's untracked files as they left them, around the jobs that run something among them.

use std::sync::Arc;

use anyhow::Result;
use ralph_git::{Actor, Checkout};
use ralph_model::verify::CommandFailure;
use ralph_model::work::Subject;
use ralph_model::{Event, text};

use super::{Context, secrets};
use crate::blocking;
use crate::decide::Job;

const HINT: &str = "Untracked files that you did not make are their owner's. No commit gets them, and your changes to \
                    them have been undone. Do the job without changing them, and claim again. If it cannot be done \
                    that way, give up and say so: a person can commit the file.";

/// Does `job`, and undoes what its step has done to the files once that is over.
pub async fn perform(job: Job, cx: Arc<Context>) -> Result<Vec<Event>> {
    let part = Part::of(&job);
    part.before(&cx).await?;
    let events = super::perform(job, cx.clone()).await?;
    part.after(&cx).await.map(|()| events)
}

/// What a job is to the step that works in its lane.
#[derive(Clone, Copy)]
enum Part {
    /// The step lasts until the turn is settled.
    Turn,
    Settling,
    Commands,
    Release,
    None,
}

impl Part {
    fn of(job: &Job) -> Self {
        match job {
            Job::Turn { work, .. } if !matches!(work.subject, Subject::Inquiry(_)) => Self::Turn,
            Job::Snapshot(_) => Self::Settling,
            Job::Baseline { .. }
            | Job::Verify(_)
            | Job::Audit(_)
            | Job::Commit { .. }
            | Job::Hooks(_) => Self::Commands,
            Job::Release { vacate: false, .. } => Self::Release,
            _ => Self::None,
        }
    }

    async fn before(self, cx: &Arc<Context>) -> Result<()> {
        let actor = match self {
            Self::Turn => Actor::Agent,
            Self::Commands => Actor::Command,
            Self::Settling | Self::Release | Self::None => return Ok(()),
        };
        cx.with_workdir(move |_, workdir| Ok(workdir.checkout.begin_step(actor)?))
            .await
    }

    async fn after(self, cx: &Arc<Context>) -> Result<()> {
        let finish: fn(&mut Checkout) -> _ = match self {
            Self::Settling => |checkout| checkout.end_step(Actor::Agent),
            Self::Commands => |checkout| checkout.end_step(Actor::Command),
            Self::Release => Checkout::suspend_step,
            Self::Turn | Self::None => return Ok(()),
        };
        let cx = cx.clone();
        // The job may have moved the workdir on to another commit than its context has.
        blocking(move || {
            let finished = cx.workdir.if_open(|workdir| {
                let finished = finish(&mut workdir.checkout);
                secrets::report(&cx, &mut workdir.checkout);
                finished
            });
            Ok(finished.unwrap_or(Ok(()))?)
        })
        .await
    }
}

/// Refuses a claim that an agent made in the belief that its edits to a person's files would stand.
pub fn refusal(cx: &Context, checkout: &Checkout) -> Option<CommandFailure> {
    let undone = checkout.undone_edits();
    (!undone.is_empty()).then(|| CommandFailure {
        name: "untracked files".to_owned(),
        command: "git status".to_owned(),
        how: format!(
            "showed changes to the owner's untracked {}",
            text::some_of(&undone)
        ),
        hint: Some(HINT.to_owned()),
        log: cx.step,
        symptom: None,
    })
}
