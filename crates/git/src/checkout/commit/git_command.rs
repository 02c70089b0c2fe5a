//! The command line of the `git commit` that runs the user's hooks.

use std::ffi::OsString;
use std::fs;

use crate::checkout::Checkout;
use crate::error::{At, Result};
use crate::repo::commits::commit_message;
use crate::repo::refs::OWN_ACTION;

/// Arguments, and the variables to add to the operator's.
pub type CommitCommand = (Vec<OsString>, Vec<(String, String)>);

impl Checkout {
    /// The arguments and extra variables of the `git commit` that commits what is staged. The caller runs
    /// it in the working tree, contained, since it runs the user's hooks.
    pub fn commit_command(&self, message: &str) -> Result<CommitCommand> {
        self.git_commit(message, &[])
    }

    /// The same for one that runs every hook that can refuse, and then fails to sign, so it commits nothing.
    pub fn rehearsal_command(&self, message: &str) -> Result<CommitCommand> {
        self.git_commit(
            message,
            &[
                "commit.gpgSign=true",
                "gpg.format=openpgp",
                "gpg.program=false",
            ],
        )
    }

    fn git_commit(&self, message: &str, settings: &[&str]) -> Result<CommitCommand> {
        self.require_branch()?;
        let file = self.state_dir.join("message");
        fs::write(&file, commit_message(message)).at(&file)?;

        let program = &self.repo.program;
        let mut argv: Vec<OsString> = vec![program.path.clone().into()];
        argv.extend(
            program
                .settings()
                .flat_map(|setting| ["-c".into(), setting.into()]),
        );
        // The reflog must show that this commit is Ralph's, although it has the user's identity.
        argv.extend(["-c", "core.logAllRefUpdates=true"].map(OsString::from));
        argv.extend(
            settings
                .iter()
                .flat_map(|setting| ["-c".into(), setting.into()]),
        );
        if let Some(folder) = self.repo.borrowed_hooks()? {
            argv.extend([
                "-c".into(),
                OsString::from_iter(["core.hooksPath=".as_ref(), folder.as_os_str()]),
            ]);
        }
        let options = [
            "-q",
            "--allow-empty",
            "--allow-empty-message",
            "--cleanup=whitespace",
            "--no-status",
            "-F",
        ];
        argv.extend(
            ["commit"]
                .into_iter()
                .chain(options)
                .map(OsString::from)
                .chain([file.into()]),
        );

        let index = self.staging_index().file;
        let index = index
            .to_str()
            .ok_or(std::io::Error::other(
                "the path is not UTF-8; move RALPH_HOME",
            ))
            .at(&index)?;
        let mut env = self.repo.missing_identity()?;
        env.extend(
            [
                ("GIT_INDEX_FILE", index),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_REFLOG_ACTION", OWN_ACTION),
            ]
            .map(|(k, v)| (k.into(), v.into())),
        );
        Ok((argv, env))
    }
}
