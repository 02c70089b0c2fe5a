//! Writes a checkpoint's message: its subject, its body and its trailers.

use anyhow::Result;
use ralph_config::commit_message::CommitMessage;
use ralph_model::work::WorkItem;

use crate::failure::SetupError;
use crate::jobs::context::RunFacts;
use ralph_model::trailers::{RUN_TRAILER, STORY_TRAILER};

pub fn of(run: &RunFacts, subject: &WorkItem, summary: &str) -> Result<String> {
    let task = &run.origin.title;
    let title = match subject {
        WorkItem::Story(story) => story.title.clone(),
        WorkItem::Repair { instructions } => instructions.clone(),
        WorkItem::Winner { contest, entry } => format!("{} - {}", contest.question, entry.name),
        WorkItem::Hat(_) => format!("{task} ({})", subject.title().unwrap_or_default()),
        WorkItem::Finish(work) => work.title().to_owned(),
        _ => task.clone(),
    };
    let story = subject.story_id().map(|story| story.as_str());
    let mut trailers = Vec::from_iter(story.map(|story| (STORY_TRAILER, story)));
    trailers.push((RUN_TRAILER, run.id.as_str()));
    let message = CommitMessage {
        kind: match subject {
            WorkItem::Repair { .. } | WorkItem::Finish(_) => "fix",
            _ => "feat",
        },
        id: story.unwrap_or_default(),
        title: &title,
        body: summary,
        trailers: &trailers,
    };
    let Some(template) = &run.settings.commit else {
        return Ok(message.text());
    };
    let text = message.text_from_template(template);
    Ok(text.map_err(|why| SetupError(format!("`commit` in ralph.yml {why}")))?)
}
