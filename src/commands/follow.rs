//! Starting a run and following it in the terminal, for `run`, `plan`, `explore`, `answer` and `approve`.

pub mod finishing;
mod interview;

use anyhow::Result;
use ralph_model::settings::RunOptions;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::subject::VoteSubject;
use ralph_model::{Event, RunId};

use self::finishing::Show;
use crate::client::Client;
use crate::exit::{self, CtrlC, Exit};
use crate::live_view::LiveView;
use crate::{output, render};

/// Starts a run, and follows it unless it is to `detach`.
pub async fn start(client: &Client, options: RunOptions, detach: bool) -> Result<Exit> {
    // Caught from before the start, so that Ctrl-C cannot leave a run going unnoticed.
    let mut ctrl_c = CtrlC::listen()?;
    let run = client.start(options).await?;
    if detach {
        print_opening(client, &run).await
    } else {
        follow(client, run, 0, &mut ctrl_c).await
    }
}

async fn print_opening(client: &Client, run: &RunId) -> Result<Exit> {
    let records = client.page(Some(run), 0).await?;
    if let Some(Event::RunCreated(launch)) = records.first().map(|record| &record.event) {
        let title = format!("Run {run}");
        output::say(render::launch::opening(&title, launch, output::width()));
    }
    output::say(
        "\nIt goes on in the background. `ralph watch` follows it, and `ralph stop` ends it.",
    );
    Ok(Exit::SUCCESS)
}

/// Shows a run from the record `after` to its end. Ctrl-C stops it, and a second Ctrl-C does not wait for that.
pub async fn follow(client: &Client, run: RunId, after: u64, ctrl_c: &mut CtrlC) -> Result<Exit> {
    let mut view = LiveView::new(client, run.clone(), after);
    if let Some(ending) = ctrl_c.or(view.follow()).await {
        let state = ending?;
        if state == RunState::NeedsAnswers && interview::is_possible() {
            drop(view);
            return Box::pin(interview::interview(client, &run, ctrl_c)).await;
        }
        view.close().await?;
        return finishing::unless_ctrl_c(
            ctrl_c,
            finishing::after_run(client, &run, state, Show::Live),
        )
        .await;
    }
    view.say("\nStopping the run. Ctrl-C again leaves without waiting.");
    let stop = async {
        let status = client.status(&run).await?;
        if !status.state.has_ended() {
            client.stop(&status, "Ctrl-C").await?;
        }
        view.close().await
    };
    match ctrl_c.or(stop).await {
        Some(Ok(())) => {}
        Some(Err(error)) => output::error(exit::explain(&error)),
        None => output::warning("the run may not have stopped yet; see `ralph status`"),
    }
    Ok(Exit::CTRL_C)
}

/// Shows how `run`, as it stood before an order, goes on, unless it is to `detach`. Ctrl-C stops it only if that order
/// has made it go on.
pub async fn after_order(client: &Client, run: &RunStatus, detach: bool) -> Result<Exit> {
    let id = &run.id;
    if run.state == RunState::Paused {
        output::say(format!(
            "Run {id} is still paused. `ralph resume` continues it."
        ));
    } else if detach {
        output::say(format!(
            "Run {id} goes on in the background. `ralph watch` follows it."
        ));
    } else if run.state.has_ended() {
        return follow(client, id.clone(), run.seq, &mut CtrlC::listen()?).await;
    } else {
        let mut view = LiveView::new(client, id.clone(), run.seq);
        let Some(ending) = CtrlC::listen()?.or(view.follow()).await else {
            view.say("\nThe run goes on. `ralph stop` ends it.");
            return Ok(Exit::CTRL_C);
        };
        return view.end(ending?).await;
    }
    Ok(Exit::SUCCESS)
}

/// Gives `answer`, or else approval, and shows the run from there on.
pub async fn respond(
    client: &Client,
    seen: VoteSubject,
    waiting: &RunStatus,
    answer: Option<String>,
    ctrl_c: &mut CtrlC,
) -> Result<Exit> {
    send_response(client, seen, waiting, answer).await?;
    follow(client, waiting.id.clone(), waiting.seq, ctrl_c).await
}

pub async fn send_response(
    client: &Client,
    seen: VoteSubject,
    waiting: &RunStatus,
    answer: Option<String>,
) -> Result<()> {
    let as_seen = client.having_seen(Some(seen));
    as_seen.respond(waiting, answer).await?;
    client.forget_shown(waiting).await
}
