//! Where a story's research report and comparisons are kept in the project, and reading them back.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_files::encoding;
use ralph_model::query::Contest;
use ralph_model::{StoryId, text};
use serde::Serialize;

use super::{Context, report_unread};
use crate::run::InputFile;

/// How much of all of a story's papers goes into a prompt.
const BUDGET: usize = 24_000;

/// Aha Loop's name for it, so that its reports are found.
pub fn research(input: &InputFile, story: &StoryId) -> PathBuf {
    beside(input)
        .join("research")
        .join(format!("{}-research.md", file_name(story.as_str())))
}

pub fn comparison(input: &InputFile, contest: &Contest) -> PathBuf {
    comparisons(input, contest.story.as_ref()).join(format!("{}.md", file_name(&contest.question)))
}

fn comparisons(input: &InputFile, story: Option<&StoryId>) -> PathBuf {
    beside(input).join("exploration").join(
        story
            .map(|story| file_name(story.as_str()))
            .unwrap_or_default(),
    )
}

fn beside(input: &InputFile) -> &Path {
    input
        .path()
        .and_then(|file| file.parent())
        .unwrap_or(Path::new(""))
}

/// `name` itself if it is safe in a path, else its slug and a digest that keeps it apart from others.
fn file_name(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    if name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_plain)
    {
        return name.to_owned();
    }
    let digest = text::digest32(name.as_bytes());
    format!("{}-{:06x}", text::slug(name), digest >> 8)
}

#[derive(Serialize)]
pub struct ResearchFile {
    path: PathBuf,
    text: String,
}

/// What research and exploration have found for `story`, within the budget.
pub fn of_story(cx: &Context, story: &StoryId) -> Vec<ResearchFile> {
    let root = &cx.checkout.dir;
    let input = &cx.origin.input;
    let folder = comparisons(input, Some(story));
    let mut paths: Vec<_> = fs::read_dir(root.join(&folder))
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| folder.join(file.file_name()))
        .collect();
    paths.sort();
    paths.insert(0, research(input, story));
    paths.retain(|path| {
        path.extension().is_some_and(|kind| kind == "md") && root.join(path).is_file()
    });
    paths.truncate(12);
    let share = BUDGET / paths.len().max(1);
    let read = |path: PathBuf| {
        let text = encoding::read_head(&root.join(&path), share)
            .inspect_err(|error| report_unread(cx, &path, error))
            .ok()?;
        Some(ResearchFile { path, text })
    };
    paths.into_iter().filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_story_gets_a_path_of_its_own_inside_the_folder() {
        let input = InputFile::Stories("plans/prd.json".into());
        let path = |story: &str| research(&input, &story.into());
        assert_eq!(
            path("US-001.5"),
            Path::new("plans/research/US-001.5-research.md")
        );
        assert_eq!(path("../..").parent(), Some(Path::new("plans/research")));
        assert_ne!(path("任務"), path("完成"));
    }
}
