//! Finds out whether gates that have passed would pass in a fresh clone too, which has none of the [`Leftovers`].

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ralph_git::{Leftovers, Repo};
use ralph_model::settings::Gate;
use ralph_model::verify::CommandFailure;
use ralph_model::{Oid, text};

use super::GateRunner;
use crate::jobs::context::{LaneHandle, notice};

/// What the user can do about leftovers that the gates need.
pub const REMEDY: &str = "commit what the gates need, or, if every checkout has to bring its own, name it under \
                          `copy` in ralph.yml";

/// Begins to watch the leftovers, before `gates` run.
pub async fn watch(lane: &LaneHandle, gates: &[Gate]) -> Result<Leftovers> {
    // No leftover reaches a worker.
    if gates.is_empty() || lane.run.settings.fleet.is_some() {
        return Ok(Leftovers::default());
    }
    lane.with_workdir(|lane, workdir| Ok(workdir.checkout.leftovers(&lane.run.settings.copy)?))
        .await
}

/// Runs `gates`, which have passed, again without the leftovers, if they may have used any. Returns a failure only if
/// the leftovers are shown to make the difference.
pub async fn check(
    lane: &LaneHandle,
    gates: GateRunner<'_>,
    mut leftovers: Leftovers,
) -> Result<Option<CommandFailure>> {
    if leftovers.is_empty() {
        return Ok(None);
    }
    let commands = Vec::from_iter(gates.gates.iter().map(|gate| gate.command.as_str())).join("\n");
    let suspected = lane.with_workdir(move |_, workdir| {
        let suspects = workdir.checkout.suspects(&mut leftovers, &commands)?;
        Ok((Arc::new(leftovers), suspects, workdir.checkout.snapshot()?))
    });
    let (leftovers, suspects, tree) = suspected.await?;
    if suspects.is_empty() {
        return Ok(None);
    }
    let runner = &gates.runner.in_dir(lane.clone_dir());
    let experiment = Experiment {
        lane,
        gates: GateRunner { runner, ..gates },
        leftovers,
        tree,
    };
    let outcome = experiment.conclude(&text::first_few(&suspects)).await;
    lane.with_workdir(|lane, workdir| {
        Ok(workdir.checkout.repo().remove_replica(&lane.clone_dir())?)
    })
    .await?;
    outcome
}

/// Runs of the gates in a copy of the lane, with and without the leftovers.
struct Experiment<'a> {
    lane: &'a LaneHandle,
    gates: GateRunner<'a>,
    leftovers: Arc<Leftovers>,
    tree: Oid,
}

/// Makes the copy: [`Repo::replicate`] without the leftovers, or [`Repo::replicate_with_leftovers`].
type Replicate = fn(&Repo, &Path, &Oid, &Oid, &Leftovers) -> ralph_git::Result<()>;

impl Experiment<'_> {
    async fn conclude(&self, suspects: &str) -> Result<Option<CommandFailure>> {
        if self.run(Repo::replicate).await?.is_none() {
            return Ok(None);
        }
        if let Some(failure) = self.run(Repo::replicate_with_leftovers).await? {
            self.gates.runner.step.events.send([notice(&format!(
                "cannot tell whether the gates need {suspects}, which no checkpoint has: in a copy of the project, \
                 gate {failure} either way"
            ))]);
            return Ok(None);
        }
        // Once more, so that a flaky gate is not taken for proof, and the log ends with the failure.
        let failure = self.run(Repo::replicate).await?;
        Ok(failure.map(|failure| blame(failure, suspects)))
    }

    async fn run(&self, replicate: Replicate) -> Result<Option<CommandFailure>> {
        let leftovers = self.leftovers.clone();
        let tree = self.tree.clone();
        let copied = self.lane.with_workdir(move |lane, workdir| {
            let repo = workdir.checkout.repo();
            Ok(replicate(
                repo,
                &lane.clone_dir(),
                lane.base()?,
                &tree,
                &leftovers,
            )?)
        });
        copied.await?;
        Ok(self.gates.run().await?.failure)
    }
}

fn blame(failure: CommandFailure, suspects: &str) -> CommandFailure {
    let hint = format!(
        "The gate passes in this folder only thanks to something that no commit will hold: a person's untracked file, \
         a file that an ignore rule hides, an empty folder, or an edit that git is told to skip. Make the work do \
         without it: put what it needs in new files of your own that git does not ignore, and a .gitkeep in a folder that has to exist. Do not \
         copy a person's private data. If that cannot be done, give up and say so: a person can {REMEDY}."
    );
    let how = format!(
        "{} in a fresh clone, which lacks the uncommitted {suspects}",
        failure.how
    );
    CommandFailure {
        how,
        hint: Some(hint),
        ..failure
    }
}
