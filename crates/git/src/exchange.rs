//! The exchange of a fleet: a bare repository that executors and workers push to and fetch from.
//!
//! A *parcel* is a commit there that holds a project's tree and some other files. Parcels are made and received in a
//! repository of Ralph's own, so that the project gets neither their objects nor their refs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_model::{Env, Oid};

use crate::command::GitBinary;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::GitPath;
use crate::repo::commits::object_format;
use crate::repo::{Repo, find_root};

/// The name of the project's tree in a parcel.
const WORK: &str = "work";
const MAX_FILE: usize = 128 << 20;

/// The most tags and branches that workers get.
const MAX_REFS: usize = 500;
const FETCH_OPTIONS: [&str; 6] = [
    "-q",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--no-write-commit-graph",
    "--",
];

pub struct Parcel {
    pub tree: Oid,
    /// The other files, by names that hold only letters, digits, `-` and `.`.
    pub files: BTreeMap<String, Vec<u8>>,
}

/// A repository on this machine, and the exchange that it talks to.
#[derive(Clone)]
pub struct Exchange {
    local: Repo,
    url: String,
}

impl Exchange {
    /// Makes an empty repository at `dir`, for objects like `example`.
    pub fn empty(dir: &Path, url: &str, example: &Oid, env: &Env) -> Result<Self> {
        Self::create(GitBinary::find(env)?, dir, url, example)
    }

    /// Makes a repository at `dir` that borrows the objects of `project`, such as `example`.
    pub fn beside(project: &Repo, dir: &Path, url: &str, example: &Oid) -> Result<Self> {
        let exchange = Self::create(project.program.clone(), dir, url, example)?;
        let objects = project.common_dir.join("objects");
        let alternates = exchange.local.common_dir.join("objects/info/alternates");
        disk::make_room(&alternates)?;
        disk::write(&alternates, objects.as_os_str().as_encoded_bytes())?;
        Ok(exchange)
    }

    fn create(program: GitBinary, dir: &Path, url: &str, example: &Oid) -> Result<Self> {
        disk::remove_folder(dir)?;
        disk::create_private_folder(dir)?;
        let root = dir.canonicalize().at(dir)?;
        let init = program.command(&root, "init -q --template= -b work --object-format");
        init.arg(object_format(example)).run()?;
        let git_dir = root.join(".git");
        Ok(Self {
            local: Repo::new(program, root, git_dir.clone(), git_dir),
            url: url.to_owned(),
        })
    }

    /// Fails unless there is a repository at `url` that the project in `dir` may push to. A project that is no repository
    /// yet only has to see it.
    pub fn check(url: &str, dir: &Path, env: &Env) -> Result<()> {
        if find_root(dir).is_none() {
            let git = GitBinary::find(env)?.command(Path::new("/"), "ls-remote -q --");
            return git.unattended().args([url, "HEAD"]).run();
        }
        let (local, url) = (Repo::open(dir, env)?, url.to_owned());
        // Deleting a ref that is not there takes every right that a push does, and changes nothing.
        Self { local, url }.push_with([], [":refs/ralph/check".to_owned()])
    }

    /// The repository on this machine.
    pub fn repo(&self) -> &Repo {
        &self.local
    }

    /// Commits `parcel` on top of `parents`, which travel with it as far as the other side lacks them.
    pub fn pack(&self, parcel: &Parcel, parents: &[Oid]) -> Result<Oid> {
        let mut listing = format!(
            "040000 tree {}\t{WORK}\n",
            self.local.tree_of(&parcel.tree)?
        );
        for (name, content) in &parcel.files {
            listing += &format!("100644 blob {}\t{name}\n", self.local.write_blob(content)?);
        }
        let tree = self.local.git("mktree").input(listing).oid()?;
        self.commit(&tree, parents)
    }

    pub fn unpack(&self, commit: &Oid) -> Result<Parcel> {
        let listing = self.local.git("ls-tree").oids([commit]).text()?;
        let (mut tree, mut files) = (None, BTreeMap::new());
        for line in listing.lines() {
            match line.split([' ', '\t']).collect::<Vec<_>>()[..] {
                [_, "tree", oid, WORK] => tree = Some(oid.into()),
                [_, "blob", oid, name] => {
                    let content = self
                        .local
                        .git("cat-file blob")
                        .arg(oid)
                        .head(MAX_FILE + 1)?;
                    if content.len() > MAX_FILE {
                        return Err(Error::NoParcel(commit.clone()));
                    }
                    files.insert(name.to_owned(), content);
                }
                _ => return Err(Error::NoParcel(commit.clone())),
            }
        }
        let tree = tree.ok_or_else(|| Error::NoParcel(commit.clone()))?;
        Ok(Parcel { tree, files })
    }

