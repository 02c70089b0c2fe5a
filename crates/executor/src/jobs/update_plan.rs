//! Writes into the project what agents have found or planned: reports, comparisons, and changes to the plan.

mod planning;

use anyhow::Result;
use jiff::Timestamp;
use ralph_model::power::Power;
use ralph_model::{Event, StepId, text};
use ralph_tasks::{Removal, Revision};

use super::context::{LaneHandle, RecordedPlan, Workdir};
use super::own_commit::OwnCommit;
use super::research_files;
use crate::run::InputFile;
use crate::workflow::{Amendment, Comparison};

pub fn apply(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    plan: &RecordedPlan,
    step: StepId,
    amendment: Amendment,
) -> Result<Vec<Event>> {
    let run = &lane.run;
    let mut draft = OwnCommit::of(workdir.guarded.clone());
    let mut events = Vec::new();
    match amendment {
        Amendment::Planning(writing) => return planning::write(lane, workdir, plan, step, writing),
        Amendment::Research { story, report } => {
            let path = research_files::report_path(&run.origin.input, &story);
            draft
                .guarded
                .edit_stories(|file| Ok(file.note_research(&story)?))?;
            draft.summary = format!("wrote {}", path.display());
            draft.story = Some(story);
            draft.documents = vec![(path, run.read_answer(report)?.into())];
        }
        Amendment::Comparison {
            comparison,
            settles,
        } => {
            compare(&mut draft, &run.origin.input, &comparison, settles)?;
        }
        Amendment::Revision { story, changes } => {
            let changes: Vec<Revision> = serde_json::from_str(&run.read_answer(changes)?)?;
            events = revise(&mut draft, &changes)?;
            draft.story = Some(story);
        }
        Amendment::DropCriterion {
            story,
            criterion,
            reason,
        } => {
            draft.guarded.edit_stories(|file| {
                Ok(file.remove_criterion(&story, &criterion, &reason, Timestamp::now())?)
            })?;
            draft.summary = format!("dropped from {story} the criterion: {criterion}");
        }
    }
    Ok([draft.commit(lane, workdir, plan, step)?, events].concat())
}

fn compare(
    draft: &mut OwnCommit,
    input: &InputFile,
    comparison: &Comparison,
    settles: bool,
) -> Result<()> {
    let path = research_files::comparison_path(input, &comparison.contest);
    let outcome = match &comparison.winner {
        Some(name) => format!("{name} won"),
        None => "no approach passed".to_owned(),
    };
    draft.summary = format!("{outcome}; the comparison is in {}", path.display());
    draft.story.clone_from(&comparison.contest.story);
    if let Some(story) = draft.story.as_ref().filter(|_| settles) {
        draft
            .guarded
            .edit_stories(|file| Ok(file.note_exploration(story, &draft.summary)?))?;
    }
    let document = ralph_briefing::render(include_str!("update_plan/comparison.md"), comparison)?;
    draft.documents.push((path, document.into()));
    Ok(())
}

/// Applies a plan review, and returns the events for the stories that it adds or splits, and for the votes on what it removes.
fn revise(draft: &mut OwnCommit, changes: &[Revision]) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    draft.guarded.edit_stories(|file| {
        draft.summary = match file.revise(changes, Timestamp::now()) {
            Ok(revised) => {
                events = revised.events;
                events.extend(revised.drops.into_iter().map(request_drop));
                if revised.applied.is_empty() {
                    "the plan stands".to_owned()
                } else {
                    *file = revised.file;
                    format!("changed the plan: {}", text::first_few(&revised.applied))
                }
            }
            Err(why) => format!("the plan stands, as it has changed since its review: {why}"),
        };
        Ok(())
    })?;
    Ok(events)
}

fn request_drop(removal: Removal) -> Event {
    Event::VoteRequested {
        power: Power::Drop {
            story: removal.story,
            criterion: removal.criterion,
        },
        reason: text::line(&removal.reason, 2_000),
    }
}
