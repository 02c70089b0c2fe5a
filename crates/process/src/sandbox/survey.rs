//! Finding out what a sandbox's mounts come to on this machine. All of it blocks.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::policy::search_path;
use ralph_model::sandbox::{
    Access, Layout, Mount, MountKind, Sandbox, caches, place, toolchain_mounts,
};

use super::installations;
use super::links::{follow, real_path};

/// Where people keep their own files, and programs their sockets.
const PRIVATE_FOLDERS: &str = "/home /root /run /tmp /var/tmp ~ $TMPDIR $XDG_RUNTIME_DIR \
                               $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_STATE_HOME";

/// Returns the file system of a program that runs in `dir`, under `sandbox` and with the operator's `env`.
pub fn survey(sandbox: &Sandbox, env: &Env, dir: &Path) -> Layout {
    let mut survey = Survey::new(env, dir);
    for mount in toolchain_mounts(env, sandbox.hosts.is_none()) {
        survey.add_default(mount);
    }
    survey.add_search_path(search_path(env));
    for program in &sandbox.programs {
        survey.add_program(program);
    }
    // No default reaches into what is hidden on purpose.
    for hidden in &sandbox.mounts {
        if hidden.kind == MountKind::Hidden {
            let hidden = real_path(&hidden.path);
            survey.mounts.retain(|it| !it.path.starts_with(&hidden));
        }
    }
    for mount in sandbox.mounts.iter().cloned().chain([Mount::write(dir)]) {
        survey.add(mount);
    }
    Layout::new(survey.links.into_iter().chain(survey.mounts))
}

/// Makes the missing caches of the tools that the project in `dir` uses, as those tools would have.
pub fn create_caches(env: &Env, dir: &Path) {
    for cache in caches(env) {
        if cache.markers.iter().any(|name| dir.join(name).exists()) {
            // Without it the tool still works, and downloads more often.
            fs::create_dir_all(cache.path).ok();
        }
    }
}

/// Returns the store that pnpm must be told to use in `dir`. It tests whether it can link files from its usual one,
/// which fails across mounts, and would then make a new store in the project.
pub fn pnpm_store(env: &Env, dir: &Path) -> Option<PathBuf> {
    if !dir.join("pnpm-lock.yaml").exists() {
        return None;
    }
    let own = [".npmrc", "pnpm-workspace.yaml"].map(|name| Some(dir.join(name)));
    let users = ["~/.npmrc", "$XDG_CONFIG_HOME/pnpm/rc"].map(|it| place(it, env));
    let files = own.into_iter().chain(users).flatten();
    let mut settings = files.filter_map(|it| it.is_file().then(|| fs::read_to_string(it).ok())?);
    let is_chosen = settings.any(|text| text.contains("store-dir") || text.contains("storeDir"))
        || env
            .iter()
            .any(|(name, _)| name.to_lowercase().ends_with("_config_store_dir"));
    let usual = place("$PNPM_HOME/store", env).or(place("$XDG_DATA_HOME/pnpm/store", env));
    usual.filter(|_| !is_chosen)
}

struct Survey {
    /// The real path of the working folder.
    dir: PathBuf,
    private: Layout,
    mounts: Vec<Mount>,
    links: Vec<Mount>,
}

impl Survey {
    fn new(env: &Env, dir: &Path) -> Self {
        let mut survey = Self {
            dir: real_path(dir),
            private: Layout::default(),
            mounts: Vec::new(),
            links: Vec::new(),
        };
        let folders = PRIVATE_FOLDERS.split_whitespace();
        for folder in folders.filter_map(|it| place(it, env)) {
            // Some accounts have `/` for a home.
            if folder.parent().is_some() && !folder.starts_with(dir) {
                survey.add(Mount::hidden(folder));
            }
        }
        survey.private = Layout::new(survey.mounts.clone());
        survey
    }

