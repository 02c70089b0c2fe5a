//! Finding out what the sandbox has kept from a step.
//!
//! The kernel tells nobody of a file that was not there. So the paths and names in the step's errors are looked up on
//! the machine, and one counts only if it would have been available without the sandbox.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::unistd::{AccessFlags, access};
use ralph_model::Env;
use ralph_model::policy::Policy;
use ralph_model::sandbox::{
    Access, Layout, MountKind, Sandbox, SandboxRefusal, place, without_credentials,
};
use ralph_process::real_path;
use regex::Regex;

use crate::outage::regexes::pattern;

/// Only so many of the last lines with an error are looked at.
const MAX_LINES: usize = 200;
const LONGEST_LINE: usize = 2_000;
const MAX_REFUSALS: usize = 8;

static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"no such|not ?found|not exist|nonexistent|enoent|can ?not|can't|could ?n.t|could not|unable|missing|denied",
    )
});
static READ_ONLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"read-only file system|erofs|resource busy|ebusy"));
static UNSET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"unset|(?-u:\b)set(?-u:\b)|missing|requir|must|undefined|not ?(defined|found|present)|keyerror|empty|unbound|provide|(?-u:\b)no(?-u:\b)|replace env",
    )
});
/// How test runners begin or end the line of a test that has passed, whose name may mention anything.
static PASSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(ok(?-u:\b)|✓|✔|--- PASS|=== RUN)|((?-u:\b)ok|passed|\.\.\. ok)\s*(\[.*\])?$")
});
static UNAUTHORIZED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(npm|yarn|registry|index|repository|artifact).*(?-u:\b)E?40[13](?-u:\b)|ERR_PNPM_FETCH_40[13]|ENEEDAUTH",
    )
});

/// What a step has left to go by.
pub struct Traces<'a> {
    pub output: &'a str,
    /// The command as the user wrote it, which may fail without a word.
    pub command: &'a str,
    pub refused_hosts: Vec<String>,
}

impl Traces<'_> {
    pub fn show_denied_write(&self) -> bool {
        READ_ONLY.is_match(self.output)
    }

    /// Returns what the sandbox in `policy` was seen to refuse to a step in `dir`. Blocking.
    pub fn refusals(&self, policy: &Policy, env: &Env, dir: &Path) -> Vec<SandboxRefusal> {
        let Some(sandbox) = &policy.sandbox else {
            return Vec::new();
        };
        let layout = || ralph_process::survey(sandbox, env, dir);
        let machine = Machine {
            sandbox,
            env,
            dir: &real_path(dir),
            layout: LazyCell::new(Box::new(layout)),
        };
        let mut found = BTreeSet::from_iter(self.variables(policy, sandbox, env));
        let lines = self.output.lines().rev();
        let errors = lines.filter(|line| line.len() <= LONGEST_LINE && is_error(line));
        for line in errors.take(MAX_LINES) {
            found.extend(machine.refusals_in(line));
        }
        found.extend(names_in(self.command).filter_map(|name| machine.hidden(name, false)));
        let hosts = self.refused_hosts.iter().cloned();
        let found = found.into_iter().take(MAX_REFUSALS);
        found.chain(hosts.map(SandboxRefusal::Host)).collect()
    }

    fn variables(&self, policy: &Policy, sandbox: &Sandbox, env: &Env) -> Vec<SandboxRefusal> {
        let mut withheld = sandbox.withheld(env);
        let is_wanted = |name: &str| {
            let mut lines = self.output.lines().filter(|line| has_word(line, name));
            lines.any(|line| UNSET.is_match(line) && !PASSED.is_match(line))
        };
        withheld.retain(|name| is_wanted(name) || has_word(self.command, name));
        let mut unconfined = policy.clone();
        unconfined.sandbox = None;
        let otherwise = unconfined.environment(env);
        withheld.retain(|name| otherwise.get(name).is_some() && !name.starts_with("GIT_CONFIG"));
        let refusal = |name: &str| SandboxRefusal::Variable(name.to_owned());
        withheld.into_iter().map(refusal).collect()
    }
}

fn is_error(line: &str) -> bool {
    [&MISSING, &READ_ONLY, &UNAUTHORIZED]
        .iter()
        .any(|it| it.is_match(line))
        || ["readonly database", "refused", "REFUSED"]
            .iter()
            .any(|it| line.contains(it))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
    })
}

/// Returns what may be a path in `line`: each word, and each stretch between quotes or colons.
fn names_in(line: &str) -> impl Iterator<Item = &str> {
    let stretches = line.split(|c| "'\"`‘’“”:,;()[]<>=|&\n".contains(c));
    let whole = stretches.flat_map(|it| {
        let from_path = it.find(" /").map(|at| &it[at..]);
        it.split(' ').chain([it]).chain(from_path)
    });
    let names = whole.map(|name| name.trim().trim_end_matches('.'));
    names.filter(|name| !name.is_empty())
}

struct Machine<'a> {
    sandbox: &'a Sandbox,
    env: &'a Env,
    dir: &'a Path,
    layout: LazyCell<Layout, Box<dyn FnOnce() -> Layout + 'a>>,
}

