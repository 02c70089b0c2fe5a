//! `ralph prompt`

use std::ffi::OsString;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use jiff::Timestamp;
use ralph_briefing::{BUDGET, NAMES};
use ralph_committee::Previewed;
use ralph_git::Repo;
use ralph_model::settings::RunOptions;
use ralph_model::status::{RunState, RunStatus};
use ralph_model::turn::Step;
use ralph_model::vote::VoteOutcome;
use ralph_model::{Event, Record, RunId, StoryId};
use serde_json::json;

use super::run::input;
use super::shared_args::RunArg;
use crate::client::Client;
use crate::exit::UsageError;
use crate::output;
use crate::render::Table;

/// Print what an agent would be told now, with the size of each section
///
/// It is about this project's newest run, unless that is done, and else about the run that `ralph run` would start.
/// The prompt goes to standard output, and the sizes to standard error. Nothing is sent or changed.
#[derive(clap::Args)]
pub struct PromptCommand {
    /// Whose prompt [default: the next turn's]
    #[arg(value_parser = PossibleValuesParser::new(NAMES))]
    step: Option<String>,
    /// For this story [default: the one in flight, or the next]
    #[arg(long, value_name = "ID")]
    story: Option<StoryId>,
    /// For a new run of this task or file, as `ralph run` takes it
    #[arg(long, value_name = "TEXT|FILE", conflicts_with = "run")]
    task: Option<OsString>,
    /// Print the prompt and its sections as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    which: RunArg,
}

impl PromptCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        // It has a template of its own, but is a patrol like any other.
        let is_final_review = self.step.as_deref() == Some("final-review");
        let step: Option<Step> = match is_final_review {
            true => Some(Step::Patrol),
            false => serde_json::from_value(json!(self.step))?,
        };
        let mut options = client.options();
        let run = match &self.task {
            Some(task) => {
                options.input = input(task, &client.dir)?;
                None
            }
            None => client.find_run(self.which.id()).await?,
        };
        let run = run.filter(|run| self.which.id().is_some() || run.state != RunState::Done);
        let records = match &run {
            Some(run) => records_of(client, run).await?,
            None => {
                client
                    .blocking(move |client| records_of_new_run(&client, &options))
                    .await?
            }
        };
        let story = self.story;
        let of_member = match (step, &run) {
            (Some(Step::Patrol), _) if story.is_some() => {
                bail!(UsageError(
                    "a patrol is of the whole run; leave out --story".to_owned()
                ))
            }
            (Some(Step::Patrol), _) if is_final_review => Some(Previewed::FinalReview),
            (Some(Step::Patrol), _) => Some(Previewed::Patrol),
            (Some(Step::Ballot), run) => Some(ballot(client, run.as_ref(), story.clone()).await?),
            _ => None,
        };
        let prompt = client.blocking(move |Client { home, env, .. }| match of_member {
            Some(wanted) => ralph_committee::preview(&home, &env, &records, wanted),
            None => ralph_executor::preview(&home, &env, &records, step, story.as_ref()),
        });
        print(&prompt.await?, self.json)
    }
}

async fn ballot(
    client: &Client,
    run: Option<&RunStatus>,
    story: Option<StoryId>,
) -> Result<Previewed> {
    let votes = match run {
        Some(run) => client.votes_of(&run.id).await?,
        None => Vec::new(),
    };
    let mut open = votes
        .into_iter()
        .filter(|it| it.outcome == VoteOutcome::Open);
    let vote = open
        .rfind(|it| story.is_none() || it.story == story)
        .map(Box::new);
    Ok(Previewed::Ballot { vote, story })
}

/// Returns a run's records. A run that is halted would read its templates again as it resumes, so that is added.
async fn records_of(client: &Client, run: &RunStatus) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    client.replay(run, 0, |record| records.push(record)).await?;
    if run.state != RunState::Paused && !run.state.has_ended() {
        return Ok(records);
    }
    let (project, id) = (run.project.clone(), run.id.clone());
    client
        .blocking(move |_| {
            let mut events = records.iter().rev().map(|record| &record.event);
            let settings = events.find_map(|event| match event {
                Event::RunConfigured { settings } => Some(settings.clone()),
                Event::RunCreated(launch) => Some(Box::new(launch.settings.clone())),
                _ => None,
            });
            let mut settings = settings.context("the run's journal is empty")?;
            settings.prompts = ralph_config::read_prompts(&project, &mut Vec::new())?;
            let seq = records.last().map_or(0, |last| last.seq) + 1;
            records.push(record(&id, seq, Event::RunConfigured { settings }));
            Ok(records)
        })
        .await
}

/// Returns the records that a run would begin with. Blocking.
fn records_of_new_run(client: &Client, options: &RunOptions) -> Result<Vec<Record>> {
    let launch = ralph_executor::resolve(options, &client.env)?;
    let project = &launch.project;
    let repo = Repo::open(project, &client.env)?;
    let base = repo.resolve("HEAD")?;
    let base =
        base.context("the project has no commit yet; make one, since prompts are written from it")?;
    let prepared = Event::RunPrepared {
        dir: project.clone(),
        tree: repo.tree_of(&base)?,
        base,
    };
    let id = RunId::from("r-preview");
    let events = [Event::RunCreated(Box::new(launch)), prepared];
    Ok(Vec::from_iter(
        events
            .into_iter()
            .zip(1..)
            .map(|(event, seq)| record(&id, seq, event)),
    ))
}

fn record(run: &RunId, seq: u64, event: Event) -> Record {
    Record {
        seq,
        at: Timestamp::now(),
        run: run.clone(),
        worked_ms: 0,
        event,
    }
}

fn print(prompt: &str, as_json: bool) -> Result<()> {
    let sections = ralph_briefing::sections(prompt);
    if as_json {
        let bytes = prompt.len();
        return output::json(
            &json!({"prompt": prompt, "bytes": bytes, "budget": BUDGET, "sections": sections}),
        );
    }
    output::write(ralph_model::text::printable(prompt));
    let mut table = Table::default();
    for section in sections {
        table.row(&[&format!("{:>6}", section.bytes), &section.title]);
    }
    table.row(&[
        &format!("{:>6}", prompt.len()),
        &format!("bytes in all, of a budget of {BUDGET}"),
    ]);
    output::aside(format!("\n{}", table.render(None)));
    Ok(())
}
