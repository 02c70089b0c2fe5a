//! Starting a run and following it in the terminal, for `run`, `plan`, `explore`, `answer` and `approve`.

mod interview;

use anyhow::Result;
use ralph_model::power::Power;
use ralph_model::settings::RunOptions;
use ralph_model::status::{RunStatus, State};
use ralph_model::subject::VoteSubject;
use ralph_model::{Event, RunId};

use crate::client::Client;
use crate::exit::{self, CtrlC, Exit};
use crate::live_view::Screen;
use crate::{output, render};

/// Starts a run, and follows it unless it is to `detach`.
pub async fn start(client: &Client, options: RunOptions, detach: bool) -> Result<Exit> {
    // Heard from before the start, so that no Ctrl-C can leave a run going unawares.
    let mut ctrl_c = CtrlC::listen()?;
    let run = client.start(options).await?;
    if detach {
        announce(client, &run).await
    } else {
        attend(client, run, 0, &mut ctrl_c).await
    }
}

async fn announce(client: &Client, run: &RunId) -> Result<Exit> {
    if let Some(Event::RunCreated(launch)) = client
        .page(run, 0)
        .await?
        .first()
        .map(|record| &record.event)
    {
        output::say(render::launch::opening(
            &format!("Run {run}"),
            launch,
            output::width(),
        ));
    }
    output::say(
        "\nIt goes on in the background. `ralph watch` follows it, and `ralph stop` ends it.",
    );
    Ok(Exit::SUCCESS)
}

/// Shows a run from the record `after` to its end. Ctrl-C stops it, and a second Ctrl-C does not wait for that.
pub async fn attend(client: &Client, run: RunId, after: u64, ctrl_c: &mut CtrlC) -> Result<Exit> {
    let mut screen = Screen::new(client, run.clone()).after(after);
    if let Some(ending) = ctrl_c.or(screen.follow()).await {
        let state = ending?.state;
        if state == State::NeedsAnswers && interview::is_possible() {
            drop(screen);
            return Box::pin(interview::interview(client, &run, ctrl_c)).await;
        }
        return screen.close().await.map(|()| Exit::of(state));
    }
    screen.say("\nStopping the run. Ctrl-C again leaves without waiting.");
    let stop = async {
        let status = client.status(&run).await?;
        if !status.state.has_ended() {
            client
                .order(&status, Power::Stop, None, "Ctrl-C".to_owned())
                .await?;
        }
        screen.close().await
    };
    match ctrl_c.or(stop).await {
        Some(Ok(())) => {}
        Some(Err(error)) => output::error(&exit::explain(&error)),
        None => output::warning("the run may not have stopped yet; see `ralph status`"),
    }
    Ok(Exit::CTRL_C)
}

/// Gives `answer`, or else approval, and shows the run from there on.
pub async fn respond(
    client: &Client,
    seen: VoteSubject,
    waiting: &RunStatus,
    answer: Option<String>,
    ctrl_c: &mut CtrlC,
) -> Result<Exit> {
    give(client, seen, waiting, answer).await?;
    attend(client, waiting.id.clone(), waiting.seq, ctrl_c).await
}

pub async fn give(
    client: &Client,
    seen: VoteSubject,
    waiting: &RunStatus,
    answer: Option<String>,
) -> Result<()> {
    client
        .having_seen(Some(seen))
        .respond(waiting, answer)
        .await?;
    client.forget_shown(waiting).await
}
