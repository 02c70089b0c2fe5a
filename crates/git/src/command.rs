//! Running `git`, without the settings and variables that would change what a command means.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ralph_model::policy::{Deadline, Policy, search_path};
use ralph_model::quantity::parse_duration;
use ralph_model::sandbox::Sandbox;
use ralph_model::{Env, Oid, text};
use ralph_process::{CaptureError, Interruption};

use crate::disk::Stamp;
use crate::error::{At, Error, Result, STALL_VARIABLE};
use crate::path::{GitPath, fields};
use crate::version::Version;

/// Long enough for any checkout that is still moving, such as a big one through LFS.
const DEADLINE: Deadline = Deadline {
    stall: Duration::from_mins(5),
    total: Duration::from_hours(6),
};

/// Settings for every command, even one that runs hooks: no background work, no trust in caches that can be wrong,
/// and an index that is one whole file.
const SETTINGS: [&str; 10] = [
    "gc.auto=0",
    "maintenance.auto=false",
    // Before 2.36, `false` would be the name of a program.
    "core.fsmonitor=",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.splitIndex=false",
    "index.sparse=false",
    "core.safecrlf=false",
];

pub const PLUMBING_SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    // Hooks in the configuration have no folder. These are the events that Ralph's commands raise.
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "trailer.separators=:",
    "i18n.logOutputEncoding=UTF-8",
];

/// Returns the setting with which the git on the `PATH` of `env` syncs its objects.
pub fn installed_sync_setting(env: &Env) -> &'static str {
    sync_setting(
        GitBinary::find(env)
            .ok()
            .and_then(|program| program.version),
    )
}

/// Returns the setting that makes objects outlast a power cut. Newer releases warn of the older setting.
fn sync_setting(version: Option<Version>) -> &'static str {
    match version {
        Some(version) if version < Version(2, 36) => "core.fsyncObjectFiles=true",
        _ => "core.fsync=committed",
    }
}

/// Fails unless a git that is recent enough is on the `PATH`.
pub fn require_installed(env: &Env) -> Result<()> {
    GitBinary::find(env).map(drop)
}

/// Returns what `git version` prints, if that git is recent enough.
pub fn installed_version(env: &Env) -> Result<String> {
    GitBinary::find(env)?
        .command(Path::new("/"), "version")
        .text()
}

fn deadline(env: &Env) -> Result<Deadline> {
    let Some(text) = env.get(STALL_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(DEADLINE);
    };
    match parse_duration(text).map_err(Error::InvalidStall)? {
        stall if stall < Duration::from_secs(2) => {
            Err(Error::InvalidStall("it must be 2s or more".to_owned()))
        }
        stall => Ok(Deadline {
            stall,
            total: DEADLINE.total.max(stall),
        }),
    }
}

/// The `git` program, and the user's environment to run it in.
#[derive(Clone, Debug)]
pub struct GitBinary {
    pub path: PathBuf,
    pub env: Env,
    pub version: Option<Version>,
    /// Settings that turn off hooks by name, where git cannot by event.
    pub hooks_off: Vec<String>,
    /// Settings that confine the repository's filters.
    pub filters: Vec<String>,
    /// What the steps in the repository are confined to, if they are.
    pub sandbox: Option<Arc<Sandbox>>,
    deadline: Deadline,
}

impl GitBinary {
    pub fn find(env: &Env) -> Result<Self> {
        let path = which::which_in_global("git", Some(search_path(env)))
            .into_iter()
            .flatten()
            .find(|path| path.is_absolute())
            .ok_or(Error::NotInstalled)?;
        let program = Self {
            path,
            env: env.clone(),
            version: None,
            hooks_off: Vec::new(),
            filters: Vec::new(),
            sandbox: None,
            deadline: deadline(env)?,
        };
        Ok(Self {
            version: program.ask_version()?,
            ..program
        })
    }

    /// Returns git's version, and refuses one that is too old. Each installed git is asked only once.
    fn ask_version(&self) -> Result<Option<Version>> {
        type Answers = BTreeMap<PathBuf, (Option<Stamp>, Option<Version>)>;
        static ANSWERS: Mutex<Answers> = Mutex::new(BTreeMap::new());
        let answers = || ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);

