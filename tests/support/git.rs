//! Git commands and queries in the project's checkout.

use super::Project;

impl Project {
    /// Runs git, which must succeed, and returns its output without the last line end.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self
            .command("git")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .args(args)
            .output()
            .expect("git");
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    /// Commits everything, without hooks, and returns the commit.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&[
            "-c",
            "core.hooksPath=/dev/null",
            "commit",
            "--quiet",
            "--allow-empty",
            "-m",
            message,
        ]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn branch(&self) -> String {
        self.git(&["branch", "--show-current"])
    }

    /// Returns the lines of `git status --short`.
    pub fn uncommitted(&self) -> Vec<String> {
        self.git(&["status", "--porcelain"])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Returns the stories that have a checkpoint on the branch, oldest first.
    pub fn checkpoints(&self) -> Vec<String> {
        let trailers = self.git(&[
            "log",
            "--reverse",
            "--format=%(trailers:key=Ralph-Story,valueonly)",
        ]);
        trailers
            .lines()
            .filter(|line| !line.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn is_on_branch(&self, commit: &str) -> bool {
        self.git(&["rev-list", "HEAD"])
            .lines()
            .any(|found| found == commit)
    }

    /// Whether any commit of the branch has had `path`.
    pub fn ever_committed(&self, path: &str) -> bool {
        !self
            .git(&["rev-list", "--full-history", "HEAD", "--", path])
            .is_empty()
    }

    /// Whether a commit that only `refs/ralph/` keeps has added or changed `path`.
    pub fn is_saved(&self, path: &str) -> bool {
        !self
            .git(&[
                "rev-list",
                "--full-history",
                "--glob=refs/ralph/*",
                "^HEAD",
                "--",
                path,
            ])
            .is_empty()
    }

    /// Asserts that no worktree is left, nor a worktree's branch.
    #[track_caller]
    pub fn assert_no_worktrees(&self) {
        assert_eq!(
            self.git(&["worktree", "list"]).lines().count(),
            1,
            "worktrees"
        );
        assert_eq!(self.git(&["branch", "--list", "ralph-lane/*"]), "");
    }

    /// Installs a git hook, which may call the functions of `prelude.sh`.
    pub fn hook(&self, name: &str, body: &str) -> &Self {
        self.write_program(
            format!(".git/hooks/{name}"),
            &format!("#!/bin/sh\n{}\n{body}\n", Self::PRELUDE),
        )
    }
}
