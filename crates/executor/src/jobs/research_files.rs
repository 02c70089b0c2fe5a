//! Where a story's research report and comparisons are kept in the project, and reading them back.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_files::encoding;
use ralph_model::fit::{self, Keep};
use ralph_model::query::ExplorationQuestion;
use ralph_model::{StoryId, text};
use serde::Serialize;

use super::context::{LaneHandle, StepHandle};
use crate::run::InputFile;

/// How many bytes of a story's research go into a prompt, and from how many files.
const BUDGET: usize = 24_000;
const MOST_FILES: usize = 12;
/// The most that is read of one.
const LARGEST: usize = 1 << 20;

/// Returns the path that Aha Loop uses too, so that its reports are found.
pub fn report_path(input: &InputFile, story: &StoryId) -> PathBuf {
    let name = format!("{}-research.md", file_name(story.as_str()));
    beside(input).join("research").join(name)
}

pub fn comparison_path(input: &InputFile, contest: &ExplorationQuestion) -> PathBuf {
    comparisons(input, contest.story.as_ref()).join(format!("{}.md", file_name(&contest.question)))
}

fn comparisons(input: &InputFile, story: Option<&StoryId>) -> PathBuf {
    let name = story.map(|it| file_name(it.as_str())).unwrap_or_default();
    beside(input).join("exploration").join(name)
}

fn beside(input: &InputFile) -> &Path {
    let folder = input.path().and_then(|file| file.parent());
    folder.unwrap_or(Path::new(""))
}

/// Returns `name` itself if it is safe in a path, else its slug and a digest that keeps it apart from others.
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

/// Reads what research and exploration have found for `story`, within the budget.
pub fn read(lane: &LaneHandle, step: &StepHandle, story: &StoryId) -> Vec<ResearchFile> {
    let root = &lane.dir;
    let input = &lane.run.origin.input;
    let folder = comparisons(input, Some(story));
    let entries = fs::read_dir(root.join(&folder)).into_iter().flatten();
    let mut paths = Vec::from_iter(entries.flatten().map(|it| folder.join(it.file_name())));
    paths.sort();
    paths.insert(0, report_path(input, story));
    paths.retain(|path| {
        path.extension().is_some_and(|kind| kind == "md") && root.join(path).is_file()
    });
    paths.truncate(MOST_FILES);
    let share = BUDGET / paths.len().max(1);
    let read = |path: PathBuf| {
        let text = encoding::read_head(&root.join(&path), LARGEST)
            .inspect_err(|error| step.report_unread(&path, error))
            .ok()?;
        let text = fit::cut(&text, share, Keep::Start, "the file has all of it");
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
        let path = |story: &str| report_path(&input, &story.into());
        assert_eq!(
            path("US-001.5"),
            Path::new("plans/research/US-001.5-research.md")
        );
        assert_eq!(path("../..").parent(), Some(Path::new("plans/research")));
        assert_ne!(path("任務"), path("完成"));
    }
}
