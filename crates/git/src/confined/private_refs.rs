//! Reading a private git folder's refs as data, and fetching the commits that they name.
//!
//! The step may have left anything in the folder, so no link is followed, and what cannot be read is not there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use ralph_model::Oid;
use ring::digest::{Context, SHA256};

use super::private_folder::PrivateFolder;
use crate::disk;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::commits::object_format;
use crate::repo::ref_names::{branch_ref, is_valid_branch};
use crate::repo::refs::parse_oid;
use crate::repo::submodules::FETCH;

const LARGEST_FILE: u64 = 256 << 20;
/// The most refs, and the most stashes, that are taken from one folder.
const MAX_TAKEN: usize = 100;
/// Where a rebase or a merge keeps the changes that it has set aside.
const AUTOSTASHES: [&str; 3] = [
    "rebase-merge/autostash",
    "rebase-apply/autostash",
    "MERGE_AUTOSTASH",
];

type Refs = BTreeMap<String, Oid>;

/// How a step has left the refs.
pub struct PrivateRefs {
    /// The branch that `HEAD` is on.
    pub branch: Option<String>,
    pub head: Option<Oid>,
    /// The commit of the branch that `HEAD` was on at first.
    pub tip: Option<Oid>,
    /// The refs that are new or have moved.
    pub changed: Refs,
    pub stashes: Vec<Oid>,
    /// The commits of the worktrees that the step has added and left on no branch.
    pub worktree_heads: Vec<Oid>,
}

impl PrivateFolder {
    /// Returns `None` if the refs are as they were, or the step has wrecked the folder.
    pub fn refs(&self) -> Option<PrivateRefs> {
        let head = self.read(&self.git_dir.join("HEAD"));
        let packed = self.read(&self.common_dir.join("packed-refs"));
        let original = fs::read(self.original_refs()).ok()?;
        let original = String::from_utf8_lossy(&original);
        let loose = self.loose_refs();
        let mut stashes = self.stashes();
        let worktrees = self.added_worktrees();
        let head_of = |git_dir: &PathBuf| parse_oid(&self.read(&git_dir.join("HEAD")));
        let worktree_heads = Vec::from_iter(worktrees.iter().filter_map(head_of));
        if head == self.original_head()
            && packed == original
            && loose.is_empty()
            && stashes.is_empty()
            && worktree_heads.is_empty()
        {
            return None;
        }

        let mut refs = parse_packed(&packed);
        refs.extend(loose);
        stashes.extend(refs.remove("refs/stash").filter(|it| !stashes.contains(it)));
        let tip_of = |branch: &String| refs.get(&branch_ref(branch)).cloned();
        let (branch, head) = match head.trim_end().strip_prefix("ref: refs/heads/") {
            Some(name) => {
                let name = is_valid_branch(name).then(|| name.to_owned())?;
                (Some(name.clone()), tip_of(&name))
            }
            None => (None, Some(parse_oid(&head)?)),
        };
        let tip = self.branch.as_ref().and_then(tip_of);
        let original = parse_packed(&original);
        refs.retain(|name, commit| original.get(name) != Some(commit) && is_valid_branch(name));
        Some(PrivateRefs {
            branch,
            head,
            tip,
            changed: refs.into_iter().take(MAX_TAKEN).collect(),
            stashes,
            worktree_heads,
        })
    }

    /// Returns the git folders of the worktrees that the step has added.
    pub fn added_worktrees(&self) -> Vec<PathBuf> {
        let mut all = self.entries(&self.common_dir.join("worktrees"));
        all.retain(|git_dir| *git_dir != self.git_dir);
        all.truncate(MAX_TAKEN);
        all
    }

    fn entries(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.holds(folder).then(|| disk::entries(folder).ok());
        entries.flatten().unwrap_or_default()
    }

    /// Moves to the `real` repository the content that the step has given to Git LFS, if it is what its name says.
    pub fn move_lfs_objects(&self, real: &Repo) -> Result<()> {
        let mut pending = self.entries(&self.common_dir.join("lfs/objects"));
        while let Some(path) = pending.pop() {
            let place = real
                .common_dir
                .join(path.strip_prefix(&self.common_dir).unwrap_or(&path));
            let is_file = disk::metadata(&path).is_some_and(|meta| meta.is_file());
            if !is_file {
                pending.extend(self.entries(&path));
            } else if !disk::exists(&place) && sha256(&path).is_ok_and(|hash| path.ends_with(hash))
            {
                disk::rename(&path, &place)?;
            }
        }
        Ok(())
    }

