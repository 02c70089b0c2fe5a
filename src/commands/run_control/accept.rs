//! `ralph accept`, which stays for the gates' verdict unless other work comes first.

use anyhow::{Result, bail};
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{Event, StoryId, text};

use crate::client::{Client, Follower};
use crate::{output, render};

pub async fn accept(
    client: &Client,
    run: &RunStatus,
    story: StoryId,
    reason: String,
) -> Result<()> {
    let effect = client.accept(run, story.clone(), reason).await?;
    output::say(render::prose(effect.done));
    let work = run.set_aside.iter().find(|it| it.story == story);
    if let Some(objection) = work.and_then(|it| it.objection.as_ref()) {
        output::warning(format!(
            "the reviewer had failed this work: {}",
            render::prose(objection)
        ));
    }
    let name = render::name(&story);
    let mut records = Follower::new(client, &run.id, run.seq);
    let is_ours = |other: &Option<StoryId>| other.as_ref() == Some(&story);
    let is_free =
        matches!(run.state, RunState::Running) && run.active.iter().all(|it| is_ours(&it.story));
    let mut is_committed = false;
    let mut goes_on = !(is_free || run.state.has_ended());
    // What else happened before the order is about other work.
    loop {
        match records.next().await?.event {
            Event::StoryReopened { story: it, .. } if it == story => break,
            Event::CheckoutAdopted { changed, .. } if !changed.is_empty() => {
                let files = render::prose(text::first_few(&changed));
                output::say(format!(
                    "Your own changes to {files} were taken up first, as on any resume."
                ));
            }
            _ => {}
        }
    }
    while !goes_on {
        match records.next().await?.event {
            Event::WorkAccepted { story, commit, .. } if is_ours(&story) => {
                output::say(format!("{name} is done, in commit {}", commit.short()));
                is_committed = true;
            }
            Event::WorkBlocked { story, reason, .. } if is_ours(&story) => bail!(
                "{}; {name} is blocked, and `ralph answer --story` has an agent go on with that work",
                render::prose(reason)
            ),
            Event::RunEnded(ending) if is_committed => {
                output::say(format!(
                    "The run has ended: {}",
                    render::prose(ending.reason)
                ));
                return Ok(());
            }
            Event::RunEnded(ending) => bail!(
                "the run ended before the work was committed: {}; `ralph resume` tries again",
                render::prose(ending.reason)
            ),
            Event::AttemptBegun { subject, .. } => goes_on = subject.story_id() != Some(&story),
            Event::FinalReviewBegun(_) | Event::RunPaused { .. } | Event::RunWaiting { .. } => {
                goes_on = true
            }
            _ => {}
        }
    }
    output::say(match is_committed {
        true => "The run goes on; `ralph watch` follows it.",
        false => "The gates run as soon as the run gets to it; `ralph watch` follows it.",
    });
    Ok(())
}
