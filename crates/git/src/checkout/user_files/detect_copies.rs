//! Recognising one of the user's files under another name, so that its content stays out of checkpoints.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::{FileState, Folders, UserFiles};
use crate::checkout::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::GitPath;
use crate::screening::reason::Reason;

/// Two files may have fewer bytes than this in common by chance.
const MIN_SHARED_BYTES: usize = 16;
/// A larger file is recognised only if it is unchanged.
const LARGEST_COMPARED: u64 = 1 << 20;

/// One of the user's files, and Ralph's copy of it.
#[derive(Clone)]
struct Source {
    path: GitPath,
    copy: PathBuf,
    state: FileState,
}

impl Checkout {
    /// Returns those of a step's `changed` and `new` files that are copies of the user's, or were moved from there.
    pub(crate) fn copies_of_user_files(
        &self,
        changed: &[GitPath],
        new: &[GitPath],
    ) -> Result<BTreeMap<GitPath, Reason>> {
        let mut derived = BTreeMap::new();
        let user_files = &self.state.user_files;
        if !user_files.is_in_step() || user_files.files.is_empty() {
            return Ok(derived);
        }
        let folders = self.user_file_folders();
        let is_screened = |path: &&GitPath| !self.screen.allows(path, false);
        let mut found = user_files.edited_moves(&folders, new.iter().filter(is_screened).collect());
        let all = changed.iter().chain(new).filter(is_screened);
        found.extend(user_files.exact_copies(&folders, all));
        if found.is_empty() {
            return Ok(derived);
        }
        // The user's file may itself be a copy of a tracked one, whose content anyone may use.
        let listed = self.index.git("ls-files --stage").text()?;
        let tracked = listed.lines().filter_map(|line| line.split(' ').nth(1));
        let tracked: HashSet<_> = tracked.collect();
        for (path, source) in found {
            let git = self.repo.git("hash-object --no-filters --");
            if !tracked.contains(git.arg(source.copy).oid()?.as_str()) {
                derived.insert(path, Reason::UserFile(source.path));
            }
        }
        Ok(derived)
    }
}

impl UserFiles {
    fn sources(&self, folders: &Folders) -> impl Iterator<Item = Source> {
        self.files.iter().map(|(path, original)| Source {
            path: path.clone(),
            copy: original.copy(folders),
            state: original.state,
        })
    }

    /// Returns those of `paths` that have the same content as one of the user's files.
    fn exact_copies<'a>(
        &self,
        folders: &Folders,
        paths: impl Iterator<Item = &'a GitPath>,
    ) -> BTreeMap<GitPath, Source> {
        let sized = paths.filter_map(|path| Some((path, size(&folders.root.join(path))?)));
        let sized: Vec<_> = sized.collect();
        if sized.is_empty() {
            return BTreeMap::new();
        }
        let mut by_size = HashMap::<_, Vec<_>>::new();
        for source in self.sources(folders) {
            let least = match source.state {
                FileState::Committed => continue,
                FileState::Untouched => MIN_SHARED_BYTES as u64,
                FileState::Missing | FileState::Changed => 1,
            };
            if let Some(bytes) = size(&source.copy).filter(|bytes| *bytes >= least) {
                by_size.entry(bytes).or_default().push(source);
            }
        }
        let with_source = |(path, bytes): (&GitPath, u64)| {
            let is_same = |it: &&Source| disk::are_alike(&folders.root.join(path), &it.copy);
            let source = by_size.get(&bytes)?.iter().find(is_same)?;
            Some((path.clone(), source.clone()))
        };
        sized.into_iter().filter_map(with_source).collect()
    }

    /// Returns those of `paths` that hold at least half of a file that the step has changed or removed, as git's
    /// detection of renames does.
    fn edited_moves(&self, folders: &Folders, paths: Vec<&GitPath>) -> BTreeMap<GitPath, Source> {
        let originals: Vec<_> = self
            .sources(folders)
            .filter(|source| {
                !paths.is_empty() && matches!(source.state, FileState::Missing | FileState::Changed)
            })
            .filter_map(|source| Some((content(&source.copy)?, source)))
            .collect();
        if originals.is_empty() {
            return BTreeMap::new();
        }
        let mut holders = HashMap::<_, Vec<_>>::new();
        let mut weights = Vec::new();
        for (index, (content, _)) in originals.iter().enumerate() {
            let lines = lines(content);
            weights.push(weight(&lines));
            for line in lines {
                holders.entry(line).or_default().push(index);
            }
        }
        let with_source = |path: &GitPath| {
            let content = content(&folders.root.join(path))?;
            let lines = lines(&content);
            let mut shared = BTreeMap::<usize, usize>::new();
            for line in &lines {
                for index in holders.get(line).into_iter().flatten() {
                    *shared.entry(*index).or_default() += line.len();
                }
            }
            let own = weight(&lines);
            let is_moved = |&(index, bytes): &(usize, usize)| {
                2 * bytes >= weights[index] && (bytes >= MIN_SHARED_BYTES || 2 * bytes >= own)
            };
            let (index, _) = shared.into_iter().find(is_moved)?;
            Some((path.clone(), originals[index].1.clone()))
        };
        paths.into_iter().filter_map(with_source).collect()
    }
}

fn size(file: &Path) -> Option<u64> {
    let meta = disk::metadata(file)?;
    meta.is_file().then_some(meta.len())
}

fn content(file: &Path) -> Option<Vec<u8>> {
    size(file).filter(|bytes| *bytes <= LARGEST_COMPARED)?;
    fs::read(file).ok()
}

fn lines(content: &[u8]) -> BTreeSet<&[u8]> {
    let lines = content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.is_empty()).collect()
}

fn weight(lines: &BTreeSet<&[u8]>) -> usize {
    lines.iter().map(|line| line.len()).sum()
}
