//! What to run, where, and under which policy.

use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};

use ralph_model::Env;
use ralph_model::policy::{Policy, search_path};

use crate::proxy::RefusedHosts;

#[derive(Clone, Debug)]
#[must_use]
pub struct Program {
    pub argv: Vec<OsString>,
    pub(crate) dir: PathBuf,
    pub policy: Policy,
    /// The environment that the policy takes values from.
    pub(crate) given: Env,
    pub(crate) vars: Vec<(OsString, OsString)>,
    /// Whether, under a shim, stderr goes to stdout's pipe.
    pub(crate) merge_stderr: bool,
    pub(crate) refused_hosts: RefusedHosts,
}

impl Program {
    /// An argument vector, which no shell sees. The program gets what `policy` makes of `env`.
    pub fn exec(
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        dir: impl AsRef<Path>,
        policy: Policy,
        env: &Env,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            dir: dir.as_ref().to_owned(),
            policy,
            given: env.clone(),
            vars: Vec::new(),
            merge_stderr: false,
            refused_hosts: RefusedHosts::default(),
        }
    }

    /// A command line that the user wrote.
    pub fn shell(command: &str, dir: impl AsRef<Path>, policy: Policy, env: &Env) -> Self {
        Self::exec(["/bin/sh", "-c", command], dir, policy, env).merge_stderr()
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.argv
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Adds a variable that is an argument of this one call, such as `GIT_INDEX_FILE`. It outranks the policy.
    pub fn var(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.vars.push((name.into(), value.as_ref().to_owned()));
        self
    }

    pub fn merge_stderr(self) -> Self {
        Self {
            merge_stderr: true,
            ..self
        }
    }

    /// Returns the hosts that the sandbox has kept from this program, or from a clone of it.
    pub fn refused_hosts(&self) -> Vec<String> {
        self.refused_hosts.list()
    }

    pub(crate) fn name(&self) -> String {
        self.argv
            .first()
            .map(|name| name.to_string_lossy().into_owned())
            .unwrap_or_default()
    }
}

/// The executable that a shell in `dir`, with the `PATH` of `env`, would run for `name`.
pub fn find_program(name: impl AsRef<OsStr>, env: &Env, dir: &Path) -> Option<PathBuf> {
    which::which_in(name, Some(search_path(env)), path::absolute(dir).ok()?).ok()
}
