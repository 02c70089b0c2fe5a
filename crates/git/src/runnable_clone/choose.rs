//! Choosing which of the files that git does not track a clone gets. Any of them may be a secret or a large set of
//! data, so it gets only what is recognised.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::gitignore::Gitignore;

use crate::confined::ignored_files::classify::{BUILT, DATABASES, PACKAGES, PRECIOUS};
use crate::copy_untracked::Patterns;
use crate::disk;
use crate::error::Result;
use crate::gitignore::compile_lists;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::tool_output::{is_build_cache, is_output_folder, is_tool_output};

/// Beside [`PACKAGES`] and [`BUILT`]. These lists are as in `.gitignore`.
const MORE_PACKAGES: &str = "__pypackages__/ .eggs/ **/vendor/bundle/ **/.yarn/cache/ **/.yarn/unplugged/ \
                             **/.yarn/install-state.gz";
const MORE_BUILT: &str = "out/ .svelte-kit/ .nuxt/ _version.py version.py __version__.py *_pb2.py *_pb2.pyi *_pb2_grpc.py \
                          *.pb.* *_gen.go *_generated.* *.g.dart *.d.ts *.node *.mo";
/// Left out of every folder. Caches hold the original's paths.
const NEVER: &str = ".git .env .env.* .envrc .npmrc .netrc .pypirc pip.conf __pycache__/ *.tsbuildinfo \
                     **/node_modules/.cache/ **/node_modules/.vite*/";
/// Beside [`DATABASES`] and [`PRECIOUS`].
const MORE_PRIVATE: &str =
    "id_rsa* id_ecdsa* id_ed25519* *.jks *.keystore *.pfx *_key *_key.txt *token *token.txt";
/// A module may be called `credentials`, and hold none.
const CODE: &str = "*.js *.cjs *.mjs *.ts *.map *.py *.pyi *.class *.beam *.o";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Packages,
    Built,
}

/// A file or a folder that is copied whole or not at all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    pub kind: Kind,
    pub path: GitPath,
}

pub struct Chooser<'a> {
    from: &'a Repo,
    clone: &'a Repo,
    copy: &'a Patterns,
    packages: Gitignore,
    built: Gitignore,
    never: Gitignore,
    precious: Gitignore,
    code: Gitignore,
}

impl<'a> Chooser<'a> {
    pub fn new(from: &'a Repo, clone: &'a Repo, copy: &'a Patterns) -> Self {
        Self {
            from,
            clone,
            copy,
            packages: compile_lists(&[PACKAGES, MORE_PACKAGES]),
            built: compile_lists(&[BUILT, MORE_BUILT]),
            never: compile_lists(&[NEVER]),
            precious: compile_lists(&[DATABASES, PRECIOUS, MORE_PRIVATE]),
            code: compile_lists(&[CODE]),
        }
    }

    /// Returns what the clone lacks of the working tree and of its `submodules`.
    pub fn choose(&self, submodules: &[(GitPath, Repo)]) -> Result<BTreeSet<Item>> {
        let top = GitPath::default();
        let inner = submodules.iter().map(|(path, repo)| (path, repo));
        let mut items = BTreeSet::new();
        for (place, repo) in inner.chain([(&top, self.from)]) {
            let found = repo.index().unindexed()?;
            let in_place = |path: &GitPath| place.join(path.bytes());
            // A project may fail to ignore its packages, and a new environment ignores only its own content.
            let all = found.ignored.iter().chain(&found.untracked).map(in_place);
            let folders = BTreeSet::from_iter(all.flat_map(|it| Vec::from_iter(it.folders())));
            let installed = folders.into_iter().filter(|it| self.is_installed(it));
            let kind = Kind::Packages;
            items.extend(installed.map(|path| Item { kind, path }));
            let ignored = found.ignored.iter().map(in_place);
            items.extend(ignored.filter_map(|path| self.ignored_item(path)));
        }
        items.retain(|item| {
            let is_folder = self.from.file(&item.path).is_dir();
            self.clone.occupant(&item.path).is_none()
                && !self.copy.excludes(&item.path, is_folder)
                && !item
                    .path
                    .folders()
                    .any(|it| is_build_cache(&self.from.file(it)))
        });
        let paths = BTreeSet::from_iter(items.iter().map(|item| item.path.clone()));
        items.retain(|item| !item.path.folders().any(|it| paths.contains(&it)));
        Ok(items)
    }

    /// Whether the copy of a folder of this `kind` has `path`, which is in it.
    pub fn keeps(&self, kind: Kind, path: &GitPath, is_folder: bool) -> bool {
        let is_in = |list: &Gitignore| list.matched(path, is_folder).is_ignore();
        let is_private = || is_in(&self.precious) && !is_in(&self.code);
        let is_cache = || is_folder && is_build_cache(&self.from.file(path));
        // A package may have a certificate of its own, but one beside the packages is the user's.
        let is_beside_packages = || {
            let folder = path.folders().max_by_key(|it| it.bytes().len());
            !is_folder && folder.is_some_and(|it| self.packages.matched(&it, true).is_ignore())
        };
        !(is_in(&self.never)
            || is_beside_packages() && is_private()
            || self.copy.excludes(path, is_folder)
            || kind == Kind::Built && (is_private() || is_cache()))
    }

    /// Whether `folder` has installed packages, whatever git says of it.
    fn is_installed(&self, folder: &GitPath) -> bool {
        let has = |name| disk::exists(&self.from.file(folder).join(name));
        let is_node_modules = folder.file_name() == b"node_modules";
        if is_node_modules {
            return is_tool_output(&self.from.root, folder);
        }
        // Such as tox's environments, each of which has a copy of the project's code installed.
        let is_a_tools = || {
            let outer = folder.folders().next();
            outer.is_some_and(|it| is_output_folder(&self.from.file(it)))
        };
        (has("pyvenv.cfg") || has("conda-meta")) && !is_a_tools()
    }

    fn ignored_item(&self, path: GitPath) -> Option<Item> {
        let is_folder = self.from.file(&path).is_dir();
        if is_folder && self.is_installed(&path) {
            let kind = Kind::Packages;
            return Some(Item { kind, path });
        }
        // A rule such as `dist/*` ignores a folder's files one by one. A folder with tracked sources is no output.
        let kind = self.kind_by_name(&path, is_folder).or_else(|| {
            let mut whole = path.folders().filter(|it| self.has_no_sources(it));
            whole.find_map(|it| self.kind_by_name(&it, true))
        })?;
        // Outside a folder of packages, what is named like a secret may be one.
        let is_kept = self.keeps(Kind::Built, &path, is_folder);
        is_kept.then_some(Item { kind, path })
    }

    fn kind_by_name(&self, path: &GitPath, is_folder: bool) -> Option<Kind> {
        let lists = [(&self.packages, Kind::Packages), (&self.built, Kind::Built)];
        let mut lists = lists.into_iter();
        let (_, kind) = lists.find(|(list, _)| list.matched(path, is_folder).is_ignore())?;
        Some(kind)
    }

    /// Whether the clone has nothing in `folder` but files such as `.gitkeep`.
    fn has_no_sources(&self, folder: &GitPath) -> bool {
        let is_hidden = |name: &Path| name.as_os_str().as_encoded_bytes().starts_with(b".");
        let mut entries = self
            .clone
            .file(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries.all(|entry| is_hidden(entry.file_name().as_ref()))
    }
}
