//! Running the lifecycle hooks of one moment.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use ralph_model::Event;
use ralph_model::hooks::Hook;
use ralph_model::policy::Policy;
use ralph_model::turn::Step;
use ralph_model::verify::CommandFailure;
use ralph_process::Program;
use serde_json::{Value, json};

use super::command::{self, Ran};
use super::{Context, notices};
use crate::blocking;
use crate::decide::Occasion;

/// Runs a command in the folder `$1`, with the file `$0` as its input. Its words are passed on as they are,
/// and a missing folder is a failure of the hook like any other.
const WRAPPER: [&str; 3] = ["/bin/sh", "-c", r#"cd "$1" && shift && exec "$@" < "$0""#];

/// In order, up to the first failure that blocks.
pub async fn run(cx: &Arc<Context>, occasion: Occasion) -> Result<Vec<Event>> {
    let mut warnings = Vec::new();
    let mut blocker = None;
    for hook in cx
        .settings
        .hooks
        .iter()
        .filter(|hook| hook.moment == occasion.moment)
    {
        let how = match run_one(cx, hook, &occasion).await? {
            Ran::Passed => continue,
            Ran::Cancelled => return Ok(Vec::new()),
            Ran::Failed(how) => {
                format!(
                    "{how} at {}; `ralph logs --step {}` has its output",
                    hook.event, cx.step
                )
            }
        };
        let name = hook.name.clone();
        let command = hook.command.join(" ");
        let failure = CommandFailure {
            name,
            command,
            how: how.to_string(),
            hint: None,
            log: cx.step,
            symptom: None,
        };
        if hook.blocks && occasion.moment.can_block() {
            blocker = Some(failure);
            break;
        }
        warnings.push(format!("the hook {failure}"));
    }
    let ran = Event::HooksRan {
        lane: cx.lane,
        moment: occasion.moment,
        blocker,
    };
    Ok(notices(warnings).into_iter().chain([ran]).collect())
}

async fn run_one(cx: &Context, hook: &Hook, occasion: &Occasion) -> Result<Ran> {
    let file = cx.state_dir().join("hook.json");
    let text = format!("{}\n", input(cx, hook, occasion));
    let dir = hook
        .cwd
        .as_ref()
        .map_or_else(|| cx.dir.clone(), |cwd| cx.dir.join(cwd));
    let argv = WRAPPER
        .map(Into::into)
        .into_iter()
        .chain([file.clone(), dir].map(PathBuf::into_os_string));
    let argv: Vec<_> = argv.chain(hook.command.iter().map(Into::into)).collect();
    blocking(move || {
        fs::write(&file, text).with_context(|| format!("cannot write {}", file.display()))
    })
    .await?;

    let mut env = cx.operator_env.clone();
    hook.env
        .iter()
        .for_each(|(name, value)| env.set(name, value));
    let policy = Policy::hook(&cx.scope(Step::Hook, None), hook, occasion.hat.as_deref());
    let program = Program::exec(argv, &cx.dir, policy, &env);
    command::run_one(cx, &program, &format!("{}: {}", hook.event, hook.name)).await
}

/// In the shape that hooks written for ralph-orchestrator read.
fn input(cx: &Context, hook: &Hook, occasion: &Occasion) -> Value {
    let (phase, event) = hook.event.split_once('.').unwrap_or_default();
    json!({
        "schema_version": 1,
        "phase": phase,
        "event": event,
        "phase_event": hook.event,
        "timestamp": jiff::Timestamp::now(),
        "loop": {
            "id": cx.run,
            "workspace": cx.dir.to_string_lossy(),
            "repo_root": cx.origin.project.to_string_lossy(),
        },
        "iteration": {"current": occasion.iteration, "max": cx.settings.limits.iterations},
        "context": {
            "active_hat": occasion.hat,
            "termination_reason": occasion.ending.as_ref().map(|ending| ending.state),
            "termination_detail": occasion.ending.as_ref().map(|ending| &ending.reason),
        },
    })
}
