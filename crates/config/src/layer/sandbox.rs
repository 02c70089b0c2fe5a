//! What one source says about the sandbox. The lists of all sources add up.

use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::hosts::HostPattern;
use ralph_model::sandbox::place;
use ralph_model::settings::SandboxSettings;
use ralph_model::text::shown;

use crate::error::{Placed, Result};

#[derive(Clone, Debug, Default)]
pub struct SandboxConfig {
    pub enabled: Option<bool>,
    /// Paths as they were written.
    pub read: Vec<Placed<String>>,
    pub write: Vec<Placed<String>>,
    pub env: Vec<String>,
    pub hosts: Option<Vec<HostPattern>>,
}

impl SandboxConfig {
    pub fn switch(enabled: bool) -> Self {
        Self {
            enabled: Some(enabled),
            ..Self::default()
        }
    }

    pub fn over(self, below: Self) -> Self {
        let hosts = below.hosts.into_iter().chain(self.hosts);
        Self {
            enabled: self.enabled.or(below.enabled),
            read: [below.read, self.read].concat(),
            write: [below.write, self.write].concat(),
            env: [below.env, self.env].concat(),
            hosts: hosts.reduce(|below, above| [below, above].concat()),
        }
    }

    /// Returns `None` if the sandbox is off.
    pub fn settings(self, root: &Path, env: &Env) -> Result<Option<SandboxSettings>> {
        if self.enabled == Some(false) {
            return Ok(None);
        }
        let paths = |key, written: &[Placed<String>]| {
            let paths = written.iter().map(|it| existing(key, it, root, env));
            paths.collect::<Result<_>>()
        };
        Ok(Some(SandboxSettings {
            read: paths("read", &self.read)?,
            write: paths("write", &self.write)?,
            env: self.env,
            hosts: self.hosts,
        }))
    }
}

/// Returns the absolute path that `written` stands for, if something is there.
fn existing(key: &str, written: &Placed<String>, root: &Path, env: &Env) -> Result<PathBuf> {
    let error = |why: &str| {
        let path = shown(&written.value);
        written
            .place
            .error(format!("`sandbox.{key}` has {path}, {why}"))
    };
    let path = place(&written.value, env)
        .ok_or_else(|| error("whose variable is not set to a full path; write the path out"))?;
    let path: PathBuf = root.join(path).components().collect();
    match path.try_exists() {
        // The sandbox follows no link in the project, since a step could change it.
        Ok(true) if path.starts_with(root) => Ok(path.canonicalize().unwrap_or(path)),
        Ok(true) => Ok(path),
        Ok(false) if written.value.contains('*') => {
            Err(error("but patterns are not expanded; name the folder"))
        }
        Ok(false) => Err(error("which does not exist; make it, or take it out")),
        Err(cause) => Err(error(&format!("which cannot be used: {cause}"))),
    }
}