    /// Adds `mount` at its real path, with the links that lead there. Returns whether it did.
    fn add(&mut self, Mount { path, kind }: Mount) -> bool {
        let has_own_source = matches!(
            kind,
            MountKind::ReadFrom(_) | MountKind::WriteTo(_) | MountKind::Text(_)
        );
        if !has_own_source && !path.exists() {
            return false;
        }
        let found = follow(&path);
        // A link that a confined program can change must not decide what the next one sees.
        if found.links.iter().any(|(at, _)| at.starts_with(&self.dir)) {
            return false;
        }
        let link = |(at, target)| Mount::new(at, MountKind::Link(target));
        self.links.extend(found.links.into_iter().map(link));
        self.mounts.push(Mount::new(found.real, kind));
        true
    }

    /// Adds a mount that nobody has asked for, unless it would show a whole private folder, as `PYTHONPATH=~` would.
    fn add_default(&mut self, mount: Mount) -> bool {
        let is_added = self.add(mount);
        let shows_too_much = |added: &mut Mount| {
            let mut private = self.private.iter();
            is_added && private.any(|(folder, _)| folder.starts_with(&added.path))
        };
        self.mounts.pop_if(shows_too_much).is_none() && is_added
    }

    /// Shows the folders on the `PATH`, and what the links in them lead to.
    fn add_search_path(&mut self, path: &str) {
        let folders = BTreeSet::from_iter(path.split(':').map(Path::new));
        for folder in folders.into_iter().filter(|it| it.is_absolute()) {
            let real = real_path(folder);
            if real.starts_with(&self.dir) || !self.add_default(Mount::read(folder)) {
                continue;
            }
            // The system's own folders have thousands of programs, which lead nowhere private.
            if self.private.access(&real) != Access::None && !real.starts_with("/usr/local") {
                continue;
            }
            self.add_default(Mount::read(installations::of_folder(&real)));
            for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
                let is_link = entry.file_type().is_ok_and(|it| it.is_symlink());
                if is_link
                    && fs::read_link(entry.path()).is_ok_and(|it| !it.starts_with("/usr/bin"))
                {
                    self.add_program(&entry.path());
                }
            }
        }
    }

    fn add_program(&mut self, file: &Path) {
        if file.is_file() && self.add_default(Mount::read(file)) {
            let real = self.mounts.last().map(|it| it.path.clone());
            let hidden = real.filter(|it| self.private.access(it) == Access::None);
            if let Some(real) = hidden {
                self.add_default(Mount::read(installations::of_program(&real)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn programs_are_followed_from_the_path_but_not_from_the_project() {
        let temp = tempfile::tempdir().unwrap();
        let home = temp.path().canonicalize().unwrap();
        for file in ["tool/bin/run", "tool/lib/x", ".ssh/id", "state/bin/ralph"] {
            fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            fs::write(home.join(file), "").unwrap();
        }
        for (link, target) in [("bin/run", "tool/bin/run"), ("shop/bin/key", ".ssh/id")] {
            fs::create_dir_all(home.join(link).parent().unwrap()).unwrap();
            symlink(home.join(target), home.join(link)).unwrap();
        }
        let h = home.display();
        let env = Env::from_iter([
            ("HOME", format!("{h}")),
            ("PYTHONPATH", format!("{h}")),
            ("PATH", format!("{h}/state/bin:{h}/shop/bin:{h}/bin:{h}")),
        ]);
        let mut sandbox = Sandbox::new(&Default::default(), &home.join("state"));
        sandbox.programs.push(home.join("shop/bin/key"));
        let layout = survey(&sandbox, &env, &home.join("shop"));
        for (path, access) in [
            ("tool/lib/x", Access::Read),
            ("shop/bin", Access::Write),
            (".ssh/id", Access::None),
            ("state/bin/ralph", Access::None),
        ] {
            assert_eq!(layout.access(&home.join(path)), access, "{path}");
        }
    }
}
