//! A scratch project, in which shell scripts play the agent and the user.

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

use ralph_git::{
    Actor, Adopted, Checkout, Copies, Repaired, Repo, Result, is_newer, turn_identity,
};
use ralph_model::policy::Policy;
use ralph_model::tree::ChangeKind;
use ralph_model::{Env, Oid};
use tempfile::TempDir;

pub const BRANCH: &str = "ralph/work";

pub struct Project {
    pub scratch: TempDir,
    pub root: PathBuf,
    pub env: Env,
}

impl Project {
    /// An empty folder, and a user with no git configuration.
    pub fn empty() -> Self {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("my project");
        fs::create_dir(&root).unwrap();
        let path = std::env::var("PATH").unwrap();
        let home = scratch.path().to_str().unwrap();
        let env = [
            ("PATH", path.as_str()),
            ("HOME", home),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TEST_FSYNC", "0"),
        ]
        .into_iter()
        .collect();
        Self { scratch, root, env }
    }

    /// One commit on `main`, with an ignored `.env` and an untracked `private.txt` beside it.
    pub fn new() -> Self {
        let project = Self::empty();
        project.sh("git config --global user.name Ada; git config --global user.email ada@example.com
            git init -q -b main; seq 9 > code; echo open > prd.json; printf '.env\\n*.log\\n' > .gitignore
            git add -A; git commit -qm Start; echo secret > .env; echo mine > private.txt");
        project
    }

    pub fn after(script: &str) -> Self {
        let project = Self::new();
        project.sh(script);
        project
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "it stands in for the user or an agent"
    )]
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .env_clear()
            .envs(self.env.iter());
        command
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.sh_with(&self.env, script)
    }

    /// Runs `script` as an agent would, with the turns' committer address.
    #[track_caller]
    pub fn agent(&self, script: &str) -> String {
        let policy =
            Policy::tool(std::time::Duration::MAX).committing_as(&turn_identity(&self.state_dir()));
        self.sh_with(&policy.environment(&self.env), script)
    }

    #[track_caller]
    fn sh_with(&self, env: &Env, script: &str) -> String {
        let output = self
            .command("sh")
            .envs(env.iter())
            .args(["-ec", script])
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    /// The words in a file, on one line.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    pub fn rev(&self, rev: &str) -> Oid {
        self.sh(&format!("git rev-parse '{rev}'")).into()
    }

    pub fn status(&self) -> String {
        self.sh("git status --porcelain -uall")
            .lines()
            .map(str::trim)
            .collect::<Vec<_>>()
            .join(", ")
    }

    pub fn hook(&self, name: &str, script: &str) {
        self.sh(&format!(
            "printf '#!/bin/sh\\n%s\\n' '{script}' > .git/hooks/{name}; chmod +x .git/hooks/{name}"
        ));
    }

    /// Runs `script` before each git command, with `$git` as the real program.
    pub fn wrap_git(&mut self, script: &str) {
        let real = self.sh("command -v git");
        let wrapper = format!("#!/bin/sh\ngit='{real}'\n{script}\nexec \"$git\" \"$@\"\n");
        // Written by a child: a file that another test's fork holds open cannot be run.
        self.env.set("WRAPPER", wrapper);
        self.sh("mkdir ~/bin; printenv WRAPPER > ~/bin/git; chmod +x ~/bin/git");
        self.env.set("PATH", self.sh("echo ~/bin:$PATH"));
    }

    pub fn repo(&self) -> Repo {
        Repo::open(&self.root, &self.env).unwrap()
    }

    pub fn state_dir(&self) -> PathBuf {
        self.scratch.path().join("state")
    }

    pub fn try_take(&self) -> Result<(Checkout, Oid)> {
        Checkout::take(self.repo(), &self.state_dir(), BRANCH, guarded())
    }

    pub fn take(self) -> Run {
        let (checkout, base) = self.try_take().unwrap();
        Run {
            project: self,
            checkout,
            base,
        }
    }

    /// A worktree at `../lane`, with the project's hooks and what `copy` asks for. Scripts then run there.
    pub fn take_worktree(mut self, copy: &[&str]) -> Run {
        let project = self.repo();
        let dir = self.root.with_file_name("lane");
        project.add_worktree(&dir, &self.rev("HEAD")).unwrap();
        let worktree = project.open_worktree(&dir).unwrap();
        let copies = Copies::with_hooks(&project, &strings(copy)).unwrap();
        copies.copy_to(&worktree).unwrap();
        let (mut checkout, base) =
            Checkout::take(worktree, &self.state_dir(), BRANCH, guarded()).unwrap();
        checkout.treat_as_ignored(&copies.files()).unwrap();
        self.root = dir;
        Run {
            project: self,
            checkout,
            base,
        }
    }
}

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

