//! `ralph guide`

use anyhow::Result;
use ralph_model::standing_guidance::{GivenGuidance, StandingGuidance};
use ralph_model::status::RunStatus;
use ralph_model::turn::Step;
use ralph_model::{GuidanceId, StoryId, text};
use serde_json::{Value, json};

use super::shared_args::{RunArg, non_blank};
use crate::client::Client;
use crate::output;
use crate::render::{self, Table};

/// Give the implementer, the reviewer and the committee an instruction that outranks the plan
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct GuideCommand {
    /// The guidance. It stands until you remove it
    #[arg(group = "what", value_parser = non_blank)]
    text: Option<String>,
    /// Only for this story
    #[arg(long, value_name = "ID", conflicts_with_all = ["list", "remove"])]
    story: Option<StoryId>,
    /// Start the turn in flight again with it. That keeps the files, and costs no attempt
    #[arg(long, conflicts_with_all = ["list", "remove"])]
    now: bool,
    /// Why; the agents are told that too
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["list", "remove"], value_parser = non_blank)]
    reason: Option<String>,
    /// List the guidance that stands
    #[arg(long, group = "what")]
    list: bool,
    /// Print that list as JSON
    #[arg(long, conflicts_with_all = ["text", "remove"])]
    json: bool,
    /// Take back one piece of guidance, by its id in the list
    #[arg(long, value_name = "ID", group = "what")]
    remove: Option<u64>,
    #[command(flatten)]
    which: RunArg,
}

impl GuideCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let run = client.run_to_control(self.which.id()).await?;
        if self.list {
            return list(client, &run, self.json).await;
        }
        if let Some(id) = self.remove {
            client.remove_guidance(&run, GuidanceId(id)).await?;
            output::say(format!("Guidance {id} is removed, from the next turns on."));
            return Ok(());
        }
        let words = self.text.unwrap_or_default() + &render::optional("\n\nWhy: ", self.reason);
        let story = self.story;
        client.guide(&run, &words, story.clone(), self.now).await?;
        let turns = match story.as_ref().map(render::name) {
            Some(story) => format!("The next turns on {story}"),
            None => format!("The next turns of run {}", run.id),
        };
        let active = run.active.iter().filter(|it| it.attempt.is_some());
        let steps = active
            .filter(|it| story.is_none() || it.story == story)
            .map(|it| it.step);
        let steps = Vec::from_iter(steps);
        let more = match self.now {
            _ if run.state.has_ended() => ", once `ralph resume` continues it.",
            _ if steps.contains(&Step::Commit) => {
                ". Work that is being committed is not changed for it; `ralph repair TEXT` has that done."
            }
            _ if steps.is_empty() => ".",
            true => ". The one in flight starts again, from its files.",
            false => ". With --now, the one in flight would be too.",
        };
        output::say(format!("{turns} will be told{more}"));
        Ok(())
    }
}

async fn list(client: &Client, run: &RunStatus, as_json: bool) -> Result<()> {
    let mut standing = StandingGuidance::default();
    client
        .replay(run, 0, |record| standing.apply(&record))
        .await?;
    if as_json {
        return output::json(&Value::from_iter(standing.iter().map(as_json_item)));
    }
    if standing.iter().next().is_none() {
        output::say("No guidance stands. `ralph guide TEXT` gives some.");
        return Ok(());
    }
    let mut table = Table::headed(&["ID", "BY", "FOR", "GUIDANCE"]);
    for GivenGuidance { id, guidance, .. } in standing.iter() {
        let stories = match Vec::from_iter(guidance.stories.iter().map(StoryId::as_str)).as_slice()
        {
            [] => "the run".to_owned(),
            stories => text::first_few(stories),
        };
        let occasion = guidance.occasion().map(|it| format!("(on {it}) "));
        let words = occasion.unwrap_or_default() + &text::line(&guidance.text, usize::MAX);
        table.row(&[id, &render::name(&guidance.by), &stories, &words]);
    }
    output::say(table.render(output::width()));
    Ok(())
}

fn as_json_item(GivenGuidance { id, at, guidance }: &GivenGuidance) -> Value {
    json!({
        "id": id,
        "at": at,
        "by": guidance.by.to_string(),
        "from_owner": guidance.is_owners(),
        "stories": guidance.stories,
        "occasion": guidance.occasion(),
        "text": guidance.text,
    })
}
