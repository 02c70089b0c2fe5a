//! The command line of the `git commit` that runs the user's hooks.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;

use ralph_model::Oid;

use crate::checkout::Checkout;
use crate::command::PLUMBING_SETTINGS;
use crate::confined::Left;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::repo::commits::clean_message;
use crate::repo::index::copy_dated;
use crate::repo::refs::OWN_ACTION;

const COMMIT_HOOKS: [&str; 4] = [
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

/// A `git commit` of what is staged. The caller runs it in the working tree and under a shim.
pub struct CommitCommand {
    pub argv: Vec<OsString>,
    /// The variables to add to the user's.
    pub variables: Vec<(String, String)>,
    /// A new folder with the command's own files, which it must be able to write.
    pub folder: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CommitMode {
    /// Runs the user's hooks. If it is confined, [`Checkout::stage_confined_commit`] must follow.
    WithHooks,
    /// Runs every hook that can refuse, and then fails to sign, so it commits nothing.
    DryRun,
    /// Runs nothing of the project's, so it can have the user's keys.
    SignOnly,
}

impl Checkout {
    pub fn commit_command(&self, message: &str, mode: CommitMode) -> Result<CommitCommand> {
        const COMMIT: &str =
            "commit -q --allow-empty --allow-empty-message --cleanup=whitespace --no-status -F";
        const CANNOT_SIGN: [&str; 3] = [
            "commit.gpgSign=true",
            "gpg.format=openpgp",
            "gpg.program=false",
        ];
        self.branch.require_tip()?;
        Left::forget(&self.state_dir)?;
        let folder = self.state_dir.join("commit");
        disk::remove_folder(&folder)?;
        disk::create_folder(&folder)?;
        let [file, index] = ["message", "index"].map(|name| folder.join(name));
        disk::write(&file, clean_message(message))?;
        let copy = File::create(&index).at(&index)?;
        copy_dated(&self.staging_index().file, copy).at(&index)?;

        let program = &self.repo.program;
        // The reflog must show that this commit is Ralph's, although it has the user's identity.
        let settings = program.settings().chain(["core.logAllRefUpdates=true"]);
        let mut settings = Vec::from_iter(settings.map(OsString::from));
        if mode == CommitMode::SignOnly {
            let own = program.hooks_off.iter().chain(&program.filters);
            settings.extend(PLUMBING_SETTINGS.map(OsString::from));
            settings.extend(own.map(OsString::from));
            settings.extend(COMMIT_HOOKS.map(|event| format!("hook.{event}.enabled=false").into()));
        } else if let Some(folder) = self.repo.borrowed_hooks()? {
            settings.push(OsString::from_iter([
                "core.hooksPath=".into(),
                folder.into_os_string(),
            ]));
        }
        if mode == CommitMode::DryRun {
            settings.extend(CANNOT_SIGN.map(OsString::from));
        }
        let mut argv = vec![OsString::from(&program.path)];
        argv.extend(settings.into_iter().flat_map(|it| ["-c".into(), it]));
        argv.extend(COMMIT.split(' ').map(OsString::from));
        argv.push(file.into());

        let not_text = || io::Error::other("the path is not UTF-8; move RALPH_HOME");
        let own = [
            (
                "GIT_INDEX_FILE",
                index.to_str().ok_or_else(not_text).at(&index)?,
            ),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_REFLOG_ACTION", OWN_ACTION),
        ];
        let mut variables = self.repo.missing_identity()?;
        variables.extend(own.map(|(name, value)| (name.into(), value.into())));
        Ok(CommitCommand {
            argv,
            variables,
            folder,
        })
    }

    /// Stages the commit that a confined `git commit` has made in its private git folder, as the hooks have left it.
    /// Returns its tree and its message.
    pub fn stage_confined_commit(&mut self) -> Result<(Oid, String)> {
        self.collect_steps()?;
        let made = Left::load(&self.state_dir)?.and_then(|left| left.position.tip);
        Left::forget(&self.state_dir)?;
        let made = made.ok_or(Error::CommitUndone)?;
        let parent = self.branch.require_tip()?;
        // A hook may have added commits of its own. Ralph's is the first.
        let git = self.repo.git("rev-list --first-parent");
        let added = git.arg(format!("{parent}..{made}")).text()?;
        let first = added.lines().last().ok_or(Error::CommitUndone)?;
        let git = self.repo.git("rev-list -1 --no-commit-header --format=%B");
        let message = git.arg(first).text()?;
        self.staging_index().read(&made)?;
        Ok((self.repo.tree_of(&made)?, message))
    }
}