    /// Whether `path` is in this folder, with no link on the way.
    pub fn holds(&self, path: &Path) -> bool {
        let mut way = path.ancestors().take_while(|it| *it != self.common_dir);
        way.all(|it| disk::metadata(it).is_some_and(|meta| !meta.is_symlink()))
    }

    pub fn read(&self, file: &Path) -> String {
        let is_small = |meta: fs::Metadata| meta.is_file() && meta.len() <= LARGEST_FILE;
        let is_readable = disk::metadata(file).is_some_and(is_small) && self.holds(file);
        let text = is_readable.then(|| disk::read_text(file).ok());
        text.flatten().unwrap_or_default()
    }

    fn loose_refs(&self) -> Refs {
        let mut refs = Refs::new();
        let mut pending = vec![self.common_dir.join("refs")];
        while let Some(path) = pending.pop() {
            if disk::is_folder(&path) {
                pending.extend(disk::entries(&path).unwrap_or_default());
            } else if let Some(commit) = parse_oid(&self.read(&path))
                && let Some(name) = path
                    .strip_prefix(&self.common_dir)
                    .ok()
                    .and_then(Path::to_str)
            {
                refs.insert(name.to_owned(), commit);
            }
        }
        refs
    }

    /// Returns the stashes, newest first.
    fn stashes(&self) -> Vec<Oid> {
        let log = self.read(&self.common_dir.join("logs/refs/stash"));
        let listed = log.lines().rev();
        let listed = listed.filter_map(|line| parse_oid(line.split(' ').nth(1)?));
        let set_aside = AUTOSTASHES.map(|name| parse_oid(&self.read(&self.git_dir.join(name))));
        let all = set_aside.into_iter().flatten().chain(listed);
        all.take(MAX_TAKEN).collect()
    }

    /// Copies `commit` and what it needs to the `real` repository, which checks each object. Returns false if the
    /// step has damaged or removed any.
    pub fn fetch(&self, real: &Repo, commit: &Oid) -> Result<bool> {
        let has_it = || real.has_commit(&real.git_dir, commit.as_str());
        if has_it()? {
            return Ok(true);
        }
        let Some(objects) = self.objects()? else {
            return Ok(false);
        };
        // A repository of Ralph's own making, which has nothing of the step's but its objects.
        let view = self.common_dir.with_extension("view");
        if !disk::exists(&view.join("objects/info/alternates")) {
            disk::create_folder(&view)?;
            const INIT: &str = "init -q --bare --template= --object-format";
            let init = real.program.command(&view, INIT);
            init.arg(object_format(commit)).run()?;
            if disk::exists(&real.common_dir.join("shallow")) {
                disk::copy_unsynced(&real.common_dir.join("shallow"), &view.join("shallow"))?;
            }
            let stores = [objects, real.common_dir.join("objects")];
            let lines = stores.map(|it| format!("{}\n", it.display())).concat();
            disk::write(&view.join("objects/info/alternates"), lines)?;
        }
        let offer = real.git_at(&view, "update-ref refs/heads/offered");
        if offer.oids([commit]).bytes_if_successful()?.is_none() {
            return Ok(false);
        }
        let fetch = real.git(FETCH).arg(&view).arg("refs/heads/offered");
        Ok(fetch.bytes_if_successful()?.is_some() && has_it()?)
    }

    /// Returns the folder with the step's own objects, which no longer borrows from any other.
    pub fn objects(&self) -> Result<Option<PathBuf>> {
        let objects = self.common_dir.join("objects");
        if !disk::is_folder(&objects) {
            return Ok(None);
        }
        let info = objects.join("info");
        match disk::is_folder(&info) {
            true => disk::remove_folder(&info)?,
            false => disk::remove(&info)?,
        }
        Ok(Some(objects))
    }
}

fn sha256(file: &Path) -> io::Result<String> {
    let mut reader = BufReader::new(File::open(file)?);
    let mut hash = Context::new(&SHA256);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    let bytes = hash.finish();
    Ok(bytes
        .as_ref()
        .iter()
        .map(|it| format!("{it:02x}"))
        .collect())
}

fn parse_packed(text: &str) -> Refs {
    let entry = |line: &str| {
        let (commit, name) = line.split_once(' ')?;
        Some((name.to_owned(), parse_oid(commit)?))
    };
    text.lines().filter_map(entry).collect()
}
