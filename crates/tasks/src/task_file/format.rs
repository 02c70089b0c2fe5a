//! Which reader a file is for, and whether it holds stories at all.

use std::path::Path;

use ralph_model::plan::Layout;

use super::outline::{Outline, StoryDraft};
use super::{MAX_BYTES, markdown, prd};
use crate::error::{Error, Problem, Result};
use crate::input;
use crate::syntax::Syntax;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `prd.json` and its relatives.
    Data(Syntax),
    Markdown,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        match extension(path).as_str() {
            "json" | "jsonc" => Self::Data(Syntax::Json),
            "jsonl" | "ndjson" => Self::Data(Syntax::JsonLines),
            "yaml" | "yml" => Self::Data(Syntax::Yaml),
            _ => Self::Markdown,
        }
    }

    /// Returns how a new run reads `text`. Only a file that is read from a `project` has Task Master's state.
    pub fn layout(self, file: &Path, text: &str, project: Option<&Path>) -> Result<Layout> {
        match self {
            Self::Markdown => markdown::layout(file, text),
            Self::Data(Syntax::Json) => prd::layout(file, text, project),
            Self::Data(_) => Ok(Layout::Plain),
        }
    }

    pub fn outline(self, text: &str, layout: &Layout) -> Result<Outline> {
        if text.trim().is_empty() {
            return Err(Problem::new(
                "the file is empty",
                "Write at least one story in it",
            ));
        }
        let mut outline = match self {
            Self::Data(syntax) => prd::outline(text, syntax, layout.tag())?,
            Self::Markdown => markdown::outline(text, layout)?,
        };
        outline.plan.layout = layout.clone();
        outline.number_repeated_ids();
        Ok(outline)
    }
}

/// Returns whether `path` is named as JSON, which is never one task.
pub fn is_json(path: &Path) -> bool {
    Format::of(path) == Format::Data(Syntax::Json)
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// Returns whether the file at `path` is a list of stories, and not one task. It is an error if it may be either.
pub fn holds_stories(path: &Path) -> Result<bool, Error> {
    let format = Format::of(path);
    // Whichever reader comes next says what is wrong.
    let Ok(text) = input::text(path, MAX_BYTES) else {
        return Ok(format != Format::Markdown);
    };
    let verdict = match format {
        Format::Data(Syntax::Yaml) => prd::outline(&text, Syntax::Yaml, None).map(|_| true),
        Format::Data(_) => Ok(true),
        Format::Markdown => {
            other_data(path, &text).map_or_else(|| markdown::holds_stories(path, &text), Err)
        }
    };
    verdict.map_err(|problem| {
        problem
            .or_else("If the file is one task, give it with `-P`")
            .in_file(path, &text)
    })
}

/// Reports stories in a file that is named as text, or in a format that has no reader.
fn other_data(path: &Path, text: &str) -> Option<Problem> {
    if let extension @ ("csv" | "tsv" | "toml" | "xml") = extension(path).as_str() {
        let cause = format!("stories are not read from .{extension} files");
        return Some(Problem::at(
            0,
            cause,
            "Write them in Markdown, JSON or YAML",
        ));
    }
    let named = [
        (Syntax::Json, "json"),
        (Syntax::JsonLines, "jsonl"),
        (Syntax::Yaml, "yaml"),
    ];
    named.into_iter().find_map(|(syntax, extension)| {
        let drafts = prd::outline(text, syntax, None).ok()?.drafts;
        // Much prose is valid YAML, so there it takes a marker.
        let is_marked =
            |draft: &&StoryDraft| draft.entry.switches.iter().any(|it| !it.span.is_empty());
        let story = drafts
            .iter()
            .find(|draft| syntax != Syntax::Yaml || is_marked(draft))?;
        let remedy = format!("End the file's name in .{extension} to run them");
        Some(Problem::at(
            story.entry.span.start,
            "these are stories, in a file that is named as text",
            remedy,
        ))
    })
}
