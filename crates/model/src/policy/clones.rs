//! The environment in which a reviewer or a member runs the gates in a throwaway clone.

use std::path::{Path, PathBuf};

use super::{EnvRule, Policy};

/// The variables that say where a project's programs and libraries are, other than the `PATH`.
const PLACES: &str = "VIRTUAL_ENV UV_PROJECT_ENVIRONMENT PYTHONPATH NODE_PATH PERL5LIB GEM_HOME GEM_PATH \
                      BUNDLE_GEMFILE BUNDLE_PATH LD_LIBRARY_PATH";

/// The facts about a throwaway clone that its agent's policy depends on.
#[derive(Clone, Debug, Default)]
pub struct CloneScope {
    pub dir: PathBuf,
    /// The user's checkout.
    pub project: PathBuf,
    /// The worktree in which the work was done, unless that was in the checkout.
    pub worktree: Option<PathBuf>,
    /// A folder for `PYTHONPATH`, which has every Python import the clone's code in place of the original.
    pub python_hook: Option<PathBuf>,
    /// The environment that Poetry or Pipenv keeps for the original. They would make an empty one for the clone.
    pub virtual_env: Option<PathBuf>,
}

impl CloneScope {
    /// Returns the folders that the clone stands for. A worktree may be inside the checkout, so it is first.
    pub fn originals(&self) -> impl Iterator<Item = &Path> {
        let all = self.worktree.iter().chain([&self.project]);
        all.map(PathBuf::as_path)
    }
}

impl Policy {
    /// Gives an agent the gates' variables, with the clone's folders in place of the original's.
    pub fn in_clone(self, clone: &CloneScope) -> Self {
        let text = |path: &Path| path.display().to_string();
        let mut policy = self.with_ci().with(EnvRule::Replace {
            // Cargo goes by dates, and would take the clone's build for the original's.
            name: "CARGO_TARGET_DIR".to_owned(),
            value: text(&clone.dir.join("target")),
        });
        if clone.worktree.is_some() {
            policy = policy.without_virtual_env();
        }
        for name in PLACES.split_whitespace().chain(["PATH"]) {
            policy = policy.with(EnvRule::Move {
                name: name.to_owned(),
                from: clone.originals().map(text).collect(),
                to: text(&clone.dir),
            });
        }
        if let Some(hook) = &clone.python_hook {
            policy = policy.with(EnvRule::Prepend {
                name: "PYTHONPATH".to_owned(),
                folder: text(hook),
            });
        }
        policy.set_if_some("VIRTUAL_ENV", clone.virtual_env.as_deref().map(text))
    }
}

/// Returns the `list` of the variable `name`, with the paths that are in one of `from` moved to `to`. On the `PATH`
/// the old ones follow the new, since the clone may lack a program.
pub(super) fn moved(name: &str, list: &str, from: &[String], to: &str) -> String {
    let mut paths = Vec::new();
    for path in list.split(':') {
        let below = |root: &String| {
            let rest = path.strip_prefix(root.as_str())?;
            (rest.is_empty() || rest.starts_with('/')).then_some(rest)
        };
        let rest = from.iter().find_map(below);
        paths.extend(rest.map(|rest| format!("{to}{rest}")));
        paths.extend((rest.is_none() || name == "PATH").then(|| path.to_owned()));
    }
    paths.join(":")
}
