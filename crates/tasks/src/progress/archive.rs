//! snarktank/ralph's archive: a new `branchName` puts the last feature's files away.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ralph_files::encoding::decode;
use ralph_files::state_files::{PROGRESS, progress_beside};
use ralph_model::text;

use super::{frame, newline, patterns};
use crate::task_file::TaskFile;

const LAST_BRANCH: &str = ".last-branch";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Archived {
    /// Where the last feature's files went, relative to the root.
    pub folder: Option<PathBuf>,
    /// The files that were written, relative to the root.
    pub touched: Vec<PathBuf>,
}

/// In a folder that snarktank/ralph keeps, records `branch` in `.last-branch`, having archived the
/// files of the one that was there. Any other folder is left alone.
///
/// `committed` returns the task file as a git revision has it.
pub fn archive_if_new_branch(
    root: &Path,
    task_file: &Path,
    branch: &str,
    today: jiff::civil::Date,
    committed: impl Fn(&str) -> Option<Vec<u8>>,
) -> io::Result<Archived> {
    let record = last_branch_file(task_file);
    let recorded = read(root, &record)?;
    let is_theirs = recorded.is_some()
        || task_file
            .parent()
            .is_some_and(|folder| folder.ends_with("scripts/ralph"))
        || root.join(task_file.with_file_name("ralph.sh")).is_file();
    let recorded = recorded.unwrap_or_default();
    let last = decode(&recorded).map_err(|error| about(&record, &io::Error::other(error)))?;
    let last = last.trim();
    let mut archived = Archived::default();
    if !is_theirs || last == branch {
        return Ok(archived);
    }
    // In this order, so that a crash at any point loses nothing.
    if !last.is_empty() {
        let folder = new_folder(root, task_file, last, today)?;
        // If git does not have it, the file is archived as it is, which is what snarktank/ralph always does.
        let plan = match committed_plan(task_file, last, committed) {
            None => read(root, task_file)?,
            plan => plan,
        };
        if let Some((name, plan)) = task_file.file_name().zip(plan) {
            archived.write(root, folder.join(name), &plan)?;
        }
        let progress = progress_beside(Some(task_file));
        if let Some(notes) = read(root, &progress)? {
            archived.write(root, folder.join(PROGRESS), &notes)?;
            // The patterns are about the code, not the feature, so they still hold.
            // Notes that cannot be decoded stay whole.
            if let Ok(notes) = decode(&notes) {
                let fresh = frame(&patterns(&notes, usize::MAX)).replace('\n', newline(&notes));
                archived.write(root, progress, fresh.as_bytes())?;
            }
        }
        archived.folder = Some(folder);
    }
    archived.write(root, record, format!("{branch}\n").as_bytes())?;
    Ok(archived)
}

/// Returns the task file as it was for `branch`. The next one has replaced it by now, so only git has it.
fn committed_plan(
    task_file: &Path,
    branch: &str,
    committed: impl Fn(&str) -> Option<Vec<u8>>,
) -> Option<Vec<u8>> {
    let revisions = [&format!("refs/heads/{branch}"), "HEAD", "HEAD^"];
    revisions.into_iter().filter_map(committed).find(|bytes| {
        let file = TaskFile::parse(task_file, bytes.clone());
        file.is_ok_and(|file| file.plan().branch.as_deref() == Some(branch))
    })
}

/// Returns the file beside `task_file` that names the last branch, in a folder where notes are archived.
pub fn last_branch_file(task_file: &Path) -> PathBuf {
    task_file.with_file_name(LAST_BRANCH)
}

/// Whether `path` is one that archiving writes beside `task_file`. Both are relative to the project's root.
pub fn is_archive_of(task_file: &Path, path: &Path) -> bool {
    let is_dated = |inside: &Path| {
        let date = inside.to_str().and_then(|name| name.get(..10));
        let file = inside.file_name();
        date.is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
            && (file == task_file.file_name() || file == Some(PROGRESS.as_ref()))
    };
    let archive = task_file.with_file_name("archive");
    path == last_branch_file(task_file) || path.strip_prefix(archive).is_ok_and(is_dated)
}

/// Creates `archive/DATE-BRANCH`, with a number if that is taken.
fn new_folder(
    root: &Path,
    task_file: &Path,
    branch: &str,
    today: jiff::civil::Date,
) -> io::Result<PathBuf> {
    let feature =
        text::line(branch.strip_prefix("ralph/").unwrap_or(branch), 120).replace('/', "-");
    let archive = task_file.with_file_name("archive");
    let mut folder = archive.join(format!("{today}-{feature}"));
    let mut number = 1;
    while root.join(&folder).symlink_metadata().is_ok() {
        number += 1;
        folder = archive.join(format!("{today}-{feature}-{number}"));
    }
    fs::create_dir_all(root.join(&folder)).map_err(|error| about(&folder, &error))?;
    Ok(folder)
}

impl Archived {
    fn write(&mut self, root: &Path, file: PathBuf, bytes: &[u8]) -> io::Result<()> {
        let written = fs::File::create(root.join(&file)).and_then(|mut opened| {
            opened.write_all(bytes)?;
            opened.sync_all()
        });
        written.map_err(|error| about(&file, &error))?;
        self.touched.push(file);
        Ok(())
    }
}

fn read(root: &Path, file: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(root.join(file)) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(about(file, &error)),
    }
}

fn about(file: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", file.display()))
}
