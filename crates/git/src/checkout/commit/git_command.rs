//! The command line of the `git commit` that runs the user's hooks.

use std::ffi::OsString;
use std::io;

use crate::checkout::Checkout;
use crate::disk;
use crate::error::{At, Result};
use crate::repo::commits::clean_message;
use crate::repo::refs::OWN_ACTION;

/// The arguments of a command, and the variables to add to the user's.
pub type CommitCommand = (Vec<OsString>, Vec<(String, String)>);

impl Checkout {
    /// Returns the `git commit` that commits what is staged. The caller runs it in the working tree and under a
    /// shim, since it runs the user's hooks.
    pub fn commit_command(&self, message: &str) -> Result<CommitCommand> {
        self.git_commit(message, &[])
    }

    /// Returns a `git commit` that runs every hook that can refuse, and then fails to sign, so it commits nothing.
    pub fn dry_run_command(&self, message: &str) -> Result<CommitCommand> {
        let cannot_sign = [
            "commit.gpgSign=true",
            "gpg.format=openpgp",
            "gpg.program=false",
        ];
        self.git_commit(message, &cannot_sign)
    }

    fn git_commit(&self, message: &str, more_settings: &[&'static str]) -> Result<CommitCommand> {
        const COMMIT: &str =
            "commit -q --allow-empty --allow-empty-message --cleanup=whitespace --no-status -F";
        self.branch.require_tip()?;
        let file = self.state_dir.join("message");
        disk::write(&file, clean_message(message))?;

        let program = &self.repo.program;
        // The reflog must show that this commit is Ralph's, although it has the user's identity.
        let settings = program
            .settings()
            .chain(["core.logAllRefUpdates=true"])
            .chain(more_settings.iter().copied());
        let mut argv = vec![OsString::from(&program.path)];
        argv.extend(settings.flat_map(|it| ["-c".into(), it.into()]));
        if let Some(folder) = self.repo.borrowed_hooks()? {
            let mut setting = OsString::from("core.hooksPath=");
            setting.push(folder);
            argv.extend(["-c".into(), setting]);
        }
        argv.extend(COMMIT.split(' ').map(OsString::from));
        argv.push(file.into());

        let index = self.staging_index().file;
        let not_text = || io::Error::other("the path is not UTF-8; move RALPH_HOME");
        let variables = [
            (
                "GIT_INDEX_FILE",
                index.to_str().ok_or_else(not_text).at(&index)?,
            ),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_REFLOG_ACTION", OWN_ACTION),
        ];
        let mut env = self.repo.missing_identity()?;
        env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        Ok((argv, env))
    }
}
