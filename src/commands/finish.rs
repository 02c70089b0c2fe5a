//! `ralph finish`

use anyhow::{Context, Result, bail, ensure};
use ralph_model::Event;
use ralph_model::finish::{FinishMode, FinishRequest};
use ralph_model::need::NeedKind;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::status::{RunState, RunStatus};
use ralph_model::text;

use super::follow;
use super::follow::finishing::{self, Show};
use super::shared_args::{RunArg, non_blank};
use crate::client::Client;
use crate::exit::{CtrlC, Exit, UsageError};
use crate::output;

/// Bring a done run's work to its base
///
/// Replays the run's commits on the base as it now is, has the agent resolve any conflicts, and runs the gates on the
/// result. Exits with 3, and the base unmoved, if that cannot be made green.
#[derive(clap::Args)]
pub struct FinishCommand {
    /// Move the local base to the checked commit [default: as `finish` in ralph.yml says]
    #[arg(long, conflicts_with = "pr")]
    merge: bool,
    /// Push the checked commit, and open a pull request
    #[arg(long)]
    pr: bool,
    /// The branch that is to get the work [default: the one that the run began on]
    #[arg(long, value_name = "REF", value_parser = non_blank)]
    base: Option<String>,
    /// Return once it has started
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    which: RunArg,
}

impl FinishCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let is_agent = client.blocking(|client| Ok(client.is_contained())).await?;
        ensure!(
            !is_agent,
            "an agent or a gate may not finish a run; that is for a person to do"
        );
        let run = client.run_with_stories(self.which.id()).await?;
        let options = options_like(client, &run).await?;
        let mode = match (self.merge, self.pr) {
            (true, _) => FinishMode::Merge,
            (_, true) => FinishMode::Pr,
            _ => configured_mode(client, &run, &options).await?,
        };
        require_done(&run)?;
        let base = self.base.or(run.base.clone()).with_context(|| {
            format!(
                "Ralph does not know what run {} began on; name its base with --base",
                run.id
            )
        })?;
        warn_of_disputes(&run);
        match mode {
            FinishMode::Merge => {
                let input = RunInput::Finish(FinishRequest::of(&run, mode, base));
                follow::start(client, RunOptions { input, ..options }, self.detach).await
            }
            FinishMode::Pr => {
                client.open_pull(&run.id, base).await?;
                if self.detach {
                    output::say(
                        "It goes on in the background. `ralph queue` shows how it stands, and then its pull request.",
                    );
                    return Ok(Exit::SUCCESS);
                }
                finishing::unless_ctrl_c(
                    &mut CtrlC::listen()?,
                    finishing::follow(client, &run.id, mode, Show::Live),
                )
                .await
            }
        }
    }
}

/// Returns options with the configuration, the agent and the confinement that `run` was started with.
async fn options_like(client: &Client, run: &RunStatus) -> Result<RunOptions> {
    let first = client.page(Some(&run.id), 0).await?.into_iter().next();
    let Some(Event::RunCreated(launch)) = first.map(|record| record.event) else {
        bail!(
            "the journal does not have the start of run {}, so it cannot be finished",
            run.id
        );
    };
    let mut options = client.env.restore_secrets(launch.options).for_later_run();
    if !options.dir.is_dir() {
        options.dir = launch.project;
    }
    Ok(options)
}

async fn configured_mode(
    client: &Client,
    run: &RunStatus,
    options: &RunOptions,
) -> Result<FinishMode> {
    let options = RunOptions {
        input: RunInput::Text(run.title.clone()),
        ..options.clone()
    };
    let launch = client.blocking(move |client| ralph_executor::resolve(&options, &client.env));
    let usage = "say where the work goes: give --merge or --pr, or set `finish` in ralph.yml";
    Ok(launch
        .await?
        .settings
        .finish
        .ok_or_else(|| UsageError(usage.to_owned()))?)
}

fn require_done(run: &RunStatus) -> Result<()> {
    let RunStatus { id, state, .. } = run;
    if let Some(other) = run.finishes() {
        bail!("run {id} only finishes run {other}; give --run that one");
    }
    let remedy = match state.has_ended() {
        true => "`ralph status` says what it needs",
        false => "`ralph wait` waits for its end",
    };
    ensure!(
        *state == RunState::Done,
        "run {id} is {state}, and only a run that is done can be finished; {remedy}"
    );
    Ok(())
}

fn warn_of_disputes(run: &RunStatus) {
    let disputed = run
        .needs
        .iter()
        .filter(|need| need.kind == NeedKind::Disputed);
    if let count @ 1.. = disputed.count() {
        let repairs = text::count(count, "repair", "repairs");
        output::warning(format!(
            "the committee has left {repairs} disputed in this work; see `ralph report --run {}`",
            run.id
        ));
    }
}
