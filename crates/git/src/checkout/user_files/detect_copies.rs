//! Recognising a person's file under another name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::Fate;
use crate::checkout::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::GitPath;
use crate::screening::reason::Reason;

/// Two files may have fewer bytes than this in common by chance.
const TELLING_BYTES: usize = 16;
/// A larger file is recognised only if it is unchanged.
const LARGEST_COMPARED: u64 = 1 << 20;

impl Checkout {
    /// Those of a step's `changed` and `new` files that are copies of a person's, or were moved from there.
    pub(crate) fn derived_from_personal(
        &self,
        changed: &[GitPath],
        new: &[GitPath],
    ) -> Result<BTreeMap<GitPath, Reason>> {
        if !self.state.personal.is_in_step() || self.state.personal.files.is_empty() {
            return Ok(BTreeMap::new());
        }
        let is_screened = |path: &&GitPath| !self.screen.allows(path, false);
        let mut derived = self.edited_moves(new.iter().filter(is_screened));
        derived.extend(self.exact_copies(changed.iter().chain(new).filter(is_screened)));
        if !derived.is_empty() {
            // A person's file may itself be a copy of a tracked one, whose content is anybody's.
            let tracked = self.index.git("ls-files --stage").text()?;
            let tracked: HashSet<_> = tracked
                .lines()
                .filter_map(|line| line.split(' ').nth(1))
                .collect();
            for (path, (_, copy)) in derived.clone() {
                if tracked.contains(
                    self.repo
                        .git("hash-object --no-filters --")
                        .arg(copy)
                        .oid()?
                        .as_str(),
                ) {
                    derived.remove(&path);
                }
            }
        }
        Ok(derived
            .into_iter()
            .map(|(path, (source, _))| (path, Reason::Personal(source)))
            .collect())
    }

    fn exact_copies<'a>(&self, paths: impl Iterator<Item = &'a GitPath>) -> Sources {
        let mut paths = paths
            .filter_map(|path| Some((path, size(&self.repo.root.join(path))?)))
            .peekable();
        if paths.peek().is_none() {
            return Sources::new();
        }
        let (places, mut by_size) = (self.places(), HashMap::<_, Vec<_>>::new());
        for (source, kept) in self
            .state
            .personal
            .files
            .iter()
            .filter(|(_, it)| it.fate != Fate::Committed)
        {
            let least = if kept.fate == Fate::Untouched {
                TELLING_BYTES as u64
            } else {
                1
            };
            if let Some(bytes) = size(&kept.copy(&places)).filter(|bytes| *bytes >= least) {
                by_size
                    .entry(bytes)
                    .or_default()
                    .push((source.clone(), kept.copy(&places)));
            }
        }
        let source = |(path, bytes): (&GitPath, u64)| {
            let is_same =
                |(_, copy): &&(_, PathBuf)| disk::are_alike(&places.root.join(path), copy);
            Some((
                path.clone(),
                by_size.get(&bytes)?.iter().find(is_same)?.clone(),
            ))
        };
        paths.filter_map(source).collect()
    }

    /// The files that hold at least half of one that the step has changed or removed, as in git's renames.
    fn edited_moves<'a>(&self, paths: impl Iterator<Item = &'a GitPath>) -> Sources {
        let places = self.places();
        let disturbed = self.state.personal.files.iter();
        let disturbed =
            disturbed.filter(|(_, kept)| matches!(kept.fate, Fate::Missing | Fate::Changed));
        let mut paths = paths.peekable();
        let originals: Vec<_> = disturbed
            .filter(|_| paths.peek().is_some())
            .filter_map(|(source, kept)| {
                Some((source, kept.copy(&places), content(&kept.copy(&places))?))
            })
            .collect();
        if originals.is_empty() {
            return Sources::new();
        }
        let (mut holders, mut weights) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, (_, _, content)) in originals.iter().enumerate() {
            let lines = lines(content);
            weights.push(weight(&lines));
            lines
                .into_iter()
                .for_each(|line| holders.entry(line).or_default().push(index));
        }
        let source = |path: &GitPath| {
            let content = content(&places.root.join(path))?;
            let (lines, mut shared) = (lines(&content), BTreeMap::<usize, usize>::new());
            for line in &lines {
                let indexes = holders.get(line).into_iter().flatten();
                indexes.for_each(|index| *shared.entry(*index).or_default() += line.len());
            }
            let own = weight(&lines);
            let is_moved = |&(index, bytes): &(usize, usize)| {
                2 * bytes >= weights[index] && (bytes >= TELLING_BYTES || 2 * bytes >= own)
            };
            let (source, copy, _) = &originals[shared.into_iter().find(is_moved)?.0];
            Some((path.clone(), ((*source).clone(), copy.clone())))
        };
        paths.filter_map(source).collect()
    }
}

/// By path: the person's file that it comes from, and Ralph's copy of that.
type Sources = BTreeMap<GitPath, (GitPath, PathBuf)>;

fn size(file: &Path) -> Option<u64> {
    disk::metadata(file)
        .filter(fs::Metadata::is_file)
        .map(|meta| meta.len())
}

fn content(file: &Path) -> Option<Vec<u8>> {
    size(file)
        .filter(|bytes| *bytes <= LARGEST_COMPARED)
        .and_then(|_| fs::read(file).ok())
}

fn lines(content: &[u8]) -> BTreeSet<&[u8]> {
    content
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
        .collect()
}

fn weight(lines: &BTreeSet<&[u8]>) -> usize {
    lines.iter().map(|line| line.len()).sum()
}
