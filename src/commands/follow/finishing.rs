//! Waiting for a done run's work to reach its base, which the queue sees to.

use anyhow::{Result, bail, ensure};
use ralph_ipc::daemon;
use ralph_model::finish::FinishMode;
use ralph_model::queue::QueuedFinish;
use ralph_model::status::RunState;
use ralph_model::{RunId, text};

use crate::client::{Client, Follower, RETRY};
use crate::exit::{CtrlC, Exit};
use crate::live_view::LiveView;
use crate::output;

#[derive(Clone, Copy, PartialEq)]
pub enum Show {
    Live,
    Nothing,
}

/// Returns the exit code of a run that has just ended in `state`, once whatever its `finish` asks for is over too.
pub async fn after_run(client: &Client, run: &RunId, state: RunState, show: Show) -> Result<Exit> {
    match client.status(run).await?.finish_by {
        Some(mode)
            if state == RunState::Done
                && client.queued_finish(run).await? != QueuedFinish::Unknown =>
        {
            follow(client, run, mode, show).await
        }
        _ => Ok(Exit::of(state)),
    }
}

/// Ctrl-C ends the wait, and not the finishing.
pub async fn unless_ctrl_c(
    ctrl_c: &mut CtrlC,
    wait: impl Future<Output = Result<Exit>>,
) -> Result<Exit> {
    ctrl_c.or(wait).await.unwrap_or_else(|| {
        output::say("\nThe work is still being finished. `ralph queue` shows how that stands.");
        Ok(Exit::CTRL_C)
    })
}

pub async fn follow(client: &Client, work: &RunId, mode: FinishMode, show: Show) -> Result<Exit> {
    let mut followed = None;
    let said = loop {
        match client.queued_finish(work).await? {
            QueuedFinish::Checking { run } if followed.as_ref() != Some(&run) => {
                let state = follow_check(client, &run, show).await?;
                if state != RunState::Done {
                    return Ok(Exit::of(state));
                }
                followed = Some(run);
            }
            QueuedFinish::UnderWay | QueuedFinish::Checking { .. } => {
                ensure!(
                    !client.both_daemons_are_down() || daemon::is_managed(&client.home),
                    "run {work} is done but not finished, and both daemons are down; `ralph queue resume` starts them"
                );
                tokio::time::sleep(5 * RETRY).await;
            }
            QueuedFinish::Disputed => {
                output::warning(
                    "the work is not merged, since the committee has left a repair disputed; `ralph inbox` has it, and \
                     `ralph finish --merge` merges all the same",
                );
                return Ok(Exit::of(RunState::Blocked));
            }
            QueuedFinish::Failing { item, why } => bail!(
                "{why}\nThe work is safe on its branch, and Ralph goes on trying. `ralph queue resume {item}` tries \
                 now, and `ralph queue remove {item}` gives up."
            ),
            QueuedFinish::Unknown => {
                output::warning(format!(
                    "the queue no longer finishes run {work}, since its item or its branch was removed; \
                     `ralph finish --run {work}` starts again"
                ));
                return Ok(Exit::of(RunState::Stopped));
            }
            QueuedFinish::Pull { url } => {
                break Some(format!("Pull request: {}", text::line(&url, 500)));
            }
            QueuedFinish::Over => {
                let nothing =
                    "No pull request was opened, since the work adds nothing to its base.";
                break (mode == FinishMode::Pr).then(|| nothing.to_owned());
            }
        }
    };
    said.filter(|_| show == Show::Live)
        .into_iter()
        .for_each(output::say);
    Ok(Exit::SUCCESS)
}

async fn follow_check(client: &Client, run: &RunId, show: Show) -> Result<RunState> {
    let run = client.status(run).await?;
    let has_ended = run.state.has_ended();
    match show {
        Show::Nothing if has_ended => Ok(run.state),
        Show::Nothing => Ok(Follower::new(client, &run.id, run.seq)
            .ending()
            .await?
            .state),
        Show::Live => {
            output::say("");
            let mut view = LiveView::join(client, &run).await?;
            let state = if has_ended {
                run.state
            } else {
                view.follow().await?
            };
            view.close().await.map(|()| state)
        }
    }
}