    /// Makes a commit that no ref leads to, and that names nobody.
    pub fn commit(&self, tree: &Oid, parents: &[Oid]) -> Result<Oid> {
        let mut git = self.local.git("commit-tree --no-gpg-sign -m Step");
        for role in ["AUTHOR", "COMMITTER"] {
            git = git.env(&format!("GIT_{role}_NAME"), "Ralph");
            git = git.env(&format!("GIT_{role}_EMAIL"), "ralph@localhost");
        }
        git.args(parents.iter().flat_map(|it| ["-p", it.as_str()]))
            .oids([tree])
            .oid()
    }

    /// Points the exchange's ref `name` at `commit`.
    pub fn push(&self, commit: &Oid, name: &str) -> Result<()> {
        self.push_with([], [format!("+{commit}:{name}")])?;
        self.remember(commit)
    }

    /// Gives the exchange the project's `refs`, with `folder` in place of the `refs` that their names begin with.
    pub fn push_refs(&self, refs: &[(String, Oid)], folder: &str) -> Result<()> {
        let refspec = |(name, id): &(String, Oid)| {
            Some(format!("+{id}:{folder}/{}", name.strip_prefix("refs/")?))
        };
        match refs.is_empty() {
            true => Ok(()),
            false => self.push_with([], refs.iter().filter_map(refspec)),
        }
    }

    /// Gives `clone` the refs that [`Self::push_refs`] has put in `folder`.
    pub fn fetch_refs(&self, folder: &str, clone: &Repo) -> Result<()> {
        let git = clone
            .git("-c fetch.fsckObjects=false fetch")
            .args(FETCH_OPTIONS)
            .unattended();
        git.arg(&self.url).arg(format!("+{folder}/*:refs/*")).run()
    }

    /// Saves in `project`, under `name`, a `commit` that has come with a parcel. Returns the ref.
    pub fn save_in(&self, project: &Repo, commit: &Oid, name: &str) -> Result<String> {
        self.local
            .git("update-ref refs/saved")
            .oids([commit])
            .run()?;
        project
            .git("fetch")
            .args(FETCH_OPTIONS)
            .arg(&self.local.root)
            .arg("refs/saved")
            .run()?;
        project.save_commit(name, commit, "Save what an agent left on a worker")
    }

    /// Tells later fetches that this side has `commit`.
    pub fn remember(&self, commit: &Oid) -> Result<()> {
        self.local
            .git("update-ref refs/latest")
            .oids([commit])
            .run()
    }

    /// Deletes the exchange's refs that begin with each of `folders`.
    pub fn delete_under(&self, folders: &[String]) -> Result<()> {
        let refspecs = folders.iter().map(|it| format!("refs/none/{it}/*:{it}/*"));
        self.push_with(["--prune"], refspecs)
    }

    fn push_with(
        &self,
        options: impl IntoIterator<Item = &'static str>,
        refspecs: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let words = "-c push.pushOption= push -q --no-verify --no-follow-tags --no-signed --recurse-submodules=no";
        let git = self.local.git(words).unattended().args(options);
        git.args(["--", &self.url]).args(refspecs).run()
    }

