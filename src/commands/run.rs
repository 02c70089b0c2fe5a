//! `ralph run`

mod dry_run;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ralph_model::power::Power;
use ralph_model::settings::{RunInput, RunOptions};

use super::shared_args::non_blank;
use super::{command_line, follow};
use crate::client::Client;
use crate::exit::{CtrlC, Exit, UsageError};
use crate::{output, render};

/// Start a run and follow it (the default command)
///
/// Exits with the run's code: 0 done, 1 error, 3 blocked work, 4 a limit, 5 stopped. Ctrl-C stops the run
/// (130); closing the terminal does not.
#[derive(clap::Args)]
pub struct RunCommand {
    /// A task in quotes, or a file that holds a task or a plan [default: prd.json, TASK.md, PROMPT.md, another
    /// tool's plan or the like]
    #[arg(value_name = "TEXT|FILE")]
    task: Option<OsString>,
    /// Take a Markdown file for a plan, whatever it looks like
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    checklist: Option<PathBuf>,
    /// The task, whatever it looks like
    #[arg(short, long, value_name = "TEXT", conflicts_with_all = ["task", "checklist"], value_parser = non_blank)]
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Take a file for one task, whatever it looks like, unless it is .json
    #[arg(short = 'P', long, value_name = "FILE", conflicts_with_all = ["task", "checklist", "prompt"])]
    prompt_file: Option<PathBuf>,
    /// Work on this issue of the project's forge, always confined
    #[arg(long, value_name = "N", value_parser = issue_number)]
    #[arg(conflicts_with_all = ["task", "checklist", "prompt", "prompt_file", "resume", "no_sandbox"])]
    issue: Option<u64>,
    /// Read this file in place of ralph.yml [default: $RALPH_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Resume this project's newest run, and follow it
    #[arg(long = "continue", conflicts_with = "dry_run")]
    resume: bool,
    /// ralph-orchestrator's. Ralph always works this way
    #[arg(
        long,
        short = 'a',
        alias = "autonomous",
        hide = true,
        overrides_with = "no_tui"
    )]
    no_tui: bool,
    /// Return once the run has started
    #[arg(long)]
    detach: bool,
    /// Say what would be done; run and change nothing
    #[arg(long, conflicts_with = "detach")]
    dry_run: bool,
    /// Print the dry run as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    /// The agent to use, such as claude, codex, gemini or opencode
    #[arg(long, alias = "backend", short_alias = 'b', value_name = "NAME", value_parser = non_blank)]
    agent: Option<String>,
    /// End the run after this many working turns
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: Option<u32>,
    /// End the run after this much work: seconds, or a duration such as 2h
    #[arg(short, long, value_name = "TIME", value_parser = seconds_or_duration)]
    timeout: Option<Duration>,
    /// The phrase with which the agent claims to be done
    #[arg(long, visible_alias = "completion-promise", value_name = "PHRASE", value_parser = non_blank)]
    promise: Option<String>,
    /// Commit uncommitted changes first, instead of refusing to start
    #[arg(long)]
    allow_dirty: bool,
    /// Work in a worktree of the run's own, and leave this checkout alone
    #[arg(long)]
    worktree: bool,
    /// Start from this branch, tag or commit, in place of what is checked out
    #[arg(long, value_name = "REF", value_parser = non_blank, conflicts_with = "allow_dirty")]
    base: Option<String>,
    /// Work on this branch [default: the plan's, or one that is named after the task]
    #[arg(long, value_name = "NAME", value_parser = non_blank)]
    branch: Option<String>,
    /// Run agents, gates and hooks unconfined, with all of your rights
    #[arg(long)]
    no_sandbox: bool,
    /// Use this program as an ACP agent. A .yml file is taken as --config
    #[arg(short, long, value_name = "PROGRAM", value_parser = non_blank)]
    command: Option<String>,
    /// Arguments for that program, split as a shell would
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    command_args: Option<String>,
}