        let stamp = Stamp::of(&self.path.canonicalize().at(&self.path)?);
        if let Some(&(_, version)) = answers()
            .get(&self.path)
            .filter(|(asked_at, _)| *asked_at == stamp)
        {
            return Ok(version);
        }
        let printed = self.command(Path::new("/"), "version").text()?;
        let version = Version::parse(&printed);
        if version.is_some_and(|version| version < Version::OLDEST) {
            return Err(Error::TooOld(printed.trim().to_owned()));
        }
        answers().insert(self.path.clone(), (stamp, version));
        Ok(version)
    }

    /// Returns the values for `-c` that every command gets.
    pub fn settings(&self) -> impl Iterator<Item = &'static str> {
        [sync_setting(self.version)].into_iter().chain(SETTINGS)
    }

    /// Prepares a command in `dir`. `words` are split at spaces, so any other value must go through [`Git::arg`].
    pub fn command(&self, dir: &Path, words: &'static str) -> Git {
        let policy = Policy::git(self.deadline);
        let mut command = ralph_process::Program::exec([&self.path], dir, policy, &self.env);
        // `git config` is asked what the user has set, and would report these instead.
        if !words.starts_with("config") {
            let fixed = self.settings().chain(PLUMBING_SETTINGS);
            command = command.args(fixed.flat_map(|setting| ["-c", setting]));
            let own = self.hooks_off.iter().chain(&self.filters);
            command = command.args(own.flat_map(|setting| ["-c", setting]));
        }
        Git {
            command: command.args(words.split(' ')),
            words,
            dir: dir.to_owned(),
            input: Vec::new(),
        }
    }
}

/// One git command that has yet to be run.
#[must_use]
pub struct Git {
    command: ralph_process::Program,
    words: &'static str,
    dir: PathBuf,
    input: Vec<u8>,
}

impl Git {
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command = self.command.args(args);
        self
    }

    pub fn oids<'a>(self, oids: impl IntoIterator<Item = &'a Oid>) -> Self {
        self.args(oids.into_iter().map(Oid::as_str))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command = self.command.var(name, value);
        self
    }

    /// Keeps ssh from asking at a terminal. Whichever ssh command the user has set, it then asks `false`.
    pub fn unattended(self) -> Self {
        self.env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.head(usize::MAX)
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    pub fn oid(self) -> Result<Oid> {
        self.text().map(Oid::from)
    }

    /// Returns the paths that a command with `-z` lists.
    pub fn paths(self) -> Result<Vec<GitPath>> {
        Ok(fields(&self.bytes()?).map(GitPath::new).collect())
    }

    /// Returns the one path that a command prints on a line.
    pub fn path(self) -> Result<PathBuf> {
        let line = self.bytes()?;
        Ok(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(&line)).into())
    }

    /// Returns the output, or None if the command says "no" by exiting with 1.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output(usize::MAX)?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }

    /// Returns the output, or None if git itself fails. Being cancelled or hung is still an error.
    pub fn bytes_if_successful(self) -> Result<Option<Vec<u8>>> {
        let output = self.output(usize::MAX)?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// Returns the first `limit` bytes of the output, and ends the command there.
    pub fn head(self, limit: usize) -> Result<Vec<u8>> {
        let output = self.output(limit)?;
        if output.status.success() || output.stdout.len() == limit {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    /// Works like [`Self::head`] for a search, which exits with 1 if it finds nothing.
    pub fn matches(self, limit: usize) -> Result<Vec<u8>> {
        let output = self.output(limit)?;
        if matches!(output.status.code(), Some(0 | 1)) || output.stdout.len() == limit {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    fn output(&self, limit: usize) -> Result<Output> {
        ralph_process::capture(&self.command, &self.input, limit).map_err(|error| {
            let command = self.name();
            let root = self.dir.clone();
            match error {
                CaptureError::Interruption(Interruption::Cancelled) => Error::Cancelled { command },
                CaptureError::Interruption(Interruption::Hung(hang)) => Error::Hung {
                    command,
                    root,
                    hang,
                },
                CaptureError::Io(cause) => Error::Io { path: root, cause },
            }
        })
    }

    fn name(&self) -> String {
        let name = self
            .words
            .split(' ')
            .find(|word| !word.contains('=') && *word != "-c");
        name.unwrap_or_default().to_owned()
    }

    fn failure(&self, output: &Output) -> Error {
        let stderr = match text::printable(&trimmed(&output.stderr)) {
            stderr if stderr.is_empty() => output.status.to_string(),
            stderr => text::tail(&stderr, 2000).into_owned(),
        };
        Error::Failed {
            command: self.name(),
            root: self.dir.clone(),
            stderr,
        }
    }
}

fn trimmed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .trim_end_matches('\n')
        .to_owned()
}
