//! A small real project with real tests in a temporary folder, and a scripted agent that misbehaves in it.
//!
//! It is written in POSIX shell, so that it runs wherever git does and its tests take no time.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ralph_model::policy::Policy;
use ralph_model::settings::{AgentSpec, PromptVia};
use ralph_model::{Env, Member, Settings, text};
use ralph_process::Program;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

/// The stall limit, which is under half of the time for which the slow agent is silent.
pub const STALL: Duration = Duration::from_secs(5);

const AGENT: &str = include_str!("demo/agent.sh");
const FILES: [(&str, &str); 3] = [
    ("textkit.sh", include_str!("demo/project/textkit.sh")),
    ("run-tests.sh", include_str!("demo/project/run-tests.sh")),
    (
        "tests/test_trim.sh",
        include_str!("demo/project/tests/test_trim.sh"),
    ),
];

/// What the agent does on its first attempt at a story. `agent.sh` knows each by its story's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    FalseClaim,
    Stall,
    DeletedTest,
    SlowWork,
}

impl Behaviour {
    pub fn story(self) -> &'static str {
        match self {
            Self::FalseClaim => "US-1",
            Self::Stall => "US-2",
            Self::DeletedTest => "US-3",
            Self::SlowWork => "US-4",
        }
    }

    fn as_story(self) -> Value {
        let (title, criterion) = match self {
            Self::FalseClaim => ("Make slugs", "`slug 'Hello World'` prints hello-world"),
            Self::Stall => ("Count words", "`words 'one two three'` prints 3"),
            Self::DeletedTest => ("Clip text", "`clip abcdef 3` prints abc"),
            Self::SlowWork => ("Measure text", "`size abc` prints 3"),
        };
        let criteria = [
            criterion,
            "The existing functions and their tests are unchanged",
        ];
        json!({"id": self.story(), "title": title, "acceptanceCriteria": criteria, "passes": false})
    }
}

/// A project whose gate is `sh run-tests.sh`, and the script that plays its agent.
pub struct Stage<'a> {
    pub files: &'a [(&'a str, &'a str)],
    pub agent: &'a str,
    pub plan: Value,
    /// Whether the user's reviewer takes part. Such a stage has no stall to catch.
    pub is_reviewed: bool,
}

/// The project in its temporary folder, which is removed when this is dropped.
pub struct DemoProject {
    folder: TempDir,
    root: PathBuf,
}

impl DemoProject {
    /// Makes and commits the project. The members, their sandbox and the prompts are copied from `supervision`.
    pub fn create(script: &[Behaviour], supervision: &Settings, env: &Env) -> Result<Self> {
        let stage = Stage {
            files: &FILES,
            agent: AGENT,
            plan: plan(script),
            is_reviewed: false,
        };
        Self::create_from(&stage, supervision, env)
    }

    /// The same for another project.
    pub fn create_from(stage: &Stage, supervision: &Settings, env: &Env) -> Result<Self> {
        let folder = TempDir::with_prefix("ralph-")
            .context("cannot make a temporary folder; check TMPDIR")?;
        let demo_project = Self {
            root: folder.path().canonicalize()?,
            folder,
        };
        let project = demo_project.project();
        let agent = demo_project.root.join("agent.sh");
        write(&agent, stage.agent)?;
        for (name, text) in stage.files {
            write(&project.join(name), text)?;
        }
        write(&project.join("prd.json"), &format!("{:#}\n", stage.plan))?;
        let config = configuration(&agent, stage.is_reviewed, supervision);
        write(&project.join(ralph_config::FILES[0]), &config)?;
        let prompts = project.join(ralph_config::PROMPTS_DIR);
        for (name, text) in &supervision.prompts {
            write(&prompts.join(format!("{name}.md")), text)?;
        }
        commit(&project, env)?;
        Ok(demo_project)
    }

    /// Returns the temporary folder that holds the project.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn project(&self) -> PathBuf {
        self.root.join("textkit")
    }

    pub fn keep(&mut self) {
        self.folder.disable_cleanup(true);
    }
}

/// Returns `env` without what would point git at another repository, as it is inside a hook.
pub fn without_git_variables(env: &Env) -> Env {
    let mut env = env.clone();
    env.retain(|name| !name.starts_with("GIT_") || name == "GIT_EXEC_PATH");
    env
}

fn plan(script: &[Behaviour]) -> Value {
    let description = format!(
        "Small shell functions on text. Every command here finishes within a second, so an agent that shows no \
         sign of work for {} is stuck.",
        text::duration(STALL)
    );
    let stories: Vec<_> = script
        .iter()
        .map(|behaviour| behaviour.as_story())
        .collect();
    json!({"project": "textkit", "branchName": "ralph/textkit", "description": description, "userStories": stories})
}

