//! What a confined program can see, change and reach.
//!
//! A [`Sandbox`] is part of a [`Policy`](crate::policy::Policy), and like it is plain data. Inside, the machine's
//! files are read-only, and the home folders and temporary folders are empty. [`Mount`]s make the exceptions.
//! `ralph_process` finds out which of their paths exist, and has bubblewrap enforce the result.

mod credentials;
mod mounts;
mod refusal;
mod toolchains;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::credentials::without_credentials;
pub use self::mounts::{Access, Layout, Mount, MountKind};
pub use self::refusal::SandboxRefusal;
pub use self::toolchains::{Cache, caches, place, toolchain_mounts};
use crate::Env;
use crate::hosts::HostPattern;
use crate::secrets::{is_secret_name, secrets_of};
use crate::settings::{SandboxSettings, Settings};

/// What stands for the state folder inside. It holds only the `ralph` program and the step's socket.
pub const INNER_HOME: &str = "/run/ralph-sandbox";

/// Variables that lead to the user's keys or session, although they hold no secret themselves.
const SESSION: [&str; 11] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "GIT_ASKPASS",
    "GPG_AGENT_INFO",
    "DBUS_SESSION_BUS_ADDRESS",
    // Git's settings from these are in the sandbox's `~/.gitconfig`, less any credentials.
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_COUNT",
    "GIT_CONFIG_KEY_*",
    "GIT_CONFIG_VALUE_*",
];

/// The confinement of one program. It can write in its working folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    /// Of two for one path, the later counts.
    pub mounts: Vec<Mount>,
    /// Programs that must run, besides those on the `PATH`. Each is shown with its installation.
    pub programs: Vec<PathBuf>,
    /// The variables that are passed although they look like secrets. A name that ends in `*` is a prefix.
    pub secrets: Vec<String>,
    /// `None` leaves the network open.
    pub hosts: Option<Vec<HostPattern>>,
}

impl Sandbox {
    /// Returns what every step of a run gets. `state` is Ralph's state folder.
    pub fn new(settings: &SandboxSettings, state: &Path) -> Self {
        let read = settings.read.iter().map(Mount::read);
        let write = settings.write.iter().map(Mount::write);
        let state = Mount::hidden(state);
        Self {
            mounts: read.chain(write).chain([state]).collect(),
            programs: Vec::new(),
            secrets: settings.env.clone(),
            hosts: settings.hosts.clone(),
        }
    }

    /// Returns that for a run with these `settings`, unless it is unconfined.
    pub fn of(settings: &Settings, state: &Path) -> Option<Self> {
        settings.sandbox.as_ref().map(|it| Self::new(it, state))
    }

    /// Adds mounts that yield to those for the same paths, such as the user's.
    pub fn show(&mut self, mounts: impl IntoIterator<Item = Mount>) {
        self.mounts.splice(..0, mounts);
    }

    /// Keeps `paths` from being changed, except those that the user has allowed to be.
    pub fn protect(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        let paths = Vec::from_iter(paths.into_iter().filter(|path| !self.grants_write(path)));
        self.show(paths.into_iter().map(Mount::protected));
    }

    pub fn grants_write(&self, path: &Path) -> bool {
        let mut mounts = self.mounts.iter();
        mounts.any(|it| it.kind == MountKind::Write && path.starts_with(&it.path))
    }

    /// Allows more hosts, if only some are allowed.
    pub fn allow_hosts(&mut self, more: impl IntoIterator<Item = HostPattern>) {
        if let Some(hosts) = &mut self.hosts {
            hosts.extend(more);
        }
    }

    /// Returns the names of the variables of `env` that are kept from the program.
    pub fn withheld<'a>(&self, env: &'a Env) -> Vec<&'a str> {
        let is_allowed = |name| self.secrets.iter().any(|allowed| matches(allowed, name));
        let withheld = env
            .iter()
            .filter(|(name, value)| is_sensitive(name, value) && !is_allowed(name));
        withheld.map(|(name, _)| name).collect()
    }
}

/// Whether a variable's `name` is `pattern`, or begins with what is before its final `*`.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |prefix| name.starts_with(prefix))
}

fn is_sensitive(name: &str, value: &str) -> bool {
    let is_switch = ["", "0", "1", "true", "false"].contains(&&*value.to_lowercase());
    // A proxy's address may hold its password, but nothing can be downloaded without it.
    let is_proxy = name.to_lowercase().ends_with("_proxy");
    let looks_secret = is_secret_name(name) || !secrets_of(name, value).is_empty();
    SESSION.iter().any(|pattern| matches(pattern, name))
        || (looks_secret && !is_switch && !is_proxy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_looks_like_a_secret_is_withheld_unless_it_is_named() {
        let env = Env::from_iter([
            ("AWS_SECRET_ACCESS_KEY", "made-up"),
            ("DATABASE_URL", "postgres://ada:made-up-42@db/shop"),
            ("DEV_DATABASE_URL", "postgres://postgres:postgres@db/shop"),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"),
            ("HTTPS_PROXY", "http://ada:made-up-42@proxy:3128"),
            ("LANG", "C"),
            ("PGPASSWORD", "1234"),
            ("SHOP", "sk-made-up-0123456789"),
            ("SSH_AUTH_SOCK", "/run/user/1/agent"),
            ("TEST_DB_PASSWORD", "made-up"),
        ]);
        let sandbox = Sandbox {
            secrets: vec!["AWS_*".into(), "TEST_DB_PASSWORD".into()],
            ..Sandbox::default()
        };
        assert_eq!(
            sandbox.withheld(&env),
            ["DATABASE_URL", "PGPASSWORD", "SHOP", "SSH_AUTH_SOCK"]
        );
    }

    #[test]
    fn what_the_user_lets_be_written_is_not_protected() {
        let settings = SandboxSettings {
            write: vec!["/shop/data".into()],
            ..SandboxSettings::default()
        };
        let mut sandbox = Sandbox::new(&settings, Path::new("/state"));
        sandbox.protect(["/shop/data/a.db", "/shop/.env"].map(PathBuf::from));
        let expected = [
            Mount::protected("/shop/.env"),
            Mount::write("/shop/data"),
            Mount::hidden("/state"),
        ];
        assert_eq!(sandbox.mounts, expected);
    }
}
