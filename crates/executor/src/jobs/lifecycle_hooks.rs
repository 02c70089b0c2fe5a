//! Runs the lifecycle hooks of one moment.

use anyhow::Result;
use ralph_model::Event;
use ralph_model::hooks::Hook;
use ralph_model::policy::Policy;
use ralph_model::sandbox::{Mount, SandboxRefusal};
use ralph_model::step::{CommandSpec, Invocation};
use ralph_model::turn::Step;
use ralph_model::verify::CommandFailure;
use serde_json::{Value, json};

use super::command::{self, FailedCommand};
use super::context::{Runner, notice};
use crate::decide::HookContext;
use crate::{blocking, write_file};

/// Runs a command in the folder `$1`, with the file `$0` as its input. Its words are passed on as they are,
/// and a missing folder is a failure of the hook like any other.
const WRAPPER: [&str; 3] = ["/bin/sh", "-c", r#"cd "$1" && shift && exec "$@" < "$0""#];

/// Runs the hooks in order, up to the first failure that blocks.
pub async fn run(runner: &Runner, hook_context: HookContext) -> Result<Vec<Event>> {
    let step = runner.step.id;
    let hooks = runner.run.settings.hooks.iter();
    let mut events = Vec::new();
    let mut blocker = None;
    for hook in hooks.filter(|hook| hook.moment == hook_context.moment) {
        let Some(FailedCommand { how, refusals, .. }) =
            run_one(runner, hook, &hook_context).await?
        else {
            continue;
        };
        let mut how = format!(
            "{how} at {}; `ralph logs --step {step}` has its output",
            hook.event
        );
        if !refusals.is_empty() {
            how += &format!("; {}", SandboxRefusal::explain(&refusals));
        }
        let failure = CommandFailure::new(&hook.name, &hook.command.join(" "), how, step);
        if hook.blocks && hook_context.moment.can_block() {
            blocker = Some(failure);
            break;
        }
        events.push(notice(&format!("the hook {failure}")));
    }
    events.push(Event::HooksRan {
        lane: runner.lane,
        moment: hook_context.moment,
        blocker,
    });
    Ok(events)
}

async fn run_one(
    runner: &Runner,
    hook: &Hook,
    hook_context: &HookContext,
) -> Result<Option<FailedCommand>> {
    let run = &runner.run;
    let file = run.home.lane_state(&run.id, runner.lane).join("hook.json");
    let text = format!("{}\n", input(runner, hook, hook_context));
    let mut dir = runner.dir.clone();
    dir.extend(&hook.cwd);
    let mut argv = Vec::from(WRAPPER.map(str::to_owned));
    argv.extend([&file, &dir].map(|path| path.display().to_string()));
    argv.extend_from_slice(&hook.command);
    let runner = &runner.showing([Mount::read(&file)]);
    blocking(move || write_file(&file, text)).await?;
    let policy = Policy::hook(
        &runner.scope(Step::Hook, None),
        hook,
        hook_context.hat.as_deref(),
    );
    let heading = format!("{}: {}", hook.event, hook.name);
    let command = CommandSpec {
        variables: hook.env.clone(),
        ..CommandSpec::new(heading, Invocation::Exec(argv))
    };
    command::run(runner, command, policy, runner.log()).await
}

/// Returns a hook's input, in the shape that hooks written for ralph-orchestrator read.
fn input(runner: &Runner, hook: &Hook, hook_context: &HookContext) -> Value {
    let run = &runner.run;
    let (phase, event) = hook.event.split_once('.').unwrap_or_default();
    json!({
        "schema_version": 1,
        "phase": phase,
        "event": event,
        "phase_event": hook.event,
        "timestamp": jiff::Timestamp::now(),
        "loop": {
            "id": run.id,
            "workspace": runner.dir.to_string_lossy(),
            "repo_root": run.origin.project.to_string_lossy(),
        },
        "iteration": {"current": hook_context.iteration, "max": run.settings.limits.iterations},
        "context": {
            "active_hat": hook_context.hat,
            "termination_reason": hook_context.ending.as_ref().map(|ending| ending.state),
            "termination_detail": hook_context.ending.as_ref().map(|ending| &ending.reason),
        },
    })
}
