//! Python environments that are not copied, such as Conda's, Poetry's or a virtual one outside the project. They are
//! used where they are, and a hook has them import the clone's code.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use ralph_model::Env;
use ralph_model::policy::CloneScope;
use ralph_model::sandbox::place;
use ring::digest::{SHA256, digest};

use crate::disk;
use crate::error::Result;
use crate::repo::Repo;

const HOOK: &str = include_str!("sitecustomize.py");
const MANIFESTS: &str = "ls-files -z -- *pyproject.toml *setup.py *setup.cfg *Pipfile";
/// Where Poetry and Pipenv keep their environments.
const STORES: &str = "$POETRY_VIRTUALENVS_PATH $POETRY_CACHE_DIR/virtualenvs $XDG_CACHE_HOME/pypoetry/virtualenvs \
                      $WORKON_HOME $XDG_DATA_HOME/virtualenvs";

/// If `clone` has a Python package, writes the hook and adds to `scope` what the environments of `from` need.
pub fn prepare(from: &Repo, clone: &Repo, scope: &mut CloneScope) -> Result<()> {
    let manifests = clone.git(MANIFESTS).env("GIT_LITERAL_PATHSPECS", "0");
    if manifests.paths()?.is_empty() {
        return Ok(());
    }
    let folder = clone.record_file("python");
    disk::create_folder(&folder)?;
    let roots = scope.originals().chain([&*scope.dir]);
    let roots = Vec::from_iter(roots.map(|it| it.as_os_str().as_bytes()));
    disk::write(&folder.join("roots"), roots.join(&0))?;
    disk::write(&folder.join("sitecustomize.py"), HOOK)?;
    scope.python_hook = Some(folder);

    let env = &from.program.env;
    let is_active = scope.worktree.is_none() && env.get("VIRTUAL_ENV").is_some();
    if !is_active && !disk::exists(&clone.file(".venv")) {
        scope.virtual_env = managed_environment(&from.root, env);
    }
    Ok(())
}

/// Returns the environment that Poetry or Pipenv has made for the project at `root`: the newest, if there are several.
fn managed_environment(root: &Path, env: &Env) -> Option<PathBuf> {
    let marks = [root, &root.join("Pipfile")].map(|it| format!("-{}", short_hash(it)));
    let stores = STORES.split_whitespace().filter_map(|it| place(it, env));
    let all = stores
        .flat_map(|store| store.read_dir())
        .flatten()
        .flatten();
    let own = all.filter(|entry| {
        let name = entry.file_name();
        marks
            .iter()
            .any(|mark| name.to_string_lossy().contains(mark))
    });
    own.map(|entry| entry.path())
        .max_by_key(|it| disk::changed_at(it))
}

/// Returns what both tools put in an environment's name: the start of the path's SHA-256, in URL-safe base64.
fn short_hash(path: &Path) -> String {
    let hash = digest(&SHA256, path.as_os_str().as_bytes());
    BASE64_URL_SAFE.encode(&hash.as_ref()[..6])
}
