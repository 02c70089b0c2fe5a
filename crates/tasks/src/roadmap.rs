//! A planned project's documents: its vision, its architecture and its roadmap.
//!
//! `read` finds a roadmap's meaning and `update` changes it in place. `reply` checks what agents propose
//! before any of it is written, and `stale_references` finds what a project's own documents no longer have right.

mod documents;
mod read;
pub mod reply;
mod stale_references;
#[cfg(test)]
mod tests;
mod update;

use std::path::{Path, PathBuf};

use ralph_model::planning::{PlanFiles, Prd, Roadmap};

pub use self::documents::{gates, success_criteria};
pub use self::stale_references::{Stale, stale_references};
use crate::Error;
use crate::input;
use crate::syntax::jsonc;

pub const FILE: &str = "project.roadmap.json";
const MAX_BYTES: usize = 1 << 20;
/// The key that says which vision a finished roadmap was held against.
const VISION_DIGEST: &str = "visionDigest";
/// Where Aha Loop keeps the task file when it is not set up as a workspace.
const STANDALONE: &str = "scripts/aha-loop";

/// Returns the workspace of the file `roadmap`, which is relative to `root`.
pub fn workspace_around(root: &Path, roadmap: &Path) -> PlanFiles {
    let is_standalone = roadmap == Path::new(FILE) && root.join(STANDALONE).is_dir();
    let tasks = match is_standalone {
        true => Path::new(STANDALONE).join("prd.json"),
        false => roadmap.with_file_name("prd.json"),
    };
    PlanFiles {
        tasks,
        roadmap: Some(roadmap.to_owned()),
    }
}

/// Returns whether there is more in `root` than a README, notes, and Ralph's own files.
pub fn has_code(root: &Path) -> bool {
    let is_document = |path: &Path| {
        let name = path.to_string_lossy().to_lowercase();
        let starts = [
            "readme", "license", "licence", "copying", "ralph.y", "prd.json", FILE,
        ];
        match name.split_once('/') {
            Some((folder, _)) => folder == "archive" || (folder == "docs" && name.ends_with(".md")),
            None => {
                name.ends_with(".md")
                    || name.ends_with(".txt")
                    || starts.iter().any(|it| name.starts_with(it))
            }
        }
    };
    let entries = ignore::WalkBuilder::new(root)
        .require_git(false)
        .build()
        .flatten();
    let mut files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    files.any(|file| !file.path().strip_prefix(root).is_ok_and(is_document))
}

/// Returns whether a file of this name is a roadmap, and not a list of stories.
pub fn is_roadmap(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_ascii_lowercase();
    name.as_encoded_bytes().ends_with(b".roadmap.json")
}

/// Returns the text of a vision, an architecture or a roadmap.
pub fn document_text(shown: &Path, bytes: &[u8]) -> Result<String, Error> {
    input::decode(bytes, MAX_BYTES).map_err(|problem| problem.in_file(shown, ""))
}

/// Returns a task file's `prdId`, which names its PRD in the roadmap.
pub fn prd_id(task_file: &[u8]) -> Option<String> {
    let text = input::decode(task_file, crate::task_file::MAX_BYTES).ok()?;
    let root = jsonc::parse(&text).ok()?;
    read::text(&root, "prdId")
}

/// Digests a vision's words, so that line ends and wrapping make no difference.
fn vision_digest(vision: &str) -> String {
    let words = vision.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{:016x}", ralph_model::text::digest(words.as_bytes()))
}

/// A valid roadmap file.
#[derive(Clone, Debug)]
pub struct RoadmapFile {
    shown: PathBuf,
    text: String,
    roadmap: Roadmap,
}

impl RoadmapFile {
    /// Reads `file`, which is relative to `root`.
    pub fn read(root: &Path, file: &Path) -> Result<Self, Error> {
        let bytes = input::read(&root.join(file), MAX_BYTES)
            .map_err(|problem| problem.in_file(file, ""))?;
        Self::parse(file, &bytes)
    }

    /// Parses a roadmap. `shown` is how messages name the file.
    pub fn parse(shown: &Path, bytes: &[u8]) -> Result<Self, Error> {
        let text = document_text(shown, bytes)?;
        let roadmap = read::roadmap(&text).map_err(|problem| problem.in_file(shown, &text))?;
        Ok(Self {
            shown: shown.to_owned(),
            text,
            roadmap,
        })
    }

    pub fn roadmap(&self) -> &Roadmap {
        &self.roadmap
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.text.clone().into_bytes()
    }

    /// Returns whether the roadmap was completed under another vision than `vision`. False if it records none.
    pub fn is_outdated_by(&self, vision: &str) -> bool {
        let checked = jsonc::parse(&self.text)
            .ok()
            .and_then(|root| read::text(&root, VISION_DIGEST));
        self.roadmap.done && checked.is_some_and(|checked| checked != vision_digest(vision))
    }

    /// Returns the open PRD of this roadmap whose stories `task_file` holds.
    pub fn current_prd(&self, task_file: &[u8]) -> Option<&Prd> {
        self.roadmap
            .prd(&prd_id(task_file)?)
            .filter(|prd| !prd.done)
    }
}