impl RunCommand {
    pub async fn run(mut self, client: &Client) -> Result<Exit> {
        let named = self.config_file()?.map(|file| client.locate(&file));
        let config = named.or(client.options().config);
        let found = |file: &PathBuf| existing(file, &client.dir).unwrap_or_else(|| file.clone());
        let input = match (&self.checklist, &self.prompt_file, &self.task) {
            (Some(file), ..) => RunInput::Checklist(found(file)),
            (_, Some(file), _) => RunInput::Prompt(found(file)),
            (.., Some(task)) if self.is_one_word_task(task, client).await? => {
                RunInput::Text(task.to_string_lossy().into_owned())
            }
            // The base may have a file that the checkout lacks.
            (.., Some(task))
                if self.base.is_some() && task.to_str().is_some_and(looks_like_a_path) =>
            {
                RunInput::File(found(&task.into()))
            }
            (.., Some(task)) => input(task, &client.dir)?,
            (None, None, None) => self
                .prompt
                .take()
                .map_or(RunInput::Discover, RunInput::Text),
        };
        let options = RunOptions {
            dir: client.dir.clone(),
            input,
            config,
            agent: self.agent,
            command: self.command,
            command_args: self.command_args,
            max_iterations: self.max_iterations,
            timeout: self.timeout,
            promise: self.promise,
            allow_dirty: self.allow_dirty,
            worktree: self.worktree,
            no_sandbox: self.no_sandbox,
            base: self.base,
            branch: self.branch,
            ..RunOptions::default()
        };
        let options = match self.issue {
            Some(number) => client.with_issue(options, number).await?,
            None => options,
        };
        if self.dry_run {
            let launch = dry_run::resolve(client, options).await?;
            if self.json {
                output::json(&dry_run::as_json(&launch))?;
            } else {
                dry_run::print(&launch);
            }
            return Ok(Exit::SUCCESS);
        }
        if self.resume {
            return resume(client, &options, self.detach).await;
        }
        follow::start(client, options, self.detach).await
    }

    /// To ralph-any, which has no commands, one word is a task. Anywhere else it is more likely a typo.
    async fn is_one_word_task(&self, task: &OsStr, client: &Client) -> Result<bool> {
        let word = task.to_str().unwrap_or_default();
        if !command_line::is_word(word)
            || command_line::nearest_command(word).is_some()
            || client.locate(word.as_ref()).exists()
        {
            return Ok(false);
        }
        let root = client.project().await?;
        let by_file = client
            .blocking(move |client| Ok(client.config(&root).is_ok_and(|it| it.is_ralph_any())));
        Ok(self.command.is_some() || by_file.await?)
    }

    /// `-c` is the agent's command to ralph-any's users, and the configuration to ralph-orchestrator's.
    fn config_file(&mut self) -> Result<Option<PathBuf>> {
        let is_yaml = |word: &mut String| {
            let path = Path::new(word);
            let is_one_word = !word.contains(' ') || path.is_file();
            is_one_word
                && path
                    .extension()
                    .is_some_and(|it| it == "yml" || it == "yaml")
        };
        let short = self.command.take_if(is_yaml).map(PathBuf::from);
        if short.is_some() && self.config.is_some() {
            bail!(UsageError(
                "-c and --config both name a configuration; give one".to_owned()
            ));
        } else if self.command.is_some() && self.agent.is_some() {
            bail!(UsageError(
                "--agent and --command both choose the agent; give one".to_owned()
            ));
        }
        Ok(short.or(self.config.take()))
    }
}

/// `ralph resume` and `ralph watch` in one.
async fn resume(client: &Client, given: &RunOptions, detach: bool) -> Result<Exit> {
    let mut ctrl_c = CtrlC::listen()?;
    let run = client.run_to_control(None).await?;
    if *given != client.options() {
        output::warning(
            "a run goes on with the task and flags that it began with; only its configuration is read again",
        );
    }
    let power = Power::Resume { retry: None };
    let effect = client.order(&run, power, None, String::new()).await?;
    output::say(render::prose(&effect.done));
    if detach {
        Ok(Exit::SUCCESS)
    } else {
        follow::follow(client, run.id, run.seq, &mut ctrl_c).await
    }
}

