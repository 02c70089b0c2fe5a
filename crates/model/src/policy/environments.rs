//! The environment and the deadline of each kind of program that Ralph starts.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Deadline, EnvRule, Policy};
use crate::hooks::Hook;
use crate::secrets::{CHAT_PREFIX, FLEET_PREFIX, FORGE_TOKEN, NOTIFY_PREFIX, SECRET_PREFIX};
use crate::settings::{Gate, ResourceLimits};
use crate::turn::Step;
use crate::work::WorkItem;
use crate::{Env, Member, RunId, StepId, StoryId};

/// Names a file that the shim touches for as long as its tree lives, even if its daemon is stuck or dead.
pub const HEARTBEAT_VARIABLE: &str = "RALPH_HEARTBEAT";

/// What an outer Ralph or systemd meant for another process.
const OUTER_PROCESS: [&str; 11] = [
    "RALPH_STEP",
    "RALPH_TURN",
    "RALPH_HOOK",
    "RALPH_STORY",
    "RALPH_ATTEMPT",
    "RALPH_HAT",
    "RALPH_APPROACH",
    "RALPH_MEMBER",
    "RALPH_ACTION",
    "NOTIFY_SOCKET",
    "WATCHDOG_*",
];

/// What tells Claude Code, however it is started, that it is inside another session of itself.
const OUTER_SESSION: [&str; 5] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_CHILD_SESSION",
];

/// What points git at another repository, or changes what its arguments and output mean.
const GIT_OVERRIDES: [&str; 15] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_CONFIG",
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// The facts about a step of a run that its programs' policies depend on.
pub struct StepScope<'a> {
    /// The state folder.
    pub home: &'a Path,
    pub run: &'a RunId,
    pub step: Step,
    pub id: StepId,
    /// The user's checkout.
    pub project: &'a Path,
    /// The lane's folder.
    pub dir: &'a Path,
    /// Only its paths are read.
    pub operator: &'a Env,
    pub subject: Option<&'a WorkItem>,
    pub attempt: Option<u32>,
    pub identity: TurnIdentity,
    /// The file for [`HEARTBEAT_VARIABLE`].
    pub heartbeat: Option<PathBuf>,
}

/// The facts about a committee member's turn that its policy depends on.
pub struct MemberScope<'a> {
    /// The state folder.
    pub home: &'a Path,
    pub run: &'a RunId,
    pub step: Step,
    pub member: Member,
    pub story: Option<&'a StoryId>,
    /// The action that is being voted on.
    pub action: Option<&'a str>,
}

/// The committer by which the reflog tells a step's changes from a person's.
pub struct TurnIdentity {
    /// Git settings that give the address, in one repository alone.
    pub settings_file: PathBuf,
    pub address: String,
}

/// What a project's commit hooks need from their environment.
pub struct CommitHookNeeds {
    /// A folder to search for programs after the `PATH`.
    pub tools: Option<PathBuf>,
    /// Whether the hooks read `CI`.
    pub mentions_ci: bool,
}

/// The folder that puts `ralph` on the `PATH` of a run's programs.
pub fn bin_folder(home: &Path) -> PathBuf {
    home.join("bin")
}

impl Policy {
    /// For a tool that acts as the operator, such as a package client or `systemctl`. It inherits everything
    /// but what lets Ralph into a forge or a fleet.
    pub fn tool(limit: Duration) -> Self {
        Self {
            deadline: Deadline::after(limit),
            ..Self::daemon()
        }
        .withhold([FORGE_TOKEN.to_owned(), format!("{FLEET_PREFIX}*")])
    }

    /// For a daemon, which inherits everything and has no time limit.
    pub fn daemon() -> Self {
        Self {
            env: Vec::new(),
            deadline: Deadline::after(Duration::MAX),
            sandbox: None,
            resources: ResourceLimits::default(),
        }
    }

