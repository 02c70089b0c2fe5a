//! Copying the chosen files and folders into a clone. No link is followed, and the originals may change meanwhile.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use ralph_model::policy::CloneScope;
use ralph_process::real_path;

use super::choose::{Chooser, Item, Kind};
use super::relocation::{may_hold_paths, normalised, place_of, relocated};
use super::room::{FULL, Room, Size};
use crate::disk;
use crate::path::GitPath;
use crate::repo::Repo;

/// The limit for one folder or file that a build has made, and can make again.
const LARGEST_BUILT: u64 = 256 << 20;
const LEADS_OUT: &str = "it is a link out of the project";

/// An item, and what is in it.
struct Listing {
    item: Item,
    /// Each folder comes before its content.
    entries: Vec<Entry>,
    size: Size,
}

struct Entry {
    from: PathBuf,
    path: GitPath,
    meta: Metadata,
}

pub struct Transfer<'a> {
    from: &'a Repo,
    scope: &'a CloneScope,
    chooser: &'a Chooser<'a>,
}

impl<'a> Transfer<'a> {
    pub fn new(from: &'a Repo, scope: &'a CloneScope, chooser: &'a Chooser<'a>) -> Self {
        Self {
            from,
            scope,
            chooser,
        }
    }

    /// Copies the `items` that there is room for: packages first, and the smaller first. Returns what is left out.
    pub fn copy(&self, items: impl IntoIterator<Item = Item>, room: &mut Room) -> Vec<String> {
        let mut missing = Vec::new();
        let mut listings = Vec::new();
        for item in items {
            let path = item.path.clone();
            match self.list(item, room) {
                Ok(listing) => listings.push(listing),
                Err(why) => missing.push(format!("{path} ({why})")),
            }
        }
        listings.sort_by_key(|it| (it.item.kind, it.size.bytes));
        for listing in listings {
            let path = &listing.item.path;
            match room
                .take(listing.size)
                .and_then(|()| self.write(&listing, room))
            {
                Ok(links) => missing.extend(links.iter().map(|it| format!("{it} ({LEADS_OUT})"))),
                Err(why) => {
                    // Half of a folder would fail in ways that look like the work's fault.
                    let part = self.scope.dir.join(path);
                    fs::remove_dir_all(&part)
                        .or_else(|_| fs::remove_file(&part))
                        .ok();
                    missing.push(format!("{path} ({why})"));
                }
            }
        }
        missing
    }

    fn list(&self, item: Item, room: &Room) -> io::Result<Listing> {
        let mut entries = Vec::new();
        let mut size = Size::default();
        let mut pending = vec![(self.source_of(&item.path), item.path.clone())];
        while let Some((from, path)) = pending.pop() {
            let is_kept = |meta: &Metadata| {
                path == item.path || self.chooser.keeps(item.kind, &path, meta.is_dir())
            };
            let Some(meta) = disk::metadata(&from).filter(is_kept) else {
                continue;
            };
            size.add_file(meta.len());
            room.require(size)?;
            if item.kind == Kind::Built && size.bytes > LARGEST_BUILT {
                return Err(io::Error::other(FULL));
            }
            if meta.is_dir() {
                for entry in unless_gone(from.read_dir())?.into_iter().flatten() {
                    let entry = entry?;
                    pending.push((
                        entry.path(),
                        path.join(entry.file_name().as_encoded_bytes()),
                    ));
                }
            }
            entries.push(Entry { from, path, meta });
        }
        Ok(Listing {
            item,
            entries,
            size,
        })
    }

    /// Returns where the item at `path` is. A worktree's `setup` may have linked it to the checkout's.
    fn source_of(&self, path: &GitPath) -> PathBuf {
        let own = self.from.file(path);
        let checkouts = self.scope.project.join(path);
        match fs::read_link(&own) {
            Ok(_) if real_path(&own) == checkouts => checkouts,
            _ => own,
        }
    }

    /// Returns the links that it has left out.
    fn write(&self, listing: &Listing, room: &Room) -> io::Result<Vec<GitPath>> {
        let top = self.scope.dir.join(&listing.item.path);
        top.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut left_out = Vec::new();
        for entry in &listing.entries {
            room.require_time()?;
            let to = self.scope.dir.join(&entry.path);
            if entry.meta.is_dir() {
                fs::create_dir(to)?;
            } else if entry.meta.is_file() {
                unless_gone(self.copy_file(entry, &to, listing.item.kind))?;
            } else if entry.meta.is_symlink()
                && let Some(target) = unless_gone(fs::read_link(&entry.from))?
            {
                match self.target_in_clone(entry, target) {
                    Some(target) => symlink(target, to)?,
                    None => left_out.push(entry.path.clone()),
                }
            }
        }
        Ok(left_out)
    }

    fn copy_file(&self, entry: &Entry, to: &Path, kind: Kind) -> io::Result<()> {
        let mut original = open_in_place(&entry.from)?.take(entry.meta.len());
        let mut options = File::options();
        options.write(true).create_new(true);
        let mut copy = options.mode(entry.meta.mode() & 0o777).open(to)?;
        if may_hold_paths(to, entry.meta.len(), kind) {
            let mut content = Vec::new();
            original.read_to_end(&mut content)?;
            copy.write_all(&relocated(self.scope, content))?;
        } else {
            io::copy(&mut original, &mut copy)?;
        }
        // Build tools go by dates. They should build again from the clone's sources, and not install again.
        match kind {
            Kind::Built => copy.set_modified(entry.meta.modified()?),
            Kind::Packages => Ok(()),
        }
    }

    /// Returns what the clone's copy of a link to `target` leads to, unless that would let a step change other files.
    fn target_in_clone(&self, link: &Entry, target: PathBuf) -> Option<PathBuf> {
        let beside = Path::new(&link.path).with_file_name(&target);
        if target.is_relative() && GitPath::inside(Path::new(""), &beside).is_some() {
            return Some(target);
        }
        let target = normalised(&link.from.with_file_name(target));
        let real = real_path(&target);
        // Such as an environment's `python`, which works only where it is installed.
        let is_program = || disk::is_executable(&real);
        let is_read_only = || {
            self.from
                .sandbox()
                .is_some_and(|it| !it.grants_write(&real))
        };
        let inside = place_of(self.scope, &target).or_else(|| place_of(self.scope, &real));
        inside.or_else(|| (is_program() || is_read_only()).then_some(target))
    }
}

/// Opens the regular file at the real path `file`. It fails if an implementer has since put a link on the way to it.
fn open_in_place(file: &Path) -> io::Result<File> {
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let opened = File::options()
        .read(true)
        .custom_flags(flags.bits())
        .open(file)?;
    let place = fs::read_link(format!("/proc/self/fd/{}", opened.as_raw_fd()))?;
    match place == file && opened.metadata()?.is_file() {
        true => Ok(opened),
        false => Err(io::Error::other("it changed while it was being copied")),
    }
}

/// Passes over a file that a running program has removed, or that the gates could not read either.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    let skipped = [ErrorKind::NotFound, ErrorKind::PermissionDenied];
    match result {
        Err(error) if skipped.contains(&error.kind()) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_not_opened_through_a_link() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("outside")).unwrap();
        fs::write(root.join("outside/key"), "made up").unwrap();
        symlink("outside", root.join("folder")).unwrap();
        symlink("outside/key", root.join("file")).unwrap();
        let opens = |path| open_in_place(&root.join(path)).is_ok();
        assert_eq!(
            ["outside/key", "folder/key", "file"].map(opens),
            [true, false, false]
        );
    }
}
