//! Commits documents and changes to the plan that Ralph itself has written, beneath any work in the lane.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use ralph_config::commit_message::CommitMessage;
use ralph_git::Checkout;
use ralph_model::{Event, StepId, StoryId, text};

use super::context::{LaneHandle, RecordedPlan, Workdir};
use super::redact;
use crate::guarded_files::GuardedFiles;
use ralph_model::trailers::RUN_TRAILER;

/// A commit of Ralph's own that is yet to be made.
pub struct OwnCommit {
    pub story: Option<StoryId>,
    /// The commit's subject, which the operator is also told.
    pub summary: String,
    /// Other files than the guarded ones, by path from the project's root.
    pub documents: Vec<(PathBuf, Vec<u8>)>,
    pub guarded: GuardedFiles,
}

impl OwnCommit {
    pub fn of(guarded: GuardedFiles) -> Self {
        Self {
            story: None,
            summary: String::new(),
            documents: Vec::new(),
            guarded,
        }
    }

    /// Commits this and nothing else. Work that is in the lane stays there, uncommitted.
    pub fn commit(
        mut self,
        lane: &LaneHandle,
        workdir: &mut Workdir,
        plan: &RecordedPlan,
        step: StepId,
    ) -> Result<Vec<Event>> {
        self.redact(&mut workdir.checkout)?;
        let parent = lane.base()?;
        let work = workdir.checkout.snapshot()?;
        let has_work = work != workdir.checkout.repo().tree_of(parent)?;
        if has_work {
            let name = lane.run.rescue_name("amendment", &step.to_string());
            let why = "Keep the work that was in flight when the plan was amended";
            workdir.set_aside(lane, &name, why, parent)?;
        }
        for (path, text) in &self.documents {
            let committed = workdir
                .checkout
                .repo()
                .blob(parent, &path.to_string_lossy())?;
            let path = lane.dir.join(path);
            let moved = write(&path, text, committed.is_some())
                .with_context(|| format!("cannot write {}", path.display()))?;
            if let Some(moved) = moved {
                workdir.checkout.record_rename(&path, &moved)?;
            }
        }
        self.guarded.write()?;
        let message = CommitMessage {
            kind: "docs",
            id: "",
            title: &self.summary,
            body: "",
            trailers: &[(RUN_TRAILER, lane.run.id.as_str())],
        };
        let paths = self.guarded.committed_paths();
        let base = workdir.checkout.commit_all(&message.text(), &paths)?;
        if has_work {
            workdir.checkout.replay(parent, &work, &base)?;
        }
        let changed = plan.stories_changed(&self.guarded);
        workdir.set_base(lane, base.clone(), self.guarded)?;
        let amended = Event::ProjectAmended {
            story: self.story,
            summary: text::line(&self.summary, 2_000),
            base,
            tree: workdir.checkout.snapshot()?,
        };
        Ok([amended].into_iter().chain(changed).collect())
    }

    /// Takes secrets out of the commit, whose documents agents have written.
    fn redact(&mut self, checkout: &mut Checkout) -> Result<()> {
        redact::guarded_files(checkout, &mut self.guarded)?;
        for (path, bytes) in &mut self.documents {
            if let Some(redacted) = checkout.redact_file(path, bytes)? {
                *bytes = redacted;
            }
        }
        checkout.redact_text("a commit's message", &mut self.summary)?;
        Ok(())
    }
}

/// Writes a document. A file that git does not have is never overwritten: it is renamed, and its new name returned.
fn write(path: &Path, text: &[u8], is_committed: bool) -> io::Result<Option<PathBuf>> {
    let mut moved = None;
    if !is_committed && fs::read(path).is_ok_and(|old| old != text) {
        moved = (1..)
            .map(|n| path.with_added_extension(format!("{n}.old")))
            .find(|name| !name.exists());
        moved.iter().try_for_each(|name| fs::rename(path, name))?;
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // The file may be a link to somewhere else.
    fs::remove_file(path).ok();
    fs::write(path, text).map(|()| moved)
}