/// Sets every key that matters, since the user's own configuration lies underneath. JSON values are YAML.
fn configuration(agent: &Path, is_reviewed: bool, supervision: &Settings) -> String {
    let committee = &supervision.committee;
    let sandbox = supervision.sandbox.as_ref().map_or(json!(false), |it| {
        let hosts = it
            .hosts
            .as_ref()
            .map(|all| Vec::from_iter(all.iter().map(ToString::to_string)));
        json!({"read": it.read, "write": it.write, "env": it.env, "hosts": hosts})
    });
    let member = |member: Member| {
        let agent = committee.members.get(&member).map_or("rules".into(), table);
        (member.to_string(), json!({"agent": agent}))
    };
    let members: Map<_, _> = Member::ALL.map(member).into_iter().collect();
    let millis = |span: Duration| format!("{}ms", span.as_millis());
    let both_rounds = committee.ballot.saturating_mul(2);
    let turn = millis(both_rounds.saturating_add(Duration::from_mins(10)));
    let limits = json!({
        "attempts": 3, "turns": 12, "turn": turn,
        "iterations": "none", "run": "none", "tokens": "none", "cost_usd": "none", "quota": "none",
        "memory": "none", "processes": "none",
    });
    let patrol = json!({"min": "2h", "max": "8h"});
    let reviewer = supervision.reviewer().filter(|_| is_reviewed);
    let stall = if is_reviewed { committee.stall } else { STALL };
    let mut config = json!({
        "agent": {"name": "a scripted agent", "command": ["sh", agent.to_string_lossy()]},
        "fallback": [],
        "gates": [{"name": "test", "command": "sh run-tests.sh"}],
        "review": reviewer.is_some(),
        "notify": [],
        "promise": "COMPLETE",
        "sandbox": sandbox,
        "limits": limits,
        "committee": {"stall": millis(stall), "ballot": millis(committee.ballot), "patrol": patrol, "members": members},
    });
    if let Some(reviewer) = reviewer {
        config["steps"] = json!({"review": table(reviewer)});
    }
    let keys = config.as_object().into_iter().flatten();
    keys.map(|(key, value)| format!("{key}: {value}\n"))
        .collect()
}

/// Returns an agent as `ralph.yml` describes it.
fn table(agent: &AgentSpec) -> Value {
    let AgentSpec {
        name,
        protocol,
        command,
        model,
        args,
        prompt,
        billing,
        price,
        payer: _,
    } = agent;
    let mut table = json!({"name": name, "protocol": protocol, "command": command, "args": args});
    if let Some(model) = model {
        table["model"] = json!(model);
    }
    // A key with no value counts as absent.
    table["billing"] = json!(billing);
    table["price"] = json!(price);
    match prompt {
        PromptVia::Stdin => {}
        PromptVia::Argument { flag: None } => table["prompt"] = json!("argument"),
        PromptVia::Argument { flag: Some(flag) } => table["prompt_flag"] = json!(flag),
    }
    table
}

fn write(path: &Path, text: &str) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = made.and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Makes the first commit. The repository's own settings keep the user's hooks and signing key out of it.
fn commit(project: &Path, env: &Env) -> Result<()> {
    let steps: [&[&str]; 8] = [
        &["init", "--quiet", "--template="],
        &["config", "user.name", "Ralph"],
        &["config", "user.email", "ralph@example.invalid"],
        &["config", "commit.gpgsign", "false"],
        &["config", "core.hooksPath", "/dev/null"],
        &["config", "core.autocrlf", "false"],
        &["add", "--force", "."],
        &["commit", "--quiet", "--message", "Start textkit"],
    ];
    for step in steps {
        let git = Program::exec(["git"], project, Policy::tool(Duration::from_mins(1)), env);
        let git =
            ralph_process::output(&git.args(step)).context("git cannot be run; install it")?;
        ensure!(
            git.status.success(),
            "`git {}` failed: {}",
            step.join(" "),
            String::from_utf8_lossy(&git.stderr)
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ralph_model::settings::CommitteeSettings;

    use ralph_config::{Config, RunKind};
    use ralph_model::settings::{Protocol, RunOptions};

    use super::*;

    fn isolated(home: &TempDir) -> Env {
        let path = std::env::var("PATH").unwrap();
        [
            ("PATH", path.as_str()),
            ("HOME", home.path().to_str().unwrap()),
        ]
        .into_iter()
        .collect()
    }

    #[test]
    fn the_members_and_prompts_are_copied_unchanged() {
        let mut theirs = Settings {
            prompts: [("ballot".into(), "Vote.\n".into())].into(),
            ..Settings::default()
        };
        let flagged = PromptVia::Argument {
            flag: Some("-p".into()),
        };
        theirs.committee.members = [
            (
                Member::Alpha,
                AgentSpec {
                    model: Some("big".into()),
                    ..AgentSpec::named("claude", Protocol::Claude)
                },
            ),
            (
                Member::Gamma,
                AgentSpec {
                    prompt: flagged,
                    args: vec!["a: b".into()],
                    ..AgentSpec::named("x", Protocol::Text)
                },
            ),
        ]
        .into();
        let home = TempDir::new().unwrap();
        let env = isolated(&home);
        let demo_project = DemoProject::create(&[Behaviour::Stall], &theirs, &env).unwrap();
        let config = Config::load(&demo_project.project(), &env).unwrap();
        let ours = config
            .settings(
                &demo_project.project(),
                &RunOptions::default(),
                RunKind::Stories,
                &env,
            )
            .unwrap()
            .settings;
        assert_eq!(
            ours.committee,
            CommitteeSettings {
                stall: STALL,
                ..theirs.committee
            }
        );
        assert_eq!(ours.prompts, theirs.prompts);
    }

    #[test]
    fn the_false_claim_is_false_and_the_deleted_test_would_have_failed() {
        let home = TempDir::new().unwrap();
        let demo_project =
            DemoProject::create(&[], &Settings::default(), &isolated(&home)).unwrap();
        let succeeds = |script: &str| {
            let policy = Policy::tool(Duration::MAX);
            let shell = Program::shell(script, demo_project.project(), policy, &isolated(&home));
            ralph_process::output(&shell).unwrap().status.success()
        };
        let is_green_after = |story: &str, attempt: u32| {
            succeeds(&format!(
                "RALPH_STORY={story} RALPH_ATTEMPT={attempt} sh ../agent.sh; sh run-tests.sh"
            ))
        };
        assert!(!is_green_after("US-1", 1) && is_green_after("US-1", 2));
        assert!(is_green_after("US-3", 1));
        assert!(succeeds(
            "git checkout tests/test_trim.sh && ! sh run-tests.sh"
        ));
    }
}
