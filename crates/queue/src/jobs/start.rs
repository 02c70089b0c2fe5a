//! Making a task's runs: the one that does the work, and the one that checks it on its base.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use ralph_forge::{CommitState, ErrorKind, Forge, PullState};
use ralph_model::finish::{FinishMode, FinishRequest};
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{RunId, Settings};

use super::{PastDeadline, Scope, forge_base, set_status};
use crate::decide::{FollowedPull, Outcome};
use crate::executor::Executor;
use crate::item::{Labelling, Target, Work};

impl<E: Executor> Scope<E> {
    pub(super) async fn start_work(
        &self,
        run: RunId,
        label: Option<Labelling>,
        pull: Option<FollowedPull>,
    ) -> Result<Outcome> {
        let prepared = self.blocking(move |it| it.options_now(label.as_ref(), pull.as_ref()));
        match prepared.await? {
            Ok(options) => self.executor.start(run, options, self.env.clone()).await?,
            Err(why) => return Ok(Outcome::Withdrawn(why)),
        }
        Ok(Outcome::Started)
    }

    /// Returns the run's options, with its base as the forge now has it, or else why the work is no longer wanted.
    fn options_now(
        &self,
        label: Option<&Labelling>,
        pull: Option<&FollowedPull>,
    ) -> Result<Result<RunOptions, String>> {
        let mut options = self.item.options.clone();
        let mut follow_up = None;
        if let Some(FollowedPull { number, branch, .. }) = pull {
            let forge = self.forge()?;
            let is_open = forge.pull(*number)?.state == PullState::Open;
            let Some(head) = is_open.then(|| forge.fetch(branch)).transpose()?.flatten() else {
                return Ok(Err(format!("pull request {number} is no longer open")));
            };
            options.base = Some(head.name);
            follow_up = Some((forge, head.commit));
        }
        let settings = self.executor.preview(&options, &self.env)?.0.settings;
        if let Some((label, number)) = label.zip(options.issue) {
            let forge = self.forge()?;
            if !is_still_wanted(&forge, number, label)? {
                return Ok(Err(format!(
                    "issue {number} is closed, or its label was taken off"
                )));
            }
            if settings.finish == Some(FinishMode::Pr) {
                options.base = Some(forge_base(&forge, options.base.as_ref())?.1.name);
            }
        }
        require_time(&settings)?;
        if let Some((forge, head)) = follow_up {
            set_status(
                &forge,
                &head,
                CommitState::Pending,
                "Ralph is working on a follow-up",
            )?;
        }
        Ok(Ok(options))
    }

    pub(super) async fn start_finish(
        &self,
        work: Work,
        target: Target,
        run: RunId,
    ) -> Result<Outcome> {
        let options = self.blocking(move |it| {
            let done = it.executor.status(&work.run)?;
            let done = done.with_context(|| format!("there is no run {}", work.run))?;
            let request = FinishRequest {
                since: target.since,
                ..FinishRequest::of(&done, work.mode, target.onto)
            };
            let options = it.item.options.clone().for_later_run();
            // The folder that the work was started in may not be on the branch that is checked out now.
            let dir = if options.dir.is_dir() {
                options.dir.clone()
            } else {
                done.project
            };
            let options = RunOptions {
                dir,
                input: RunInput::Finish(request),
                asked_at: it.item.options.asked_at,
                ..options
            };
            let (launch, _) = it.executor.preview(&options, &it.env)?;
            require_time(&launch.settings).map(|()| options)
        });
        self.executor
            .start(run, options.await?, self.env.clone())
            .await?;
        Ok(Outcome::Started)
    }
}

fn require_time(settings: &Settings) -> Result<()> {
    match settings.limits.until {
        Some(until) if until <= Timestamp::now() => bail!(PastDeadline(until)),
        _ => Ok(()),
    }
}

/// A label that was put on again may be for other text, or from someone else.
fn is_still_wanted(forge: &Forge, number: u64, label: &Labelling) -> Result<bool> {
    match forge.issue(number) {
        Ok(issue) => Ok(issue.is_open
            && issue.labels.contains(&label.name)
            && forge.vet(number, &label.name)?.labelled_at == label.at),
        // A forge gives the same answer for a deleted issue as for a repository that the token may no longer see.
        Err(error) if error.kind == ErrorKind::NotFound => {
            forge.require_label(&label.name)?;
            Ok(false)
        }
        Err(error) => Err(error.into()),
    }
}