impl Machine<'_> {
    fn refusals_in(&self, line: &str) -> Vec<SandboxRefusal> {
        if READ_ONLY.is_match(line) {
            // The program that complains may be named first.
            Vec::from_iter(names_in(line).filter_map(|it| self.read_only(it)).last())
        } else if line.contains("readonly database") {
            self.protected_databases()
        } else if UNAUTHORIZED.is_match(line) {
            self.redacted_files()
        } else {
            let is_writing = ["creat", "writ", "touch"]
                .iter()
                .any(|it| line.contains(it));
            let paths = names_in(line).filter_map(|name| self.hidden(name, is_writing));
            paths.chain(self.closed_port(line)).collect()
        }
    }

    fn resolve(&self, name: &str) -> Option<PathBuf> {
        let path = place(&name.replace(['{', '}'], ""), self.env)?;
        Some(real_path(&self.dir.join(path)))
    }

    fn hidden(&self, name: &str, is_writing: bool) -> Option<SandboxRefusal> {
        let path = self.resolve(Some(name).filter(|it| it.contains(['/', '.']))?)?;
        let (path, refusal): (_, fn(_) -> _) = match path.exists() {
            true if is_writing => (&*path, SandboxRefusal::Write),
            true => (&*path, SandboxRefusal::Read),
            false if is_writing => (
                path.parent().filter(|it| it.exists())?,
                SandboxRefusal::Write,
            ),
            false => return None,
        };
        // Such a file is most likely what the step failed to make, left over from a time that it ran outside.
        let mut temporary = ["/tmp", "/var/tmp", "$TMPDIR"]
            .into_iter()
            .filter_map(|it| self.resolve(it));
        let is_stale = path.is_file() && temporary.any(|it| path.parent() == Some(&it));
        if is_stale || path.starts_with(self.dir) || !self.may_be_allowed(path) {
            return None;
        }
        let (_, kind) = self.layout.covering(path)?;
        let is_hidden = matches!(kind, MountKind::Hidden | MountKind::WriteTo(_));
        (is_hidden && !self.layout.has_folder(path)).then(|| refusal(self.shown(path)))
    }

    fn read_only(&self, name: &str) -> Option<SandboxRefusal> {
        let path = self.resolve(name)?;
        let path = match self.layout.covering(&path) {
            Some((whole, MountKind::Protected)) => whole,
            _ if path.is_file() && access(&path, AccessFlags::X_OK).is_ok() => return None,
            _ => path.ancestors().find(|it| it.exists())?,
        };
        let is_refused = self.layout.access(path) == Access::Read
            && access(path, AccessFlags::W_OK).is_ok()
            && self.may_be_allowed(path);
        is_refused.then(|| SandboxRefusal::Write(self.shown(path)))
    }

    /// Ralph's state and git's own folder are not for any step.
    fn may_be_allowed(&self, path: &Path) -> bool {
        let mounts = self.sandbox.mounts.iter();
        let mut hidden = mounts.filter(|it| it.kind == MountKind::Hidden);
        let is_near = |hidden: &Path| path.starts_with(hidden) || hidden.starts_with(path);
        !hidden.any(|it| is_near(&real_path(&it.path))) && path.iter().all(|it| it != ".git")
    }

    /// SQLite does not say which database it means.
    fn protected_databases(&self) -> Vec<SandboxRefusal> {
        let is_database = |file: &Path| {
            let extension = file.extension().and_then(|it| it.to_str());
            matches!(extension, Some("db" | "sqlite" | "sqlite3"))
        };
        let holds_one = |path: &Path| {
            let mut inside = fs::read_dir(path).into_iter().flatten().flatten();
            is_database(path) || inside.any(|entry| is_database(&entry.path()))
        };
        let paths = self
            .mounts_of(&MountKind::Protected)
            .filter(|it| holds_one(it));
        paths
            .map(|it| SandboxRefusal::Write(self.shown(it)))
            .collect()
    }

    fn redacted_files(&self) -> Vec<SandboxRefusal> {
        let has_credentials = |file: &&Path| {
            fs::read_to_string(file).is_ok_and(|text| without_credentials(&text) != text)
        };
        let files = self
            .mounts_of(&MountKind::RedactedCopy)
            .filter(has_credentials);
        files
            .map(|it| SandboxRefusal::Credentials(self.shown(it)))
            .collect()
    }

    fn mounts_of(&self, wanted: &MountKind) -> impl Iterator<Item = &Path> {
        let mounts = self.layout.iter();
        mounts.filter_map(move |(path, kind)| (kind == wanted).then_some(path))
    }

    /// Returns the port of this machine that `line` could not connect to, if the list of hosts is why.
    fn closed_port(&self, line: &str) -> Option<SandboxRefusal> {
        let allowed = self.sandbox.hosts.as_ref()?;
        let host = ["localhost", "127.0.0.1"]
            .into_iter()
            .find(|it| line.contains(it))?;
        let is_closed = |port: &u16| {
            let mut forwarded = allowed.iter().filter_map(|it| it.loopback());
            has_word(line, &port.to_string()) && forwarded.all(|(_, it)| it != *port)
        };
        let port = ralph_process::listening_ports()
            .into_iter()
            .find(is_closed)?;
        Some(SandboxRefusal::Host(format!("{host}:{port}")))
    }

    /// Returns `path` as `ralph.yml` would have it.
    fn shown(&self, path: &Path) -> PathBuf {
        let home = place("~", self.env).map(|it| real_path(&it));
        let in_home =
            home.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
        let in_project = path.strip_prefix(self.dir).ok().map(Path::to_owned);
        in_project.or(in_home).unwrap_or_else(|| path.to_owned())
    }
}
