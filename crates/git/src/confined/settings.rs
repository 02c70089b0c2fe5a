//! The user's git settings as a confined step gets them: with no credentials, no signing and nowhere to push.

use std::fmt::Write;

use ralph_model::Env;
use ralph_model::sandbox::{Mount, MountKind, place, without_credentials};

use crate::error::Result;
use crate::repo::Repo;
use crate::repo::config::Setting;

/// How the keys that are left out begin. Included files are written out, and refs are always in files.
const DROPPED: [&str; 11] = [
    "include.",
    "includeif.",
    "credential.",
    "sendemail.",
    "maintenance.",
    "core.askpass",
    "core.fsmonitor",
    "core.splitindex",
    "extensions.refstorage",
    "extensions.worktreeconfig",
    "gc.auto",
];
const DROPPED_ENDINGS: [&str; 3] = [".pushurl", ".pushinsteadof", ".cookiefile"];

/// The keys that name a file or folder which git needs to see.
const PATHS: [&str; 7] = [
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "commit.template",
    "init.templatedir",
    "http.sslcainfo",
    "http.sslcapath",
];

const NO_SIGNING: &str =
    "[commit]\ngpgSign = false\n[tag]\ngpgSign = false\nforceSignAnnotated = false\n";
/// How the addresses of servers begin. Tests may push to repositories of their own, by path.
const SERVERS: [&str; 5] = ["https://", "http://", "ssh://", "git://", "git@"];
/// A collection in the background would be killed with the step, and has nothing to gain.
const NO_MAINTENANCE: &str = "[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// The system's settings are not among these, since their file is visible.
#[derive(Clone, Debug, Default)]
pub struct StepSettings {
    global: String,
    local: String,
    paths: Vec<String>,
}

impl Repo {
    pub(super) fn settings_for_steps(&self) -> Result<StepSettings> {
        Ok(StepSettings::of(&self.all_settings()?))
    }
}

impl StepSettings {
    fn of(all: &[Setting]) -> Self {
        let mut settings = Self::default();
        for Setting { scope, key, value } in all {
            if PATHS.contains(&key.as_str()) {
                settings.paths.push(value.to_owned());
            }
            let file = match scope.as_str() {
                "system" => continue,
                "local" | "worktree" => &mut settings.local,
                _ => &mut settings.global,
            };
            let is_dropped = DROPPED.iter().any(|start| key.starts_with(start))
                || DROPPED_ENDINGS.iter().any(|end| key.ends_with(end));
            if !is_dropped {
                *file += &without_credentials(&entry_text(key, value));
            }
        }
        settings
    }

    /// Returns the text of the repository's `config` file.
    pub fn local(&self) -> String {
        // Every address begins with the empty text.
        [&self.local, NO_SIGNING, &no_pushing(""), NO_MAINTENANCE].concat()
    }

    /// Returns the mounts of `~/.gitconfig`, and of the files that the settings name.
    pub fn mounts(&self, env: &Env) -> Vec<Mount> {
        let text =
            MountKind::Text([&self.global, NO_SIGNING, &SERVERS.map(no_pushing).concat()].concat());
        let file = place("~/.gitconfig", env).map(|path| Mount::new(path, text));
        let paths = self.paths.iter().filter_map(|path| place(path, env));
        let paths = paths.filter(|path| path.is_absolute());
        file.into_iter().chain(paths.map(Mount::read)).collect()
    }
}

/// Returns the setting that makes a push to any address with this `start` fail.
fn no_pushing(start: &str) -> String {
    entry_text(
        "url./nothing-is-pushed-from-the-sandbox/.pushInsteadOf",
        start,
    )
}

/// Returns the lines of a configuration file that set `key`.
pub fn entry_text(key: &str, value: &str) -> String {
    let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"");
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let mut text = match section.split_once('.') {
        Some((section, subsection)) => format!("[{section} \"{}\"]\n", escaped(subsection)),
        None => format!("[{section}]\n"),
    };
    let value = escaped(value).replace('\n', r"\n");
    writeln!(text, "{name} = \"{value}\"").ok();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_their_scope_and_lose_their_credentials() {
        let listed = [
            "system\0color.ui\nauto",
            "global\0user.name\nPat \"P\" \\",
            "global\0credential.helper\nstore",
            "global\0github.token\nmade-up-0123456789",
            "command\0url.https://made-up-42@example.com/.insteadof\ngit@example.com:",
            "local\0remote.origin.url\nhttps://pat:made-up-42@example.com/shop",
            "local\0remote.origin.pushurl\nssh://example.com/shop",
            "local\0http.https://example.com/.extraheader\nAuthorization: basic bWFkZS11cA==",
            "worktree\0core.sparsecheckout\ntrue",
        ];
        let settings = StepSettings::of(&listed.map(|line| {
            let mut parts = line.split(['\0', '\n']);
            let [scope, key, value] = [(); 3].map(|()| parts.next().unwrap().to_owned());
            Setting { scope, key, value }
        }));
        assert_eq!(
            settings.global,
            "[user]\nname = \"Pat \\\"P\\\" \\\\\"\n[github]\n\
             [url \"https://example.com/\"]\ninsteadof = \"git@example.com:\"\n"
        );
        assert_eq!(
            settings.local,
            "[remote \"origin\"]\nurl = \"https://example.com/shop\"\n[http \"https://example.com/\"]\n\
             [core]\nsparsecheckout = \"true\"\n"
        );
    }
}
