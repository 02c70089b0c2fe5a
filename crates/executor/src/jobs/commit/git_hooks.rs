//! Runs `git commit` with the project's hooks, and finds out what a refusal is about.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result};
use ralph_git::{CommitCommand, CommitMode};
use ralph_model::policy::Policy;
use ralph_model::sandbox::Mount;
use ralph_model::step::{CommandSpec, Invocation};
use ralph_model::tree::{Blob, FileChange};
use ralph_model::turn::Step;
use ralph_model::verify::CommandFailure;
use serde::Deserialize;

use super::stage::Staged;
use crate::blocking;
use crate::decide::{Assignment, CommitContext};
use crate::failure::Cancelled;
use crate::jobs::command::{self, CommandEnd};
use crate::jobs::context::{LaneHandle, Runner, Workdir};
use crate::jobs::ignore_missing;

const NAME: &str = "git commit";
const HINT: &str = "Ralph commits for you; the project's git hooks have to pass when it does.";

pub enum Outcome {
    Committed,
    Cancelled,
    /// `pre-commit` refused the files.
    FilesRefused(CommandFailure),
    /// The hook of this name refused the message.
    MessageRefused(String, CommandFailure),
    /// Git failed although no hook refused, as when it cannot sign.
    GitFailed,
    /// Git timed out, and not in a hook that can refuse.
    GitHung(String),
}

/// Runs `git commit` for the `work` in one lane.
pub struct GitCommit<'a> {
    pub lane: &'a LaneHandle,
    pub runner: &'a Runner,
    pub work: &'a Assignment,
    pub context: &'a CommitContext,
}

impl GitCommit<'_> {
    /// Commits the staged `tree`. Hooks run confined, where there is no key, so the commit is then made again outside.
    pub async fn commit(&self, staged: &Staged) -> Result<Outcome> {
        let (mut tree, mut message) = (staged.tree.clone(), staged.message.clone());
        if staged.has_hooks {
            let outcome = self
                .run(&message, CommitMode::WithHooks, self.runner.log())
                .await?;
            if !matches!(outcome, Outcome::Committed) || self.lane.run.settings.sandbox.is_none() {
                return Ok(outcome);
            }
            let made = self
                .lane
                .with_workdir(|_, it| Ok(it.checkout.stage_confined_commit()?));
            (tree, message) = made.await?;
        }
        if staged.is_signed {
            return self
                .run(&message, CommitMode::SignOnly, self.runner.log())
                .await;
        }
        let made = self
            .lane
            .with_workdir(move |_, it| Ok(it.checkout.commit_staged(&tree, &message)?));
        made.await.map(|()| Outcome::Committed)
    }

    /// Finds out what the hooks say to a commit of only the guarded files, with the work out of the tree. No commit
    /// is made, so if the hooks all pass, that is [`Outcome::GitFailed`].
    pub async fn try_without_work(&self, staged: &Staged) -> Result<Outcome> {
        let guarded = staged.guarded.clone();
        let log = self.lane.state_dir().join("hook-without-work.log");
        let stale = log.clone();
        let prepared = self.lane.with_workdir(move |lane, workdir| {
            ignore_missing(fs::remove_file, &stale)?;
            let base = lane.base()?;
            let tree = workdir.checkout.snapshot()?;
            let repo = workdir.checkout.repo();
            let mut earlier = Vec::new();
            for FileChange { path, .. } in repo.changes(base, &tree)? {
                match repo.read_blob(base, &path, Blob::LARGEST)? {
                    Blob::TooLarge => {}
                    blob => earlier.push((path, blob.content())),
                }
            }
            workdir.checkout.swap(&tree, &earlier)?;
            guarded.write()?;
            workdir.checkout.snapshot()?;
            Ok(workdir.checkout.stage(&guarded.committed_paths())?)
        });
        let outcome = match prepared.await {
            Ok(_) => self.run(&staged.message, CommitMode::DryRun, log).await,
            Err(error) => Err(error),
        };
        let restored = self.lane.with_workdir(|lane, workdir| {
            workdir.checkout.uncommit(lane.base()?)?;
            workdir.checkout.unswap()?;
            workdir.guarded.write()
        });
        restored.await?;
        outcome
    }

    async fn run(&self, message: &str, mode: CommitMode, log: PathBuf) -> Result<Outcome> {
        let message = message.to_owned();
        let prepared = self.lane.with_workdir(move |_, Workdir { checkout, .. }| {
            let command = checkout.commit_command(&message, mode)?;
            Ok((command, checkout.repo().commit_hook_needs()?))
        });
        let (
            CommitCommand {
                argv,
                variables,
                folder,
            },
            needs,
        ) = prepared.await?;
        let trace = folder.join("trace");
        let argv = argv.iter().map(|word| word.display().to_string());
        let mut commit = CommandSpec::new(NAME.to_owned(), Invocation::Exec(argv.collect()));
        let tracing = ("GIT_TRACE2_EVENT".to_owned(), trace.display().to_string());
        commit.variables = variables.into_iter().chain([tracing]).collect();
        let policy = Policy::commit(&self.runner.scope(Step::Commit, Some(self.work)), &needs);
        let runner = match mode {
            CommitMode::SignOnly => self.runner.trusted(),
            CommitMode::WithHooks | CommitMode::DryRun => {
                self.runner.showing([Mount::write(folder)])
            }
        };

        let ran = command::run(&runner, commit, policy, log).await;
        let mut failed = match ran {
            Ok(None) => return Ok(Outcome::Committed),
            Ok(Some(failed)) => failed,
            Err(error) if error.is::<Cancelled>() => return Ok(Outcome::Cancelled),
            Err(error) => return Err(error),
        };
        if mode == CommitMode::WithHooks {
            failed
                .require_not_refused(self.runner, "`git commit`")
                .await?;
        }
        let refusal = blocking(move || {
            let file = File::open(&trace)
                .with_context(|| format!("git left no trace in {}", trace.display()))?;
            Ok(refusal_in(BufReader::new(file)))
        });
        let HookFailure { hook, code } = match (refusal.await?, failed.end) {
            (Some(refusal), _) => refusal,
            (None, CommandEnd::Exited(_)) => return Ok(Outcome::GitFailed),
            (None, CommandEnd::TimedOut) => return Ok(Outcome::GitHung(failed.how)),
        };
        // Git exits with 1, whatever the hook did.
        if code.is_some() {
            failed.end = CommandEnd::Exited(code);
        }
        let failure = CommandFailure {
            hint: Some(HINT.to_owned()),
            symptom: Some(failed.symptom(|_| true)),
            ..CommandFailure::new(NAME, NAME, failed.how, self.runner.step.id)
        };
        Ok(if hook.ends_with("commit-msg") {
            Outcome::MessageRefused(hook, failure)
        } else {
            Outcome::FilesRefused(failure)
        })
    }
}

