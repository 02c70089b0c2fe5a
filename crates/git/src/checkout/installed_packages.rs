//! Undoing a turn's edits to installed packages, such as those in `node_modules`. No commit would have them, so no
//! gate may pass thanks to them.
//!
//! The packages' source files are copied into one file before the first turn, and what has changed is added before
//! each later one. What a package manager writes during a turn is no edit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkBuilder};
use ralph_files::atomic::AtomicFile;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::{At, Result};
use crate::path::{GitPath, names, summary};

const FOLDERS: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];
const SOURCES: &str = "js cjs mjs jsx ts json py pyi pth rb php go rs";
/// A new file of another kind is more likely to be a package's own cache.
const CODE: &str = "js cjs mjs py pth";
/// A change to one of these, in one of [`FOLDERS`], shows that all of it may have been installed again.
const INSTALLED_ANEW: [&str; 3] = ["pyvenv.cfg", "modules.txt", "composer/installed.json"];
/// What JavaScript's package managers write at each install, from their folder.
const INSTALL_RECORDS: &str =
    ".package-lock.json .modules.yaml .yarn-integrity .yarn-state.yml ../bun.lock ../bun.lockb";
const LARGEST: u64 = 1 << 20;
const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 512 << 20;

const FOLDER: &str = "packages";
const RECORD: &str = "packages/record.json";
const COPIES: &str = "packages/copies";
/// It exists from the start of a turn until the turn's edits have been undone.
const IN_TURN: &str = "packages/in-turn";
const UNDONE: &str = "packages/undone.json";

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Record {
    folders: BTreeSet<GitPath>,
    files: BTreeMap<GitPath, Recorded>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Recorded {
    stamp: Stamp,
    /// Where its content is among the copies, its length and its checksum, unless there was no room for it.
    copy: Option<(u64, usize, u64)>,
}

impl Checkout {
    /// Records the installed packages as they are before a turn.
    pub(super) fn record_packages(&mut self) -> Result<()> {
        disk::remove(&self.state_dir.join(UNDONE))?;
        let folders = self.package_folders()?;
        if folders.is_empty() {
            return Ok(());
        }
        let before = self.package_record();
        let copies = self.state_dir.join(COPIES);
        disk::create_private_folder(&self.state_dir.join(FOLDER))?;
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(&copies)
            .at(&copies)?;
        let mut end = file.metadata().at(&copies)?.len();
        let mut files = BTreeMap::new();
        for (path, stamp) in self.package_files(&folders) {
            let known = before
                .files
                .get(&path)
                .filter(|it| it.stamp == stamp)
                .copied();
            let mut recorded = known.unwrap_or(Recorded { stamp, copy: None });
            // A file that cannot be read is of no use to the gates either.
            if known.is_none()
                && end < MAX_BYTES
                && let Ok(content) = fs::read(self.repo.file(&path))
            {
                file.write_all(&content).at(&copies)?;
                recorded.copy = Some((end, content.len(), ralph_model::text::digest(&content)));
                end += content.len() as u64;
            }
            files.insert(path, recorded);
        }
        let record = Record { folders, files };
        if record != before {
            disk::save(&self.state_dir.join(RECORD), &record)?;
        }
        disk::write(&self.state_dir.join(IN_TURN), "")
    }

    /// Undoes the edits since [`Self::record_packages`], and keeps the edited files aside.
    pub(super) fn undo_package_edits(&mut self) -> Result<()> {
        if !disk::exists(&self.state_dir.join(IN_TURN)) {
            return Ok(());
        }
        let record = self.package_record();
        let mut touched = self.package_files(&record.folders);
        touched.retain(|path, stamp| record.files.get(path).is_none_or(|it| it.stamp != *stamp));
        let installed = self.installed_during_turn(&record, &touched)?;
        let is_whole = record.files.len() < MAX_FILES;
        let mut edits = Vec::new();
        for path in touched.into_keys() {
            if installed.contains(&path) || path.folders().any(|it| installed.contains(&it)) {
                continue;
            }
            match record.files.get(&path).map(|it| self.copied_content(it)) {
                None if is_whole && has_extension(path.as_ref(), CODE) => edits.push((path, None)),
                Some(Some(old)) if fs::read(self.repo.file(&path)).is_ok_and(|new| new != old) => {
                    edits.push((path, Some(old)));
                }
                _ => {}
            }
        }
        if !edits.is_empty() {
            self.undo_edits(&edits)?;
        }
        disk::remove(&self.state_dir.join(IN_TURN))
    }

    /// Returns the files whose edits were undone after the latest turn.
    pub fn undone_package_edits(&self) -> Result<Vec<String>> {
        Ok(disk::load_if_present(&self.state_dir.join(UNDONE))?.unwrap_or_default())
    }

    fn undo_edits(&mut self, edits: &[(GitPath, Option<Vec<u8>>)]) -> Result<()> {
        let kept_in = self.repo.new_quarantine_folder()?;
        let paths = || edits.iter().map(|(path, _)| path);
        disk::save(&self.state_dir.join(UNDONE), &names(paths()))?;
        for (path, old) in edits {
            let file = self.repo.file(path);
            disk::copy(&file, &kept_in.join(path))?;
            match old {
                Some(old) => AtomicFile::at(&file).write(old).at(&file)?,
                None => disk::remove(&file)?,
            }
        }
        self.notes.push(format!(
            "Edits to the installed packages' {} were undone, since no commit would have them. They are in {}.",
            summary(paths()),
            kept_in.display()
        ));
        Ok(())
    }

    /// Returns the files and folders that a package manager has written.
    fn installed_during_turn(
        &self,
        record: &Record,
        touched: &BTreeMap<GitPath, Stamp>,
    ) -> Result<BTreeSet<GitPath>> {
        let began = disk::changed_at(&self.state_dir.join(IN_TURN));
        let is_new = |file: &Path| disk::changed_at(file) >= began;
        let mut installed = BTreeSet::new();
        let records = |folder: &GitPath| {
            INSTALL_RECORDS
                .split(' ')
                .map(|name| self.repo.file(folder).join(name))
                .collect::<Vec<_>>()
        };
        let has_installed = record
            .folders
            .iter()
            .flat_map(records)
            .any(|file| is_new(&file));
        for folder in &record.folders {
            let place = self.repo.file(folder);
            // patch-package and pnpm apply these at each install.
            let patches = place.with_file_name("patches");
            let patches = if disk::is_folder(&patches) {
                disk::entries(&patches)?
            } else {
                Vec::new()
            };
            let marks = INSTALLED_ANEW.map(|name| place.join(name));
            // The project's own script may generate or patch anything.
            let has_script = || {
                Result::Ok(
                    disk::read_text(&place.with_file_name("package.json"))?
                        .contains("\"postinstall\""),
                )
            };
            if marks.iter().chain(&patches).any(|file| is_new(file))
                || has_installed && has_script()?
            {
                installed.insert(folder.clone());
            }
        }
        for path in touched.keys() {
            let mut folders = path.folders();
            match path.file_name() {
                b"package.json" if has_installed => {
                    installed.extend(folders.next().filter(|it| !record.folders.contains(it)))
                }
                // Each line begins with a file of the package, from the folder above.
                b"RECORD" if let Some(site) = folders.nth(1) => {
                    let listed = disk::read_text(&self.repo.file(path))?;
                    let files = listed
                        .lines()
                        .filter_map(|line| line.rsplitn(3, ',').last());
                    installed
                        .extend(files.map(|file| site.join(file.trim_matches('"').as_bytes())));
                }
                _ => {}
            }
        }
        Ok(installed)
    }

    /// A record that a power cut has torn is made again before the next turn.
    fn package_record(&self) -> Record {
        disk::load(&self.state_dir.join(RECORD)).unwrap_or_default()
    }

    /// The copies are not synced, so after a power cut one may be lost.
    fn copied_content(&self, recorded: &Recorded) -> Option<Vec<u8>> {
        let (at, length, checksum) = recorded.copy?;
        let mut content = vec![0; length];
        File::open(self.state_dir.join(COPIES))
            .ok()?
            .read_exact_at(&mut content, at)
            .ok()?;
        (ralph_model::text::digest(&content) == checksum).then_some(content)
    }

    /// Returns the ignored folders of packages: those that the user had, and any that have since appeared at the top.
    fn package_folders(&self) -> Result<BTreeSet<GitPath>> {
        let ignored = &self.state.ignored;
        let is_named_so = |path: &GitPath| {
            FOLDERS
                .iter()
                .any(|name| path.file_name() == name.as_bytes())
        };
        // An environment may ignore its own content, and be recorded file by file.
        let recorded = ignored
            .recorded()
            .flat_map(|path| path.folders().take(1).chain([path.clone()]));
        let mut folders: BTreeSet<_> = recorded.filter(is_named_so).collect();
        folders.extend(FOLDERS.map(|name| GitPath::new(name.as_bytes())));
        folders.retain(|folder| {
            self.repo.is_folder(folder) && self.repo.obstacle_above(folder).is_none()
        });
        if !folders.is_empty() {
            let tracked = self
                .index
                .list("ls-files -z", &Vec::from_iter(folders.iter().cloned()))?;
            let is_ignored =
                |it: &GitPath| it.file_name() != b"vendor" || ignored.is_under_pattern(it, true);
            folders.retain(|folder| {
                is_ignored(folder) && !tracked.iter().any(|file| file.is_within(folder))
            });
        }
        Ok(folders)
    }

    /// Returns the packages' source files. It follows no link, and leaves out the caches that tools keep there.
    fn package_files(&self, folders: &BTreeSet<GitPath>) -> BTreeMap<GitPath, Stamp> {
        let is_installed = |entry: &DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            entry.depth() == 0
                || name == b".pnpm"
                || !(name.starts_with(b".") || name == b"__pycache__" || name == b"bin")
        };
        let walk = |folder: PathBuf| {
            WalkBuilder::new(folder)
                .standard_filters(false)
                .filter_entry(is_installed)
                .build()
        };
        let stamped = |entry: DirEntry| {
            let is_source = has_extension(entry.path(), SOURCES) || entry.file_name() == "RECORD";
            let meta = is_source.then(|| entry.metadata().ok())??;
            let stamp = (meta.is_file() && meta.len() <= LARGEST).then(|| Stamp::from(&meta))?;
            Some((self.repo.path_of(entry.path())?, stamp))
        };
        let entries = folders
            .iter()
            .map(|it| self.repo.file(it))
            .flat_map(walk)
            .flatten();
        entries.filter_map(stamped).take(MAX_FILES).collect()
    }
}

/// Removes the copies in a checkout's `state_dir`. They are made again before its next turn.
pub fn forget_packages(state_dir: &Path) -> Result<()> {
    disk::remove_folder(&state_dir.join(FOLDER))
}

fn has_extension(file: &Path, extensions: &str) -> bool {
    file.extension()
        .is_some_and(|own| extensions.split(' ').any(|it| own == it))
}
