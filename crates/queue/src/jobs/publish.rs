//! Pushing checked work, and presenting it in a pull request.

use anyhow::{Context, Result, bail};
use ralph_forge::{CommitState, Forge, NewPull, PullState};
use ralph_model::{Oid, RunId};

use super::{Scope, Taken, set_status};
use crate::decide::Outcome;
use crate::executor::Executor;
use crate::item::{Destination, Target, Work};
use crate::texts;

impl<E: Executor> Scope<E> {
    pub(super) async fn publish(
        &self,
        work: Work,
        target: Target,
        check: RunId,
        commit: Option<Oid>,
    ) -> Result<Outcome> {
        let status = self.blocking(move |it| it.executor.status(&check)).await?;
        let check = status.context("the run that has checked the work is missing")?;
        let mut report = texts::replayed(commit.as_ref(), check.verified);
        // An agent that has resolved conflicts or fixed the result has a report of its own.
        for run in [&work.run]
            .into_iter()
            .chain((check.turns > 0).then_some(&check.id))
        {
            report += &self.executor.report(run.clone(), self.env.clone()).await?;
            report += "\n";
        }
        self.blocking(move |it| {
            let forge = it.forge()?;
            let report = it.public(&report);
            let run = &work.run;
            let passed = match check.verified {
                true => format!("The gates have passed (run {run})"),
                false => format!("Done, but no gate has checked it (run {run})"),
            };
            match (target.destination, commit) {
                (Destination::NewPull { branch, base }, Some(commit)) => {
                    let new = NewPull {
                        branch,
                        base,
                        title: it.item.title.clone(),
                        body: report,
                        closes: it.item.options.issue,
                    };
                    open(&forge, &new, run, &commit, &passed)
                }
                (Destination::OpenPull { number, branch, .. }, commit) => {
                    let pull = forge.pull(number)?;
                    // An earlier try may have pushed, and the pull request been merged since.
                    if pull.state != PullState::Open
                        && commit.as_ref().is_some_and(|it| *it != pull.head)
                    {
                        bail!(Taken(pull.url));
                    }
                    let Some(commit) = commit else {
                        return it.report_no_change(
                            &forge,
                            run,
                            Some((number, &pull.head)),
                            &passed,
                        );
                    };
                    if commit != pull.head {
                        forge.push(&commit, &branch)?;
                    }
                    set_status(&forge, &commit, CommitState::Success, &passed)?;
                    forge.comment_once(
                        number,
                        commit.as_str(),
                        &texts::follow_up_pushed(&report),
                    )?;
                    Ok(Outcome::Published)
                }
                _ => it.report_no_change(&forge, run, None, &passed),
            }
        })
        .await
    }

    /// Tells whoever has asked for the work on the forge, if anyone has.
    fn report_no_change(
        &self,
        forge: &Forge,
        run: &RunId,
        pull: Option<(u64, &Oid)>,
        passed: &str,
    ) -> Result<Outcome> {
        let is_follow_up = self
            .item
            .task()
            .is_some_and(|task| task.origin.parent().is_some());
        let number = match pull {
            Some((number, head)) if is_follow_up => {
                set_status(forge, head, CommitState::Success, passed)?;
                Some(number)
            }
            Some(_) => None,
            None => self.item.options.issue,
        };
        if let Some(number) = number {
            forge.comment_once(number, run.as_str(), &texts::nothing_changed(run))?;
        }
        Ok(Outcome::Published)
    }
}

/// An earlier try may have opened it, and a person may have pushed to it or closed it since.
fn open(forge: &Forge, new: &NewPull, run: &RunId, commit: &Oid, passed: &str) -> Result<Outcome> {
    let pull = match forge.find_pull(&new.branch, &new.base)? {
        Some(pull) if pull.head == *commit || pull.description.contains(run.as_str()) => pull,
        Some(pull) => bail!(Taken(pull.url)),
        None => {
            forge.push(commit, &new.branch)?;
            set_status(forge, commit, CommitState::Success, passed)?;
            forge.open_pull(new)?
        }
    };
    Ok(Outcome::Opened {
        number: pull.number,
        url: pull.url,
    })
}
