//! What a checkpoint's message says.

use anyhow::Result;
use ralph_git::commit_message::Message;
use ralph_model::work::Subject;

use super::{RUN_TRAILER, STORY_TRAILER};
use crate::decide::Fault;
use crate::jobs::Context;

pub fn of(cx: &Context, subject: &Subject, summary: &str) -> Result<String> {
    let (kind, title) = match subject {
        Subject::Story(story) => ("feat", story.title.clone()),
        Subject::Repair { instructions } => ("fix", instructions.clone()),
        Subject::Winner { contest, entry } => {
            ("feat", format!("{} - {}", contest.question, entry.name))
        }
        Subject::Hat(_) => (
            "feat",
            format!(
                "{} ({})",
                cx.origin.title,
                subject.title().unwrap_or_default()
            ),
        ),
        _ => ("feat", cx.origin.title.clone()),
    };
    let story = subject.story_id().map(|story| story.as_str());
    let trailers = story.map(|story| (STORY_TRAILER, story)).into_iter();
    let trailers: Vec<_> = trailers.chain([(RUN_TRAILER, cx.run.as_str())]).collect();
    let message = Message {
        kind,
        id: story.unwrap_or_default(),
        title: &title,
        body: summary,
        trailers: &trailers,
    };
    let Some(template) = &cx.settings.commit else {
        return Ok(message.text());
    };
    message
        .text_by(template)
        .map_err(|predicate| Fault::of_tooling(format!("`commit` in ralph.yml {predicate}")))
}
