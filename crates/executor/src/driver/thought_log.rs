//! Keeps the thought log and the lessons in the project's memory up to date with the journal.
//!
//! A run never waits for either. What cannot be written now is written on a later pass.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use jiff::tz::TimeZone;
use ralph_files::atomic::AtomicFile;
use ralph_files::state_files::THOUGHT_LOGS;
use ralph_ipc::Home;
use ralph_ipc::request::Runs;
use ralph_model::RunId;
use ralph_tasks::memory::Memories;
use serde::{Deserialize, Serialize};

use crate::lock;
use crate::run::Run;
use crate::shared::Shared;
use crate::thoughts::{Lesson, Narrator};

const TITLE: &str = "# Thought log\n\nRendered from Ralph's journal, oldest first. Agents add to it with `ralph note`.\n\n";
/// How many lessons wait for a memory file that cannot be written.
const MAX_UNWRITTEN_LESSONS: usize = 20;

/// Held while writing, since the runs of one project share its log.
static WRITING: Mutex<()> = Mutex::new(());

/// How far a run's records have been written. It is saved, by field name, so that a restart reads
/// only what came after.
#[derive(Default, Serialize, Deserialize)]
pub struct ThoughtLog {
    seq: u64,
    narrator: Narrator,
    /// The log's size after this run's last entry. A smaller one has been tampered with.
    size: u64,
    /// The lessons that are yet to be written.
    #[serde(rename = "owed")]
    unwritten: Vec<Lesson>,
    #[serde(skip)]
    last_error: Option<String>,
}

impl ThoughtLog {
    pub fn load(home: &Home, run: &Run) -> Self {
        let saved = fs::read(bookmark(home, &run.id)).ok();
        match saved.map(|bytes| serde_json::from_slice::<Self>(&bytes)) {
            None => Self::default(),
            // A crash can lose records that were in the log and not yet synced.
            Some(Ok(saved)) => Self {
                seq: saved.seq.min(run.seq),
                ..saved
            },
            // Without a bookmark, the whole log is rendered again.
            Some(Err(_)) => Self {
                size: u64::MAX,
                ..Self::default()
            },
        }
    }

    pub fn catch_up(&mut self, shared: &Shared, run: &Run) {
        let written = self.write_new(shared, run);
        let error = written.err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| error != self.last_error) {
            let id = &run.id;
            tracing::warn!("cannot write the thought log or the lessons of run {id} yet: {error}");
        }
        self.last_error = error;
    }

    fn write_new(&mut self, shared: &Shared, run: &Run) -> Result<()> {
        if self.seq == run.seq && self.unwritten.is_empty() {
            return Ok(());
        }
        let mut narrator = self.narrator.clone();
        let mut entries = String::new();
        let mut lessons = Vec::new();
        let mut solved = Vec::new();
        shared.journal.archive.replay(&run.id, self.seq, |record| {
            if let Some(thought) = narrator.observe(&record) {
                entries += &thought.markdown(&TimeZone::system());
            }
            if run.settings.memories.enabled {
                solved.extend(narrator.solved_task(&record.event));
                lessons.extend(narrator.lessons(&record.event));
            }
            Ok(())
        })?;
        let has_news = !(entries.is_empty() && lessons.is_empty() && self.unwritten.is_empty());
        if !entries.is_empty() {
            self.size = append(shared, run, self.size, &entries)?;
        }
        self.seq = run.seq;
        self.narrator = narrator;
        self.unwritten.extend(lessons);
        let excess = self.unwritten.len().saturating_sub(MAX_UNWRITTEN_LESSONS);
        self.unwritten.drain(..excess);
        let lessons_written = self.write_lessons(&shared.home, run, &solved);
        if has_news {
            let path = bookmark(&shared.home, &run.id);
            AtomicFile::at(&path)
                .without_sync()
                .write(serde_json::to_vec(self)?)?;
        }
        // Git ignores the link only once the run has prepared its checkout.
        if run.checkout().is_some() {
            let project = &run.origin.project;
            link(project, &shared.home.thought_log(project))?;
        }
        lessons_written
    }

    /// Writes the lessons that wait, and removes those that said of the `solved` tasks that nothing had cured them.
    fn write_lessons(&mut self, home: &Home, run: &Run, solved: &[String]) -> Result<()> {
        let memories = Memories::of(&run.origin.project).with_backup(home.memories_backup(&run.id));
        while let Some(lesson) = self.unwritten.first() {
            let failure = lesson.failure.as_ref();
            let error = failure.and_then(|it| {
                ralph_agent::first_failure_in(
                    &home.step_log(&run.id, it.log),
                    &it.name,
                    &run.settings.gates,
                )
            });
            memories.learn(&lesson.entry(error.as_deref()), &lesson.tags)?;
            self.unwritten.remove(0);
        }
        for task in solved {
            memories.unlearn(&[task.clone(), Lesson::UNSOLVED.to_owned()])?;
        }
        Ok(())
    }
}

fn bookmark(home: &Home, run: &RunId) -> PathBuf {
    // Live runs of 0.1.0 have a file of this name.
    home.run(run).join("scribe.json")
}

/// Adds `entries`, the run's latest, to a log that had `size` bytes at least. Returns its new size.
fn append(shared: &Shared, run: &Run, size: u64, entries: &str) -> Result<u64> {
    let _writing = lock(&WRITING);
    let path = shared.home.thought_log(&run.origin.project);
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut log = File::options().append(true).create(true).open(&path)?;
    let found = log.metadata()?.len();
    if found < size {
        AtomicFile::at(&path)
            .without_sync()
            .write_with(|log| render_all(shared, &run.origin.project, log))?;
        return Ok(fs::metadata(path)?.len());
    }
    let title = if found == 0 { TITLE } else { "" };
    // On a full disk, half an entry would be followed by the whole of it.
    log.write_all(format!("{title}{entries}").as_bytes())
        .inspect_err(|_| drop(log.set_len(found)))?;
    Ok(log.metadata()?.len())
}

fn render_all(shared: &Shared, project: &Path, log: &mut File) -> Result<()> {
    let mut log = io::BufWriter::new(log);
    let zone = TimeZone::system();
    log.write_all(TITLE.as_bytes())?;
    let runs = shared.journal.status(&Runs::Project(project.to_owned()))?;
    for run in runs.iter().rev() {
        let mut narrator = Narrator::default();
        shared.journal.archive.replay(&run.id, 0, |record| {
            // Another run's driver appends its later records itself.
            if let Some(thought) = narrator.observe(&record).filter(|_| record.seq <= run.seq) {
                log.write_all(thought.markdown(&zone).as_bytes())?;
            }
            Ok(())
        })?;
    }
    Ok(log.flush()?)
}

/// Links the log into the project. A link keeps the log safe from a reset or a clean, and out of
/// linters and searches. A file that the project has under that name is kept.
fn link(project: &Path, log: &Path) -> io::Result<()> {
    for place in THOUGHT_LOGS.map(|name| project.join(name)) {
        match fs::read_link(&place) {
            Ok(target) if target == log => return Ok(()),
            // The link is from before the project or Ralph's state was moved.
            Ok(target)
                if target.parent().and_then(Path::file_name)
                    == log.parent().and_then(Path::file_name) =>
            {
                fs::remove_file(&place)?;
            }
            _ if place.symlink_metadata().is_ok() => continue,
            _ => {}
        }
        // Only the one folder is made: a project that has been deleted stays so.
        place.parent().map(fs::create_dir);
        return symlink(log, place);
    }
    Ok(())
}
