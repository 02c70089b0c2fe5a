//! Writes the prompt that a step would get now, and changes nothing.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ralph_ipc::Home;
use ralph_model::turn::Step;
use ralph_model::work::WorkItem;
use ralph_model::{Env, Event, LaneId, Record, StepId, StoryId};
use ralph_process::JobControl;
use tokio::sync::mpsc;

use super::context::{EventSender, LaneHandle, RecordedPlan, RunFacts, SharedWorkdir, StepHandle};
use super::prompts::{FolderFacts, Prompts};
use crate::decide::{self, PromptContext, ReviewContext};
use crate::guarded_files::notes_path;
use crate::run::{ClaimedWork, Review, Run, Stage};

/// Returns the prompt of `step`, or else of the next turn, in the run that has these `records`. Blocking.
pub fn preview(
    home: &Home,
    env: &Env,
    records: &[Record],
    step: Option<Step>,
    story: Option<&StoryId>,
) -> Result<String> {
    let run = fold(records).context("the run's journal is empty")?;
    let (run, lane) = decide::with_next_work(run, step, story).map_err(|why| anyhow!(why))?;
    let assigned = decide::assignment(&run, lane).continue_value();
    let (assigned, work) = assigned
        .zip(run.work_in(lane))
        .context("there is no work")?;
    let prompts = prompts(home, env, &run, lane);
    let repo = prompts.lane.project_repo()?;
    if step == Some(Step::Review) {
        let review = match &work.stage {
            Stage::Reviewing(review) => review.clone(),
            _ => Review {
                judged: run.settings.judges.len(),
                ..Review::new(ClaimedWork::new(String::new()), None)
            },
        };
        return prompts.review(&repo, &assigned, &ReviewContext::of(&run, work, &review));
    }
    let context = PromptContext::of(&run, work);
    if let WorkItem::Query(query) = &work.subject {
        return prompts.query(&repo, &assigned, query, &context);
    }
    let mut folder = FolderFacts::default();
    let notes = prompts.main.dir.join(notes_path(&run.origin.input));
    if notes.is_file() {
        folder.notes =
            fs::read(&notes).with_context(|| format!("cannot read {}", notes.display()))?;
    }
    prompts.implement(&repo, &folder, &assigned, &context)
}

fn fold(records: &[Record]) -> Option<Run> {
    let (first, rest) = records.split_first()?;
    let Event::RunCreated(launch) = &first.event else {
        return None;
    };
    let mut run = Run::new(first, launch);
    rest.iter().for_each(|record| run.apply(record));
    Some(run)
}

fn prompts(home: &Home, env: &Env, run: &Run, lane: LaneId) -> Prompts {
    let env = Arc::new(home.with_keys(env));
    // Nothing is recorded.
    let events = EventSender(mpsc::unbounded_channel().0);
    let facts = Arc::new(RunFacts {
        exclusive_gate: Arc::default(),
        worktree_makers: Arc::new(tokio::sync::Semaphore::new(1)),
        lane_threads: Arc::new(tokio::sync::Semaphore::new(1)),
        id: run.id.clone(),
        origin: run.origin.clone(),
        settings: run.settings.clone(),
        home: home.clone(),
    });
    let handle = |id| {
        let workdir = SharedWorkdir::default();
        LaneHandle::new(id, run, facts.clone(), workdir, env.clone(), events.clone())
    };
    let (lane, main) = (handle(lane), handle(LaneId::CHECKOUT));
    let step = StepHandle {
        id: StepId(run.seq),
        job_control: JobControl::default(),
        events,
    };
    Prompts::new(lane, main, RecordedPlan::of(run), step, env.mask())
}