    /// Fetches the ref `name`, and returns whether it leads to `commit`. `is_checked` refuses malformed objects, which
    /// an old project's history may well have.
    pub fn fetch(&self, name: &str, commit: &Oid, is_checked: bool) -> Result<bool> {
        let words = match is_checked {
            true => "-c fetch.fsckObjects=true fetch",
            false => "-c fetch.fsckObjects=false fetch",
        };
        let git = self.local.git(words).unattended().args(FETCH_OPTIONS);
        match git.arg(&self.url).arg(format!("+{name}:refs/latest")).run() {
            Ok(()) => Ok(self.local.resolve("refs/latest")?.as_ref() == Some(commit)),
            Err(Error::Failed { stderr, .. }) if is_about_the_ref(&stderr) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Merges two versions of a text. Where they conflict, it has the lines of both.
    pub fn merge_lines(&self, fork: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
        let sides = [("ours", ours), ("fork", fork), ("theirs", theirs)];
        for (name, text) in sides {
            disk::write(&self.local.file(name), text)?;
        }
        self.local
            .git("merge-file -q -p --union ours fork theirs")
            .bytes()
    }
}

fn is_about_the_ref(stderr: &str) -> bool {
    ["find remote ref", "fsck error"]
        .iter()
        .any(|words| stderr.contains(words))
}

impl Repo {
    /// Says why this project's files would not arrive whole through an exchange, and what to do about it.
    pub fn why_it_cannot_travel(&self) -> Result<Option<String>> {
        if self.common_dir.join("shallow").exists() {
            return Ok(Some(
                "it is a shallow clone; run `git fetch --unshallow`".into(),
            ));
        }
        if self.is_sparse()? {
            return Ok(Some(
                "it is a sparse checkout; run `git sparse-checkout disable`".into(),
            ));
        }
        if let Some(submodule) = self.submodule_repos()?.first() {
            let path = submodule
                .root
                .strip_prefix(&self.root)
                .unwrap_or(&submodule.root);
            let path = path.display();
            return Ok(Some(format!(
                "workers would lack its submodule {path}; run it without `fleet`"
            )));
        }
        let tracked: Vec<GitPath> = self.git("ls-files -z").paths()?;
        Ok(self.filtered(&tracked)?.first().map(|path| {
            format!("workers would get {path} without its filter, such as Git LFS; run it without `fleet`")
        }))
    }

    /// Returns the refs that a build at `commit` may ask for: the branch `base`, here and on remotes, and the newest tags
    /// behind that commit.
    pub fn refs_for_workers(&self, commit: &Oid, base: Option<&str>) -> Result<Vec<(String, Oid)>> {
        let list = |options: Vec<String>| -> Result<Vec<(String, Oid)>> {
            let git =
                self.git("for-each-ref --sort=-creatordate --format=%(refname)%00%(objectname)");
            let listed = git
                .arg(format!("--count={MAX_REFS}"))
                .args(options)
                .text()?;
            let pairs = listed.lines().filter_map(|line| line.split_once('\0'));
            Ok(pairs
                .map(|(name, id)| (name.to_owned(), id.into()))
                .collect())
        };
        let mut refs = list(vec![format!("--merged={commit}"), "refs/tags".to_owned()])?;
        if let Some(base) = base {
            refs.extend(list(
                ["heads", "remotes", "remotes/*"]
                    .map(|it| format!("refs/{it}/{base}"))
                    .into(),
            )?);
        }
        Ok(refs)
    }

    /// Removes the refs of the work that was saved under `name`, and returns them with their commits.
    pub fn take_saved_work(&self, name: &str) -> Result<Vec<(String, Oid)>> {
        let refs = self.list_refs("%(objectname)", [&*format!("refs/ralph/{name}*")])?;
        refs.into_iter()
            .map(|(name, id)| self.delete_ref(&name).map(|()| (name, id.into())))
            .collect()
    }

    /// Makes a clone at `into` for a worker's steps. It borrows this one's objects, and has `commit` checked out.
    pub fn workspace_clone(&self, into: &Path, commit: &Oid) -> Result<Self> {
        let mut clone = self.clone_tracked_files(into, commit, None)?;
        // Its own branch is made later, and the project's may have any name.
        clone
            .git("update-ref --no-deref HEAD")
            .oids([commit])
            .run()?;
        clone.delete_branch("work")?;
        // As in a worktree, no ignored file there is a user's.
        clone.project = Some(Arc::new(self.clone()));
        // What this machine's user ignores is not the project's, and must not go missing from the work.
        clone.git("config core.excludesFile /dev/null").run()?;
        Ok(clone)
    }

    /// Copies the files under `folder` to the same paths here, where those are free.
    pub fn add_copies(&self, folder: &Path) -> Result<()> {
        let mut pending = Vec::from_iter(folder.is_dir().then(PathBuf::new));
        while let Some(below) = pending.pop() {
            for entry in disk::entries(&folder.join(&below))? {
                let path = below.join(entry.file_name().unwrap_or_default());
                if disk::is_folder(&entry) {
                    pending.push(path);
                } else if self
                    .path_of(&path)
                    .is_some_and(|it| self.occupant(&it).is_none())
                {
                    disk::copy_unsynced(&entry, &self.file(path))?;
                }
            }
        }
        Ok(())
    }
}