pub fn guarded() -> Vec<PathBuf> {
    ["prd.json", "progress.txt", ".ralph/prompts"]
        .map(PathBuf::from)
        .into()
}

/// A project, as the executor holds it.
pub struct Run {
    project: Project,
    pub checkout: Checkout,
    pub base: Oid,
}

impl Run {
    pub fn new() -> Self {
        Project::new().take()
    }

    /// With a checkpoint that adds `first` and changes the first line of `code`.
    pub fn underway() -> Self {
        let mut run = Self::new();
        run.turn("echo 1 > first; sed -i s/1/one/ code; echo done > prd.json");
        run.checkpoint();
        run
    }

    #[track_caller]
    pub fn turn(&mut self, script: &str) -> Repaired {
        self.checkout.begin_step(Actor::Agent).unwrap();
        self.agent(script);
        let repaired = self.checkout.repair(&self.base, "run/turn").unwrap();
        self.checkout.end_step(Actor::Agent).unwrap();
        assert_eq!(
            self.checkout.repo().current_branch().unwrap().as_deref(),
            Some(BRANCH)
        );
        assert_eq!(self.rev("HEAD"), self.base);
        repaired
    }

    /// What a snapshot holds beyond the base.
    pub fn work(&mut self) -> String {
        let tree = self.checkout.snapshot().unwrap();
        let changes = self.checkout.repo().changes(&self.base, &tree).unwrap();
        let sign = |kind| match kind {
            ChangeKind::Added => '+',
            ChangeKind::Modified => '~',
            ChangeKind::Deleted => '-',
        };
        changes
            .iter()
            .map(|change| format!("{}{}", sign(change.kind), change.path))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Stages and runs `git commit`. Returns the staged tree if that succeeded.
    pub fn commit(&mut self, message: &str) -> Option<Oid> {
        self.checkout.snapshot().unwrap();
        let tree = self.checkout.stage(&guarded()[..2]).unwrap();
        let command = self
            .checkout
            .commit_command(message, ralph_git::CommitMode::WithHooks)
            .unwrap();
        let (argv, env) = (command.argv, command.variables);
        let policy = Policy::tool(std::time::Duration::MAX).without_git_overrides();
        self.command(&argv[0])
            .args(&argv[1..])
            .env_clear()
            .envs(policy.environment(&self.env).iter())
            .envs(env)
            .status()
            .unwrap()
            .success()
            .then_some(tree)
    }

    /// Makes a throwaway clone of the work at `../clone`.
    pub fn clone_work(&mut self, copy: &[&str]) {
        let tree = self.checkout.snapshot().unwrap();
        let into = self.root.with_file_name("clone");
        self.checkout
            .repo()
            .throwaway_clone(&into, &self.base, Some(&tree), &strings(copy))
            .unwrap();
    }

    pub fn checkpoint(&mut self) {
        let staged = self.commit("Checkpoint").unwrap();
        let (commit, tree) = self.checkout.finish_commit().unwrap();
        assert_eq!(tree, staged);
        self.base = commit;
    }

    pub fn reset(&mut self) {
        self.checkout.reset(&self.base).unwrap();
    }

    /// The commit and the snapshot at which the checkout is left to the user.
    pub fn leave(&mut self) -> (Oid, Oid) {
        (
            self.checkout.head().unwrap().unwrap(),
            self.checkout.snapshot().unwrap(),
        )
    }

    pub fn hand_to_user(&mut self, script: &str) -> Adopted {
        let (head, tree) = self.leave();
        self.sh(script);
        let adopted = self.checkout.adopt(&self.base, &head, &tree).unwrap();
        self.base = adopted.base.clone();
        adopted
    }

    /// Stops the heartbeat, and returns its time once a file that is written next would be newer.
    pub fn end_job(&self) -> SystemTime {
        self.checkout.heartbeat().stop().unwrap();
        let since = self.checkout.heartbeat().last().unwrap().until();
        let probe = self.state_dir().join("probe");
        while !fs::write(&probe, "now").is_ok_and(|()| is_newer(&probe, since)) {}
        since
    }

    pub fn reopen(&mut self) {
        self.checkout =
            Checkout::reopen(self.repo(), &self.state_dir(), BRANCH, guarded()).unwrap();
    }
}

impl Deref for Run {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for Run {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}
