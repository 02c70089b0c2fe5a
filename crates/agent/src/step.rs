//! Running a step on this machine.

use std::io;

use ralph_model::Env;
use ralph_model::step::{StepAction, StepReading, StepResult, StepSpec};
use ralph_process::{JobControl, TreeOwner};
use tokio::sync::watch;

use crate::driver::AgentRunner;
use crate::turn::Turn;
use crate::{ask, command};

/// Runs `spec` until every process that it started has gone.
///
/// `env` is the operator's environment, with the values of the secrets that the spec names. `job_control` cancels or freezes
/// the step, and `readings` follows it.
///
/// An error means that this machine could not start a command or use its log. An agent that cannot be started is out.
pub async fn run_step(
    spec: &StepSpec,
    env: &Env,
    owner: &TreeOwner,
    job_control: &JobControl,
    readings: &watch::Sender<StepReading>,
) -> io::Result<StepResult> {
    match &spec.action {
        StepAction::Command(command) => command::run(spec, command, env, owner, job_control).await,
        StepAction::Turn(turn) => {
            let turn = Turn::new(spec, turn, env);
            let driver = AgentRunner {
                owner,
                job_control,
                readings,
            };
            Ok(match turn.reply {
                Some(form) => ask::ask(&driver, form, turn).await,
                None => driver.run(&turn).await.0,
            })
        }
    }
}
