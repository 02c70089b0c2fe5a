//! What a worker makes of a step's result. It is pure.

use ralph_fleet::messages::{RemoteResult, RemoteStep};
use ralph_fleet::{Contents, Files};
use ralph_model::step::{StepEnding, StepResult};
use ralph_model::turn::OutageKind;
use ralph_model::{Env, Oid, text};

use crate::workspace::{Changes, SAVED};

/// What a shell exits with if it does not find a program.
const NOT_FOUND: i32 = 127;

/// Says why `result` may be this machine's fault, so that another should try. `is_unchanged` says that the step has
/// changed no file.
pub fn why_unfit(step: &RemoteStep, result: &StepResult, is_unchanged: bool) -> Option<String> {
    match &result.ending {
        StepEnding::Out(outage) if outage.kind == OutageKind::NeedsPerson && is_unchanged => {
            Some(format!("cannot run the agent: {}", outage.message))
        }
        // With files that are known to pass, those tell. Work may well have removed a program.
        StepEnding::Failed {
            exit_code: Some(NOT_FOUND),
            ..
        } if step.passes_on.is_none() => Some(format!("lacks a program: {}", last_line(result))),
        _ => None,
    }
}

pub fn last_line(result: &StepResult) -> String {
    let last = result.last_output.trim_end().lines().last();
    text::line(last.unwrap_or("no output"), 300)
}

/// Puts together what goes back, with none of the secrets of `env`. It has no log yet.
pub fn returned(
    sent: &Contents<RemoteStep>,
    parcel: &Oid,
    mut result: StepResult,
    changes: Changes,
    env: &Env,
) -> Contents<RemoteResult> {
    let (mut tree, mut files, mut removed_side_files) =
        (sent.tree.clone(), Files::new(), Vec::new());
    let mut saved = Vec::new();
    if sent.message.returns_changes {
        saved = changes.saved;
        tree = changes.tree;
        let side_paths = sent.files.keys().filter(|path| path.is_relative());
        removed_side_files.extend(
            side_paths
                .filter(|path| !changes.side_files.contains_key(*path))
                .cloned(),
        );
        let mask = env.mask();
        for (path, content) in changes.side_files {
            if sent.files.get(&path) != Some(&content) {
                let mut masked = mask.stream();
                files.insert(
                    path,
                    [masked.push(&content).into_owned(), masked.flush()].concat(),
                );
            }
        }
        result.notices.extend(
            changes
                .notes
                .iter()
                .map(|note| format!("On a worker: {note}")),
        );
        if !changes.withheld.is_empty() && matches!(result.ending, StepEnding::Finished { .. }) {
            result.ending = StepEnding::failed(format!(
                "left {}, which no commit may hold, so that stayed on its worker. Code should read secrets from the \
                 environment, and what is generated belongs in .gitignore",
                text::first_few(&changes.withheld)
            ));
        }
    } else {
        // As in a throwaway clone, nothing that the step has left is kept.
        result.notices.retain(|notice| !notice.contains(SAVED));
    }
    let message = RemoteResult {
        result,
        sent: parcel.clone(),
        sent_tree: sent.tree.clone(),
        removed_side_files,
        saved,
    };
    Contents {
        message,
        tree,
        files,
        log: Vec::new(),
    }
}