fn issue_number(text: &str) -> Result<u64, &'static str> {
    let number = text.trim().trim_start_matches('#').parse().ok();
    number
        .filter(|number| *number > 0)
        .ok_or("give the issue's number, such as 12")
}

pub fn seconds_or_duration(text: &str) -> Result<Duration, String> {
    match ralph_model::quantity::parse_seconds(text)? {
        Duration::ZERO => Err("it must be more than zero".to_owned()),
        limit => Ok(limit),
    }
}

/// Distinguishes a file from a task, and both from a typo that would otherwise be worked on for hours.
pub fn input(argument: &OsStr, dir: &Path) -> Result<RunInput> {
    if let Some(file) = existing(Path::new(argument), dir) {
        return Ok(RunInput::File(file));
    }
    let text = argument
        .to_str()
        .context("the task is neither a file nor valid UTF-8")?;
    if text.trim().is_empty() {
        bail!(UsageError(
            "the task is empty; give a sentence in quotes or a file, or nothing to use prd.json"
                .to_owned()
        ));
    } else if command_line::is_word(text) {
        bail!(command_line::mistyped(text));
    } else if dir.join(text).is_dir() {
        bail!(
            "{text} is a folder; name a task file in it, or work there with `ralph run -d {text}`"
        );
    } else if looks_like_a_path(text) {
        bail!(
            "there is no file {text} in {}; check the name, or give the task as a sentence",
            dir.display()
        );
    }
    Ok(RunInput::Text(text.to_owned()))
}

/// Returns `file` if it is in `dir`, or else its whole path if it is where the command was typed.
fn existing(file: &Path, dir: &Path) -> Option<PathBuf> {
    let is_file = |path: &Path| path.exists() && !path.is_dir();
    if is_file(&dir.join(file)) {
        Some(file.into())
    } else {
        std::path::absolute(file).ok().filter(|path| is_file(path))
    }
}

fn looks_like_a_path(text: &str) -> bool {
    let extension = Path::new(text).extension().and_then(OsStr::to_str);
    let has_extension =
        extension.is_some_and(|extension| extension.len() <= 8 && command_line::is_word(extension));
    match text.split_once(char::is_whitespace) {
        None => has_extension || text.is_ascii() && text.contains('/'),
        Some((first_word, _)) => has_extension && first_word.contains('/') && !text.contains('\n'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_a_file_a_task_or_a_mistake() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("my plan"), "x").unwrap();
        let read = |argument: &str| input(argument.as_ref(), dir.path());

        assert_eq!(read("my plan").unwrap(), RunInput::File("my plan".into()));
        for task in [
            "Fix the typo in README.md",
            "Add a/b testing",
            "修复测试",
            "src/a.rs panics; fix it",
        ] {
            assert_eq!(read(task).unwrap(), RunInput::Text(task.into()));
        }
        for missing in ["prd.jsno", "plans/next", "./my old plan.md", "計画.md", "."] {
            assert!(!read(missing).unwrap_err().is::<UsageError>(), "{missing}");
        }
        for typo in ["stauts", "", " "] {
            assert!(read(typo).unwrap_err().is::<UsageError>(), "{typo}");
        }
    }

    #[test]
    fn a_timeout_is_seconds_or_a_duration() {
        assert_eq!(
            ["90", "90s"].map(seconds_or_duration),
            [Ok(Duration::from_secs(90)), Ok(Duration::from_secs(90))]
        );
        assert_eq!(
            seconds_or_duration("999999999"),
            Ok(Duration::from_hours(365 * 24))
        );
        assert!(seconds_or_duration("0").is_err() && seconds_or_duration("soon").is_err());
    }
}
