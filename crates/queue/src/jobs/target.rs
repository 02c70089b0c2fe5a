//! Looking up where done work goes. Every call blocks.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use ralph_forge::{Forge, PullState};
use ralph_git::Repo;
use ralph_model::Oid;
use ralph_model::finish::FinishMode;
use ralph_model::status::RunState;
use ralph_model::trailers::RUN_TRAILER;

use super::{Scope, forge_base};
use crate::decide::{FollowedPull, Outcome};
use crate::executor::Executor;
use crate::item::{Destination, Source, Target, Work};

/// How many numbers are tried after the name of a branch that the forge has had already.
const MAX_NAMES: u32 = 100;

impl<E: Executor> Scope<E> {
    pub(super) fn find_target(
        &self,
        work: &Work,
        pulls: &[FollowedPull],
        is_follow_up: bool,
    ) -> Result<Outcome> {
        let run = self.executor.status(&work.run)?;
        let run = run.with_context(|| format!("there is no run {}", work.run))?;
        ensure!(
            run.state == RunState::Done,
            "run {} is {} again, and is finished once it is done",
            run.id,
            run.state
        );
        let repo = Repo::open(&run.project, &self.env)?;
        let Some(tip) = repo.resolve(&format!("refs/heads/{}", run.branch))? else {
            return Ok(Outcome::Withdrawn(format!(
                "there is no branch {} to finish",
                run.branch
            )));
        };
        let source = Source {
            branch: run.branch,
            tip,
        };
        let base = work.base.as_ref().or(run.base.as_ref());
        if work.mode == FinishMode::Merge {
            let onto = base.context(
                "the run began on no branch; name one with `ralph finish --merge --base`",
            )?;
            return Ok(Outcome::Found(Target {
                source,
                since: run.start,
                onto: onto.clone(),
                destination: Destination::LocalBase,
            }));
        }

        let forge = self.forge()?;
        for pull in pulls {
            let is_for_this_work = is_follow_up
                || pull.source.branch == source.branch
                    && repo.resolve(pull.source.tip.as_str())?.is_some()
                    && repo.is_ancestor(&pull.source.tip, &source.tip)?;
            if is_for_this_work
                && forge.pull(pull.number)?.state == PullState::Open
                && let Some(head) = forge.fetch(&pull.branch)?
            {
                return Ok(Outcome::Found(Target {
                    source,
                    since: if is_follow_up {
                        run.start
                    } else {
                        Some(pull.source.tip.clone())
                    },
                    onto: head.commit.to_string(),
                    destination: Destination::OpenPull {
                        item: pull.item.clone(),
                        number: pull.number,
                        branch: pull.branch.clone(),
                    },
                }));
            }
        }
        ensure!(
            !is_follow_up,
            "the follow-up is done on {}, but its pull request is no longer open; open that again, or bring the work \
             over by hand and take this out of the queue",
            source.branch
        );
        let (base, fetched) = forge_base(&forge, base)?;
        let branch = unused_name(&forge, &repo, &source, &base, &fetched.commit)?;
        Ok(Outcome::Found(Target {
            source,
            since: run.start,
            onto: fetched.name,
            destination: Destination::NewPull { branch, base },
        }))
    }
}

/// Returns the name of the run's branch, with a number if the forge has had a branch of that name for other work.
fn unused_name(
    forge: &Forge,
    repo: &Repo,
    source: &Source,
    base: &str,
    base_tip: &Oid,
) -> Result<String> {
    let runs_in = |tip: &Oid| {
        let trailers = repo.trailers(&format!("{base_tip}..{tip}"), RUN_TRAILER)?;
        anyhow::Ok(BTreeSet::from_iter(
            trailers.into_iter().map(|(_, run)| run),
        ))
    };
    let has_this_work =
        |head: &Oid| anyhow::Ok(!runs_in(head)?.is_disjoint(&runs_in(&source.tip)?));
    let name = &source.branch;
    let numbered = (2..=MAX_NAMES).map(|number| format!("{name}-{number}"));
    for branch in [name.clone()].into_iter().chain(numbered) {
        match (forge.find_pull(&branch, base)?, forge.fetch(&branch)?) {
            (None, None) => return Ok(branch),
            (Some(pull), Some(head))
                if pull.state == PullState::Open && has_this_work(&head.commit)? =>
            {
                bail!(
                    "{} is open for this work, and Ralph no longer follows it; push to it yourself, or close it",
                    pull.url
                )
            }
            _ => {}
        }
    }
    bail!(
        "the forge has had {name} and {MAX_NAMES} more branches of that name; give the work another --branch"
    )
}
