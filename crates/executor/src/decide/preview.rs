//! Which work `ralph prompt` is about.

use ralph_model::query::{ExplorationQuestion, Query};
use ralph_model::turn::Step;
use ralph_model::work::WorkItem;
use ralph_model::{AttemptId, LaneId, StoryId, text};

use super::{lanes, working_step};
use crate::run::{Lane, Run, Work, WorktreeState};
use crate::workflow::Want;

/// Returns `run` with the work that takes `step` next in a lane, and that lane. With no `step`, any work will do.
pub fn with_next_work(
    mut run: Run,
    step: Option<Step>,
    story: Option<&StoryId>,
) -> Result<(Run, LaneId), String> {
    let subject = subject_for(&run, step, story)?;
    let in_flight = run.work().find(|(_, work)| work.subject.is(&subject));
    if let Some((lane, _)) = in_flight {
        return Ok((run, lane));
    }
    let checkout = run
        .checkout()
        .ok_or("the run has no branch yet; try again in a moment")?;
    let tree = match checkout.work {
        Some(_) => &checkout.base,
        None => &checkout.tree,
    };
    let mut lane = Lane::new(
        checkout.dir.clone(),
        &checkout.base,
        tree,
        WorktreeState::Ready,
    );
    let earlier = run.blocked_attempts.get(subject.name());
    lane.work = Some(Work {
        attempts: earlier.cloned().unwrap_or_default(),
        ..Work::new(subject, AttemptId(run.seq), tree.clone())
    });
    run.lanes.insert(LaneId::CHECKOUT, lane);
    Ok((run, LaneId::CHECKOUT))
}

fn subject_for(run: &Run, step: Option<Step>, story: Option<&StoryId>) -> Result<WorkItem, String> {
    let backlog = run.workflow.backlog();
    let wanted = lanes::wants(run).into_iter().filter_map(|want| match want {
        Want::Work(subject) => Some(subject),
        Want::Write(_) | Want::Finish(_) => None,
    });
    let mut subjects = Vec::from_iter(run.work().map(|(_, it)| it.subject.clone()).chain(wanted));
    let chosen = match story {
        Some(id) => Some(backlog.and_then(|it| it.story(id)).ok_or_else(|| {
            let id = text::shown(id.as_str());
            format!("the plan has no story {id}; give an id from the task file")
        })?),
        None => backlog.and_then(|backlog| {
            let next = subjects.iter().find_map(|it| backlog.story(it.serves()?));
            next.or_else(|| backlog.open().next())
        }),
    };
    if let Some(chosen) = chosen {
        let id = || chosen.id.clone();
        subjects.push(WorkItem::Story(chosen.clone()));
        let questions = chosen.exploration.iter().map(|topic| {
            Query::Approaches(ExplorationQuestion {
                story: Some(id()),
                question: topic.question.clone(),
            })
        });
        let queries = [
            Query::Research { story: id() },
            Query::PlanReview { story: id() },
        ];
        subjects.extend(queries.into_iter().chain(questions).map(WorkItem::Query));
    }
    let takes_step = |subject: &WorkItem| match step {
        None => true,
        Some(Step::Review) => !matches!(subject, WorkItem::Query(_)),
        Some(step) => working_step(subject) == step,
    };
    let is_it = |it: &WorkItem| takes_step(it) && (story.is_none() || it.serves() == story);
    subjects.into_iter().find(is_it).ok_or_else(|| {
        let what = step.map_or("work".to_owned(), |step| format!("`{step}` step"));
        format!("no {what} is due, and a prompt depends on what comes before it; `ralph logs --prompts` has those that were sent")
    })
}
