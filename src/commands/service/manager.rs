//! The two systemds that can keep the daemons: the system's and a user's own.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::geteuid;
use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_process::Program;

use super::unit::{self, Unit};
use super::user::Operator;

/// Longer than systemd lets any of the units take to start or stop.
const TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServiceManager {
    System,
    User { config: PathBuf },
}

impl ServiceManager {
    pub fn of(operator: &Operator, env: &Env) -> Self {
        let named = env.get("XDG_CONFIG_HOME").map(PathBuf::from);
        let config = named.filter(|dir| dir.is_absolute());
        Self::User {
            config: config.unwrap_or_else(|| operator.account.dir.join(".config")),
        }
    }

    /// Returns how a user types `systemctl` for this manager.
    pub fn typed(&self) -> &'static str {
        match self {
            Self::System => "sudo systemctl",
            Self::User { .. } => "systemctl --user",
        }
    }

    pub fn folder(&self) -> PathBuf {
        match self {
            Self::System => "/etc/systemd/system".into(),
            Self::User { config } => config.join("systemd/user"),
        }
    }

    pub fn file(&self, unit: Unit) -> PathBuf {
        self.folder().join(unit.name())
    }

    /// Fails unless this process could carry out `verb` here.
    pub fn check(&self, verb: &str, operator: &Operator) -> Result<()> {
        ensure!(
            Path::new("/run/systemd/system").is_dir(),
            "this system is not running systemd. Ralph works without it: `ralph run` starts the daemons"
        );
        match self {
            Self::System if !geteuid().is_root() => {
                let binary = std::env::current_exe()?;
                bail!(
                    "the system's units need root: run `sudo {} service {verb}`, or use --user",
                    shlex::try_quote(&binary.to_string_lossy())?
                )
            }
            Self::System => Ok(()),
            Self::User { .. } => {
                ensure!(
                    geteuid() == operator.account.uid,
                    "--user is for your own systemd; run it without sudo"
                );
                self.systemctl(&["show", "--property=Version"]).context(
                    "your own systemd does not answer; log in directly, not through su, or omit --user",
                )
            }
        }
    }

    /// Returns the text of a unit that Ralph installed. One that somebody else put there is an error.
    pub fn installed(&self, unit: Unit) -> Result<Option<String>> {
        let file = self.file(unit);
        match fs::read_to_string(&file) {
            Ok(text) if text.starts_with(unit::HEADER) => Ok(Some(text)),
            Ok(_) => bail!(
                "{} is masked, or not written by Ralph; nothing was changed. Unmask it or move it away",
                file.display()
            ),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", file.display())),
        }
    }

    pub fn systemctl(&self, arguments: &[&str]) -> Result<()> {
        let scope = match self {
            Self::System => "--system",
            Self::User { .. } => "--user",
        };
        let policy = Policy::tool(TIMEOUT);
        let env = ralph_process::current_env();
        let program = Program::exec(["systemctl", scope], "/", policy, &env);
        let output =
            ralph_process::output(&program.args(arguments)).context("cannot run systemctl")?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`systemctl {}` failed: {}",
            arguments.join(" "),
            stderr.trim()
        );
        Ok(())
    }
}