    /// For a `notify` command. Unlike a run's other programs, it gets the `RALPH_NOTIFY_` variables.
    pub fn notifier() -> Self {
        Self::tool(Duration::from_secs(30))
    }

    /// For git's plumbing, whose output Ralph reads.
    pub fn git(deadline: Deadline) -> Self {
        Self {
            deadline,
            ..Self::tool(Duration::MAX)
        }
        .without_git_overrides()
        .without_ralphs_secrets()
        .set("LC_ALL", "C")
        .set("GIT_OPTIONAL_LOCKS", "0")
        .set("GIT_TERMINAL_PROMPT", "0")
        .set("GIT_LITERAL_PATHSPECS", "1")
        .set("GIT_NO_REPLACE_OBJECTS", "1")
    }

    /// For an agent in `dir` outside any run, as when it is asked for its version.
    pub fn agent(dir: &Path, limit: Duration) -> Self {
        Self::tool(limit)
            .without_ralphs_secrets()
            .withhold(OUTER_SESSION)
            // Some agents trust `PWD` over their real directory.
            .withhold(["PWD"])
            .set_if_some("PWD", dir.to_str())
    }

    /// For an agent's turn in `dir`. `git_sync` is the setting that makes the agent's git sync its objects, since a
    /// checkpoint reuses any that are there already.
    pub fn turn(scope: &StepScope, dir: &Path, git_sync: &str, limit: Duration) -> Self {
        Self::agent(dir, limit)
            .in_step(scope)
            .committing_as(&scope.identity)
            .with(EnvRule::GitSetting(git_sync.to_owned()))
    }

    /// For a committee member's turn in `dir`.
    pub fn member(scope: &MemberScope, dir: &Path, limit: Duration) -> Self {
        Self::agent(dir, limit)
            .unattended(scope.home, scope.run, scope.step)
            .set("RALPH_MEMBER", scope.member.name())
            .set_if_some("RALPH_STORY", scope.story.map(StoryId::as_str))
            .set_if_some("RALPH_ACTION", scope.action)
    }

    pub fn gate(scope: &StepScope, gate: &Gate) -> Self {
        Self::command(scope, gate.timeout).with_ci()
    }

    /// For a gate that `ralph init` or `ralph doctor` tries before there is a run. `run` is a made-up id.
    pub fn gate_check(home: &Path, run: &RunId, limit: Duration) -> Self {
        Self::tool(limit)
            .unattended(home, run, Step::Baseline)
            .with_ci()
    }

    /// For the `setup` command of a new worktree.
    pub fn setup(scope: &StepScope) -> Self {
        Self::command(scope, Gate::DEFAULT_TIMEOUT)
    }

    /// For a lifecycle hook. Its own variables may be secrets, so they go in its step's spec.
    pub fn hook(scope: &StepScope, hook: &Hook, hat: Option<&str>) -> Self {
        Self::command(scope, hook.timeout)
            .set("RALPH_HOOK", &hook.event)
            .set_if_some("RALPH_HAT", hat)
    }

    /// For the `git commit` of a checkpoint, which has the user's identity and runs the project's hooks.
    pub fn commit(scope: &StepScope, hooks: &CommitHookNeeds) -> Self {
        let mut policy = Self::tool(Gate::DEFAULT_TIMEOUT)
            .in_step(scope)
            .without_git_overrides();
        if let Some(tools) = &hooks.tools {
            policy = policy.with(EnvRule::AppendPath(tools.display().to_string()));
        }
        // A hook that runs the tests needs `CI` as a gate does, but many that read it skip their checks.
        if hooks.mentions_ci {
            policy
        } else {
            policy.with_ci()
        }
    }

    /// Names the run, puts `ralph` on the `PATH`, and drops what was meant for another process.
    pub fn in_run(self, home: &Path, run: &RunId) -> Self {
        self.withhold(OUTER_PROCESS)
            .with_home(home)
            .set("RALPH_RUN", run.as_str())
    }