#[derive(Debug, PartialEq)]
struct HookFailure {
    hook: String,
    /// The exit code, unless the hook never ended.
    code: Option<i32>,
}

/// One line of git's Trace2 event format.
#[derive(Deserialize)]
struct TraceEvent {
    event: String,
    /// The git process that wrote the line. Hooks run git too.
    sid: String,
    child_id: Option<u32>,
    hook_name: Option<String>,
    code: Option<i32>,
}

/// Returns the hook that kept the first git in `trace` from committing.
fn refusal_in(trace: impl io::BufRead) -> Option<HookFailure> {
    // A git that is killed may leave half a line.
    let lines = trace.split(b'\n').map_while(Result::ok);
    let mut events = lines.filter_map(|line| serde_json::from_slice::<TraceEvent>(&line).ok());
    let sid = events.next()?.sid;
    let mut running = None;
    for event in events.filter(|event| event.sid == sid) {
        let can_refuse = |hook: &String| hook == "pre-commit" || hook.ends_with("commit-msg");
        if let Some(hook) = event.hook_name.filter(can_refuse) {
            running = Some((event.child_id, hook));
        } else if let Some((_, hook)) =
            running.take_if(|(id, _)| event.event == "child_exit" && *id == event.child_id)
            && event.code != Some(0)
        {
            return Some(HookFailure {
                hook,
                code: event.code,
            });
        }
    }
    running.map(|(_, hook)| HookFailure { hook, code: None })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Returns the refusal in a trace of hooks that the git `sid` ran, each with its exit code.
    fn refusal(hooks: &[(&str, &str, Option<i32>)]) -> Option<HookFailure> {
        let mut trace = format!("{}\n", json!({"event": "version", "sid": "a"}));
        for (id, (sid, hook, code)) in hooks.iter().enumerate() {
            trace += &format!(
                "{}\n",
                json!({"event": "child_start", "sid": sid, "child_id": id, "hook_name": hook})
            );
            if let Some(code) = code {
                trace += &format!(
                    "{}\n",
                    json!({"event": "child_exit", "sid": sid, "child_id": id, "code": code})
                );
            }
        }
        refusal_in(trace.as_bytes())
    }

    #[test]
    fn the_hook_that_refused_is_one_that_the_commit_itself_ran() {
        let by = |hook: &str, code| {
            Some(HookFailure {
                hook: hook.to_owned(),
                code,
            })
        };
        let passed = ("a", "pre-commit", Some(0));
        assert_eq!(
            refusal(&[passed, ("a", "commit-msg", Some(1))]),
            by("commit-msg", Some(1))
        );
        assert_eq!(
            refusal(&[
                ("a/b", "commit-msg", Some(1)),
                ("a", "pre-commit", Some(127))
            ]),
            by("pre-commit", Some(127))
        );
        assert_eq!(
            refusal(&[("a", "pre-commit", None)]),
            by("pre-commit", None)
        );
        assert_eq!(
            refusal(&[("a", "post-index-change", Some(1)), passed]),
            None
        );
    }
}
