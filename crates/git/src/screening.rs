//! Deciding which files may not be committed: huge ones, and those that bring a secret or a private key into the
//! repository. The files are read here, and git is asked only about one that looks wrong.

pub mod reason;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use ignore::gitignore::Gitignore;
use ralph_model::{Env, Oid};

use self::reason::{LARGEST_FILE, Reason, describe};
use self::secrets::{Finding, Scanner};
use crate::disk;
use crate::error::{At, Result};
use crate::gitignore::{compile_patterns, covers};
use crate::path::{GitPath, fields, split_path};
use crate::repo::Repo;

/// Returns the tree that says what the repository holds already. It is called only if that matters.
type Committed<'a> = &'a dyn Fn() -> Result<Oid>;

pub struct Screener {
    scanner: Scanner,
    patterns: Vec<String>,
    allowed: Gitignore,
    /// Findings that the repository is known to hold.
    public: BTreeSet<String>,
}

impl Screener {
    /// Looks for the secrets of `env`, and allows no exception.
    pub fn new(env: &Env) -> Self {
        Self {
            scanner: Scanner::new(env),
            patterns: Vec::new(),
            allowed: Gitignore::empty(),
            public: BTreeSet::new(),
        }
    }

    /// From now on, looks for the secrets of `env` and passes the files that match `allowed`.
    pub fn configure(&mut self, env: &Env, allowed: &[String]) -> Result<()> {
        self.scanner = Scanner::new(env);
        if self.patterns != allowed {
            let compiled = compile_patterns(allowed).map_err(std::io::Error::other);
            self.allowed = compiled.at(Path::new("allow_files"))?;
            self.patterns = allowed.to_vec();
        }
        Ok(())
    }

    /// Describes those of `files` that a commit on top of `HEAD` may not take in. Ignored files do not count.
    pub fn refused(&mut self, repo: &Repo, files: &[impl AsRef<Path>]) -> Result<Vec<String>> {
        let paths = repo.paths_of(files);
        let head = || repo.head()?.map_or_else(|| repo.empty_tree(), Ok);
        let mut refused = Vec::new();
        for (path, reason) in self.inspect(repo, &paths, &head)? {
            if !repo.ignores(path.as_ref())? {
                refused.push(describe(&path, &reason));
            }
        }
        Ok(refused)
    }

    pub(crate) fn is_clean(&self, bytes: &[u8]) -> bool {
        let findings = self.scanner.find(bytes);
        findings.iter().all(|it| self.public.contains(&it.text))
    }

    pub(crate) fn allows(&self, path: &GitPath, is_folder: bool) -> bool {
        covers(&self.allowed, path, is_folder)
    }

    /// Returns those of the changed `paths` that may not be committed as they are on disk.
    pub(crate) fn inspect(
        &mut self,
        repo: &Repo,
        paths: &[GitPath],
        committed: Committed<'_>,
    ) -> Result<BTreeMap<GitPath, Reason>> {
        let mut huge = BTreeMap::new();
        let mut suspects = Vec::new();
        for path in paths.iter().filter(|path| !self.allows(path, false)) {
            let file = repo.file(path);
            let Some(meta) = disk::metadata(&file) else {
                continue;
            };
            let mut findings = self.scanner.find(path.bytes());
            if meta.is_file() {
                let mut searched = LARGEST_FILE;
                if meta.len() > LARGEST_FILE {
                    huge.insert(path.clone(), meta.len());
                    searched = secrets::CHUNK;
                }
                let opened = File::open(&file).at(&file)?;
                findings.extend(self.scanner.scan(opened.take(searched)).at(&file)?);
            }
            suspects.extend(findings.into_iter().map(|finding| (path, finding)));
        }
        self.learn_what_is_public(repo, suspects.iter().map(|(_, finding)| finding), committed)?;

        let mut refused = BTreeMap::new();
        suspects.retain(|(_, finding)| !self.public.contains(&finding.text));
        for (path, finding) in suspects {
            refused.entry(path.clone()).or_insert(finding.reason);
        }
        if !huge.is_empty() {
            let sizes = repo.file_sizes(&committed()?, paths)?;
            for (path, bytes) in huge {
                // A file of the same size that has changed too is this one under its old name.
                let is_known = sizes
                    .iter()
                    .any(|(old, size)| *size == bytes || (*old == path && *size > LARGEST_FILE));
                if !is_known && !repo.stores_in_lfs(&path)? {
                    refused.entry(path).or_insert(Reason::Huge { bytes });
                }
            }
        }
        Ok(refused)
    }

    /// Returns `bytes` without the secrets and private keys that are new to the repository, and what the first was.
    pub(crate) fn redact(
        &mut self,
        repo: &Repo,
        bytes: &[u8],
        committed: Committed<'_>,
    ) -> Result<Option<(Vec<u8>, Reason)>> {
        let mut findings = self.scanner.find(bytes);
        self.learn_what_is_public(repo, &findings, committed)?;
        findings.retain(|finding| !self.public.contains(&finding.text));
        let reason = findings.first().map(|first| first.reason.clone());
        Ok(reason.map(|reason| (secrets::redact(bytes, &findings), reason)))
    }

    fn learn_what_is_public<'a>(
        &mut self,
        repo: &Repo,
        findings: impl IntoIterator<Item = &'a Finding>,
        committed: Committed<'_>,
    ) -> Result<()> {
        let texts = findings.into_iter().map(|finding| finding.text.as_str());
        let unknown: BTreeSet<_> = texts.filter(|text| !self.public.contains(*text)).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        // On stdin, since any user of the machine can read a program's arguments.
        let patterns: String = unknown.iter().flat_map(|text| [text, "\n"]).collect();
        let git = repo.git("grep --no-color --text --fixed-strings --only-matching -h -f -");
        let tree = committed()?;
        let git = git.args([tree.as_str(), "--"]).input(patterns);
        let matches = git.answer()?.unwrap_or_default();
        let names = repo.git("ls-tree -r -z --name-only").oids([&tree]).text()?;
        let is_public = |text: &&str| matches.contains(text) || names.contains(text);
        self.public
            .extend(unknown.into_iter().filter(is_public).map(str::to_owned));
        Ok(())
    }
}

impl Repo {
    /// Returns the sizes of those of `paths` that `tree` has.
    fn file_sizes(&self, tree: &Oid, paths: &[GitPath]) -> Result<Vec<(GitPath, u64)>> {
        const AT_ONCE: usize = 500;
        let mut sizes = Vec::new();
        for some in paths.chunks(AT_ONCE) {
            let git = self.git("ls-tree -l -z").args([tree.as_str(), "--"]);
            let listed = git.args(some).bytes()?;
            sizes.extend(fields(&listed).filter_map(|entry| {
                let (about, path) = split_path(entry, b'\t')?;
                let size = str::from_utf8(about).ok()?.rsplit(' ').next()?;
                Some((path, size.parse().ok()?))
            }));
        }
        Ok(sizes)
    }
}