    /// Gives the program the `ralph` of the state folder `home`.
    pub(super) fn with_home(self, home: &Path) -> Self {
        let bin = bin_folder(home);
        self.with(EnvRule::PrependPath(bin.display().to_string()))
            .set("RALPH_BIN", bin.join("ralph").to_string_lossy())
            .set("RALPH_HOME", home.to_string_lossy())
    }

    /// Gives git the turns' committer address in the lane's repository. Other repositories, such as submodules and
    /// those that tests make, keep the user's identity.
    pub fn committing_as(self, identity: &TurnIdentity) -> Self {
        let include = format!("include.path={}", identity.settings_file.display());
        // The variable would outrank any setting.
        self.with(EnvRule::GitSetting(include))
            .with(EnvRule::Replace {
                name: "GIT_COMMITTER_EMAIL".to_owned(),
                value: identity.address.clone(),
            })
    }

    /// Withholds the variables that point git at another repository or change what its arguments mean.
    pub fn without_git_overrides(self) -> Self {
        self.withhold(GIT_OVERRIDES)
    }

    fn without_ralphs_secrets(self) -> Self {
        self.withhold(
            [NOTIFY_PREFIX, CHAT_PREFIX, SECRET_PREFIX].map(|prefix| format!("{prefix}*")),
        )
    }

    pub(super) fn with_ci(self) -> Self {
        self.set(Gate::CI.0, Gate::CI.1)
    }

    fn command(scope: &StepScope, limit: Duration) -> Self {
        Self::tool(limit)
            .in_step(scope)
            .committing_as(&scope.identity)
    }

    /// What every agent, gate and hook gets. Nobody is there to close an editor or to type a password.
    fn unattended(self, home: &Path, run: &RunId, step: Step) -> Self {
        self.in_run(home, run)
            .without_ralphs_secrets()
            .set("EDITOR", "true")
            .set("VISUAL", "true")
            .set("GIT_EDITOR", "true")
            .set("GIT_SEQUENCE_EDITOR", "true")
            .set("GIT_TERMINAL_PROMPT", "0")
            .set("RALPH_STEP", step.name())
    }

    fn in_step(self, scope: &StepScope) -> Self {
        let story = scope.subject.and_then(WorkItem::serves);
        let approach = match scope.subject {
            // No variable can hold a NUL.
            Some(WorkItem::Approach { name, .. }) => Some(name.replace('\0', "")),
            _ => None,
        };
        let heartbeat = scope.heartbeat.as_deref().map(Path::to_string_lossy);
        self.unattended(scope.home, scope.run, scope.step)
            .outside_virtual_env(scope)
            .set("RALPH_TURN", scope.id.to_string())
            .set_if_some("RALPH_ATTEMPT", scope.attempt.map(|it| it.to_string()))
            .set_if_some("RALPH_STORY", story.map(StoryId::as_str))
            .set_if_some("RALPH_HAT", scope.subject.and_then(WorkItem::hat))
            .set_if_some("RALPH_APPROACH", approach)
            .set_if_some(HEARTBEAT_VARIABLE, heartbeat)
    }

    /// Keeps commands in a worktree out of the Python environment that was activated for the checkout. Poetry, PDM
    /// and Pipenv would install into it, and its editable install would have tests import the checkout's code.
    fn outside_virtual_env(mut self, scope: &StepScope) -> Self {
        let active = scope.operator.get("VIRTUAL_ENV");
        let Some(active) = active.filter(|_| scope.project != scope.dir) else {
            return self;
        };
        if let Ok(relative) = Path::new(active).strip_prefix(scope.project) {
            let bin = scope.dir.join(relative).join("bin");
            self = self.with(EnvRule::PrependPath(bin.display().to_string()));
        }
        self.without_virtual_env()
    }

    pub(super) fn without_virtual_env(self) -> Self {
        self.withhold(["VIRTUAL_ENV", "POETRY_ACTIVE", "PIPENV_ACTIVE"])
    }
}
