//! Keeping secrets, private keys, huge files and caches out of checkpoints, and saying so.
//!
//! An agent's files are never altered: a claim that includes such a file is refused. What an agent says
//! has been masked already. What it writes into Ralph's own files is redacted here, as are private keys.

use anyhow::Result;
use ralph_files::state_files::{AGENDA, MEMORIES};
use ralph_git::Checkout;
use ralph_model::verify::CommandFailure;
use ralph_model::{Event, Oid, text};

use super::update_plan::Draft;
use super::workdir::Workdir;
use super::{Context, memory, notices};
use crate::guarded_files::GuardedFiles;

const HINT: &str = "No commit may hold a secret from the environment, a private key, a huge file or a folder of \
                    installed or generated files. Code should read secrets from the environment, and tests should \
                    make their keys and data when they run. For each file named, take the secret out, delete the \
                    file, or, if it is new and no commit needs it, add it to .gitignore. If one has to be \
                    committed, give up and say so: a person can list it under `allow_files` in ralph.yml.";

/// Has `checkout` go by the run's variables and settings as they are now.
pub fn configure(cx: &Context, checkout: &mut Checkout) -> Result<()> {
    Ok(checkout.screen_with(&cx.operator_env, &cx.settings.allow_files)?)
}

/// Tells the operator what was kept out, whichever job came across it.
pub fn report(cx: &Context, checkout: &mut Checkout) {
    for notice in notices(checkout.take_notes()) {
        cx.noted.send(notice).ok();
    }
}

/// The last snapshot of a worktree's work. What that cannot hold is saved elsewhere.
pub fn last_snapshot(cx: &Context, checkout: &mut Checkout) -> Result<Oid> {
    configure(cx, checkout)?;
    let tree = checkout.snapshot()?;
    checkout.quarantine()?;
    report(cx, checkout);
    Ok(tree)
}

/// Refuses a claim whose last snapshot has left out some of the work.
pub fn refusal(cx: &Context, checkout: &Checkout) -> Option<CommandFailure> {
    let withheld = checkout.withheld();
    (!withheld.is_empty()).then(|| CommandFailure {
        name: "checkpoint".to_owned(),
        command: "git commit".to_owned(),
        how: format!("would include {}", text::some_of(&withheld)),
        hint: Some(HINT.to_owned()),
        log: cx.step,
        symptom: None,
    })
}

/// Redacts the task file, the notes and a plan's documents.
pub fn redact_guarded(checkout: &mut Checkout, guarded: &mut GuardedFiles) -> Result<()> {
    for path in guarded.committed_paths() {
        if let Some(redacted) =
            checkout.redact_file(&path, guarded.file(&path).unwrap_or_default())?
        {
            guarded.put(&path, Some(redacted))?;
        }
    }
    Ok(())
}

/// Redacts what a turn wrote straight into the memory or the list of tasks. A run goes on if it cannot use those.
pub fn redact_memory(cx: &Context, checkout: &mut Checkout) -> Vec<Event> {
    let root = &cx.origin.project;
    let files = [MEMORIES, AGENDA]
        .into_iter()
        .filter(|file| root.join(file).is_file());
    let failures: Vec<_> = files
        .filter_map(|file| checkout.redact_shared(root, file.as_ref()).err())
        .collect();
    notices(
        failures
            .iter()
            .map(|error| format!("cannot check the memory for secrets: {error}")),
    )
}

/// Redacts all that a checkpoint holds beside the work, and returns the agent's `summary` redacted.
pub fn redact_checkpoint(
    cx: &Context,
    workdir: &mut Workdir,
    guarded: &mut GuardedFiles,
    summary: &str,
) -> Result<String> {
    redact_guarded(&mut workdir.checkout, guarded)?;
    for file in memory::for_checkpoint(cx) {
        workdir.checkout.redact_shared(&cx.origin.project, &file)?;
    }
    // A commit's message loses its escape sequences, which could join the halves of a secret.
    let mut summary = text::printable(summary);
    workdir
        .checkout
        .redact_text("the agent's summary", &mut summary)?;
    Ok(summary)
}

/// Redacts a commit of Ralph's own, whose documents agents have written.
pub fn redact_draft(workdir: &mut Workdir, mut draft: Draft) -> Result<Draft> {
    redact_guarded(&mut workdir.checkout, &mut draft.guarded)?;
    for (path, bytes) in &mut draft.documents {
        if let Some(redacted) = workdir.checkout.redact_file(path, bytes)? {
            *bytes = redacted;
        }
    }
    workdir
        .checkout
        .redact_text("a commit's message", &mut draft.summary)?;
    Ok(draft)
}
