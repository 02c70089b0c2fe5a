//! What to run, where, and with which environment.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::SpawnError;

/// Where programs are looked for when there is no `PATH`.
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Clone)]
pub struct Program {
    pub argv: Vec<OsString>,
    pub dir: PathBuf,
    /// The whole environment, but for the tree's mark. Of two values for a name, the later counts.
    pub env: Vec<(String, String)>,
    /// Whether stderr goes to stdout's pipe.
    pub merge_stderr: bool,
}

impl Program {
    /// An argument vector, which no shell sees.
    pub fn exec(
        argv: impl IntoIterator<Item = impl Into<OsString>>,
        dir: impl AsRef<Path>,
    ) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self {
            argv,
            dir: dir.as_ref().to_owned(),
            env: Vec::new(),
            merge_stderr: false,
        }
    }

    /// A command line that the user wrote.
    pub fn shell(command: &str, dir: impl AsRef<Path>) -> Self {
        Self::exec(["/bin/sh", "-c", command], dir).merge_stderr()
    }

    #[must_use]
    pub fn envs<K: Into<String>, V: Into<String>>(
        mut self,
        vars: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.env.extend(
            vars.into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        self
    }

    #[must_use]
    pub fn merge_stderr(self) -> Self {
        Self {
            merge_stderr: true,
            ..self
        }
    }

    pub(crate) fn name(&self) -> String {
        self.argv
            .first()
            .map(|name| name.to_string_lossy().into_owned())
            .unwrap_or_default()
    }

    /// The file to execute.
    pub(crate) fn locate(&self) -> Result<PathBuf, SpawnError> {
        if !self.dir.is_dir() {
            return Err(SpawnError::NoFolder {
                dir: self.dir.clone(),
            });
        }
        let path_var = self
            .env
            .iter()
            .rfind(|(name, _)| name == "PATH")
            .map(|(_, value)| value.as_str());
        let found = self
            .argv
            .first()
            .and_then(|name| find(name, path_var, &self.dir));
        found.ok_or_else(|| SpawnError::NotFound {
            program: self.name(),
        })
    }
}

/// The environment may hold keys, so it is never shown.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("argv", &self.argv)
            .field("dir", &self.dir)
            .finish_non_exhaustive()
    }
}

/// The executable that a shell in `dir`, with this `PATH`, would run for `name`.
pub fn find_program(name: &str, path_var: Option<&str>, dir: &Path) -> Option<PathBuf> {
    find(name.as_ref(), path_var, dir)
}

fn find(name: &OsStr, path_var: Option<&str>, dir: &Path) -> Option<PathBuf> {
    let folders = if name.as_bytes().contains(&b'/') {
        ""
    } else {
        path_var.unwrap_or(DEFAULT_PATH)
    };
    folders
        .split(':')
        .filter_map(|folder| path::absolute(dir.join(folder).join(name)).ok())
        .find(|file| file.is_file() && access(file, AccessFlags::X_OK).is_ok())
}
