//! Whether gates that have passed would pass in a fresh clone too, which has none of the [`Leftovers`].

use std::sync::Arc;

use anyhow::Result;
use ralph_git::Leftovers;
use ralph_model::turn::Step;
use ralph_model::verify::CommandFailure;
use ralph_model::{Event, Oid, text};

use crate::decide::Assignment;
use crate::jobs::{Context, gates, notices};

/// What a person can do about leftovers that the gates need.
pub const REMEDY: &str = "commit what the gates need, or, if every checkout has to bring its own, name it under \
                          `copy` in ralph.yml";

pub enum Verdict {
    /// The leftovers make no difference that could be measured.
    Holds,
    /// The gates pass with them, and this one fails without.
    Fails(CommandFailure),
    Cancelled,
}

/// Begins to watch the leftovers, before the gates run.
pub async fn watch(cx: &Arc<Context>) -> Result<Leftovers> {
    if cx.settings.gates.is_empty() {
        return Ok(Leftovers::default());
    }
    cx.with_workdir(|cx, workdir| Ok(workdir.checkout.leftovers(&cx.settings.copy)?))
        .await
}

/// After gates that passed: runs them again without the leftovers, if they may have used any.
pub async fn check(
    cx: &Arc<Context>,
    mut leftovers: Leftovers,
    step: Step,
    work: Option<&Assignment>,
) -> Result<Verdict> {
    if leftovers.is_empty() {
        return Ok(Verdict::Holds);
    }
    let suspected = cx.with_workdir(move |cx, workdir| {
        let commands: Vec<_> = cx
            .settings
            .gates
            .iter()
            .map(|gate| gate.command.as_str())
            .collect();
        let suspects = workdir
            .checkout
            .suspects(&mut leftovers, &commands.join("\n"))?;
        Ok((Arc::new(leftovers), suspects, workdir.checkout.snapshot()?))
    });
    let (leftovers, suspects, tree) = suspected.await?;
    if suspects.is_empty() {
        return Ok(Verdict::Holds);
    }
    let verdict = Experiment {
        cx,
        leftovers,
        tree,
        step,
        work,
    }
    .conclude(&text::some_of(&suspects))
    .await;
    cx.with_workdir(|cx, workdir| Ok(workdir.checkout.repo().remove_replica(&cx.clone_dir())?))
        .await?;
    verdict
}

/// For gates that need leftovers before any work: lets them have the files such as `.env`, which nobody should commit.
/// `None` if there are no more of those. Otherwise the baseline is still due, and is measured again.
pub async fn allow_environment_files(cx: &Arc<Context>) -> Result<Option<Vec<Event>>> {
    let files = cx
        .with_workdir(|cx, workdir| {
            Ok(workdir.checkout.note_environment_files(&cx.settings.copy)?)
        })
        .await?;
    Ok((!files.is_empty()).then(|| {
        let files = text::some_of(&files);
        notices([format!(
            "the gates may use the untracked {files}; a fresh clone has to bring its own"
        )])
    }))
}

struct Experiment<'a> {
    cx: &'a Arc<Context>,
    leftovers: Arc<Leftovers>,
    tree: Oid,
    step: Step,
    work: Option<&'a Assignment>,
}

#[derive(Clone, Copy)]
enum Variant {
    Without,
    With,
}

impl Experiment<'_> {
    async fn conclude(&self, suspects: &str) -> Result<Verdict> {
        let first = self.run(Variant::Without).await?;
        if !matches!(first, Verdict::Fails(_)) {
            return Ok(first);
        }
        match self.run(Variant::With).await? {
            Verdict::Holds => {}
            Verdict::Cancelled => return Ok(Verdict::Cancelled),
            Verdict::Fails(failure) => {
                let text = format!(
                    "cannot tell whether the gates need {suspects}, which no checkpoint has: in a copy of the project, \
                     gate {failure} either way"
                );
                notices([text])
                    .into_iter()
                    .for_each(|notice| drop(self.cx.noted.send(notice)));
                return Ok(Verdict::Holds);
            }
        }
        // Once more, so that a flaky gate is not taken for proof, and the log ends with the failure.
        Ok(match self.run(Variant::Without).await? {
            Verdict::Fails(failure) => Verdict::Fails(blame(failure, suspects)),
            other => other,
        })
    }

    async fn run(&self, variant: Variant) -> Result<Verdict> {
        let leftovers = self.leftovers.clone();
        let tree = self.tree.clone();
        let made = self.cx.with_workdir(move |cx, workdir| {
            let repo = workdir.checkout.repo();
            let into = cx.clone_dir();
            Ok(match variant {
                Variant::Without => repo.replicate(&into, cx.base()?, &tree, &leftovers),
                Variant::With => repo.replicate_with(&into, cx.base()?, &tree, &leftovers),
            }?)
        });
        made.await?;
        let in_replica = Context {
            dir: self.cx.clone_dir(),
            ..Context::clone(self.cx)
        };
        let gates = gates::run_all(&in_replica, self.step, self.work).await?;
        Ok(gates.map_or(Verdict::Cancelled, |gates| {
            gates.failure.map_or(Verdict::Holds, Verdict::Fails)
        }))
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
