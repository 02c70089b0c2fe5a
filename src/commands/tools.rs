//! `ralph tools`: the commands that instructions written for ralph-orchestrator tell agents to run.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{SignedDuration, Timestamp};
use ralph_model::text;
use ralph_tasks::agent_tasks::{Agenda, Status, Task};

use super::memory::Memory;
use super::shared_args::words;
use crate::client::Client;
use crate::exit::Exit;
use crate::output;
use crate::render::{Table, name, prose};

/// For agents: the project's memory, and a list of small tasks
#[derive(Debug, clap::Args)]
pub struct Tools {
    #[command(subcommand)]
    tool: Tool,
}

#[derive(Debug, clap::Subcommand)]
enum Tool {
    /// The same as `ralph memory`
    Memory(Memory),
    /// Keep a list of small tasks across turns
    Task(Tasks),
}

#[derive(Debug, clap::Args)]
struct Tasks {
    #[command(subcommand)]
    action: Action,
    /// How to print tasks; `quiet` gives only their ids
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    format: Format,
    // Here `-d` has other meanings, so this stands in for the flag that all commands share.
    /// Act as if started in this folder
    #[arg(long, global = true, value_name = "DIR", display_order = 100)]
    working_dir: Option<PathBuf>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Add a task
    Add(Wanted),
    /// Add a task, or bring the one with this key up to date
    Ensure {
        #[command(flatten)]
        wanted: Wanted,
        /// A name of your own for it, which other commands take in place of its id
        #[arg(long, value_parser = words)]
        key: String,
    },
    /// List the tasks that are open or in progress, most pressing first
    List(Listing),
    /// List the open tasks that wait for no other
    Ready {
        /// Within a run, other runs' tasks too
        #[arg(short, long)]
        all: bool,
    },
    /// Print one task in full
    Show { id: String },
    /// Mark a task as in progress
    Start { id: String },
    /// Mark a task as done
    Close { id: String },
    /// Mark a task as failed
    Fail { id: String },
    /// Mark a task as open again
    Reopen { id: String },
}

#[derive(Debug, clap::Args)]
struct Wanted {
    #[arg(value_parser = words)]
    title: String,
    /// From 1, the most urgent, to 5
    #[arg(short, long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=5))]
    priority: u8,
    /// What whoever takes it up should know
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// The tasks that must be closed first, with commas between them
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    blocked_by: Vec<String>,
}

#[derive(Debug, clap::Args)]
struct Listing {
    /// Only those in this state
    #[arg(short, long, value_parser = statuses())]
    status: Option<Status>,
    /// Only those added or closed in the last so many days
    #[arg(short, long)]
    days: Option<u16>,
    /// Only the first N
    #[arg(short, long, value_name = "N")]
    limit: Option<usize>,
    /// Closed and failed ones too
    #[arg(short, long)]
    all: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Quiet,
}

fn statuses() -> impl TypedValueParser<Value = Status> {
    let named = |word: String| {
        Status::ALL
            .into_iter()
            .find(|status| status.name() == word)
            .unwrap_or_default()
    };
    PossibleValuesParser::new(Status::ALL.map(Status::name)).map(named)
}

impl Tools {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let Tasks { action, format, .. } = match self.tool {
            Tool::Memory(memory) => return memory.run(client).await,
            Tool::Task(tasks) => tasks,
        };
        let agenda = Agenda::of(&client.shared_project().await?);
        client
            .blocking(move |client| action.perform(&client, &agenda, format))
            .await?;
        Ok(Exit::SUCCESS)
    }
}

impl Action {
    fn perform(self, client: &Client, agenda: &Agenda, format: Format) -> Result<()> {
        let run = client.env.get("RALPH_RUN");
        let all_tasks = || {
            let (tasks, warnings) = agenda.list()?;
            warnings.iter().for_each(|warning| output::warning(warning));
            anyhow::Ok(tasks)
        };
        let task = match self {
            Self::Add(wanted) => agenda.ensure(client.mask().record(wanted.task(None, run)))?,
            Self::Ensure { wanted, key } => {
                agenda.ensure(client.mask().record(wanted.task(Some(key), run)))?
            }
            Self::Show { id } => agenda.find(&id)?,
            Self::Start { id } => agenda.set(&id, Status::InProgress)?,
            Self::Close { id } => agenda.set(&id, Status::Closed)?,
            Self::Fail { id } => agenda.set(&id, Status::Failed)?,
            Self::Reopen { id } => agenda.set(&id, Status::Open)?,
            Self::List(listing) => {
                let tasks = all_tasks()?;
                let listed = tasks.iter().filter(|task| listing.admits(task));
                return many(
                    &listed
                        .take(listing.limit.unwrap_or(usize::MAX))
                        .collect::<Vec<_>>(),
                    format,
                );
            }
            Self::Ready { all } => {
                let tasks = all_tasks()?;
                let is_ours = |task: &Task| all || run.is_none_or(|run| task.belongs_to(run));
                let ready: Vec<_> = tasks
                    .iter()
                    .filter(|task| task.is_ready(&tasks) && is_ours(task))
                    .collect();
                return many(&ready, format);
            }
        };
        one(&task, format)
    }
}

impl Wanted {
    fn task(self, key: Option<String>, run: Option<&str>) -> Task {
        let Self {
            title,
            priority,
            description,
            mut blocked_by,
        } = self;
        blocked_by.retain(|id| !id.trim().is_empty());
        Task {
            title,
            priority,
            description,
            blocked_by,
            key,
            run: run.map(str::to_owned),
            ..Task::default()
        }
    }
}

impl Listing {
    fn admits(&self, task: &Task) -> bool {
        let age = task
            .created
            .max(task.closed)
            .map(|at| Timestamp::now().duration_since(at));
        self.status
            .map_or(self.all || !task.status.is_over(), |status| {
                status == task.status
            })
            && self
                .days
                .zip(age)
                .is_none_or(|(days, age)| age <= SignedDuration::from_hours(24 * i64::from(days)))
    }
}

fn one(task: &Task, format: Format) -> Result<()> {
    match format {
        Format::Json => output::json(task)?,
        Format::Quiet => output::say(name(&task.id)),
        Format::Table => {
            let mut facts = Table::default();
            facts.fact("status", task.status.name());
            facts.fact("priority", task.priority.to_string());
            task.key
                .iter()
                .for_each(|key| facts.fact("key", prose(key)));
            task.blocked_by
                .iter()
                .for_each(|blocker| facts.fact("blocked by", name(blocker)));
            output::say(format_args!(
                "{}: {}\n{}",
                name(&task.id),
                prose(&task.title),
                facts.render(None)
            ));
            task.description
                .iter()
                .for_each(|description| output::say(text::printable(description)));
        }
    }
    Ok(())
}

fn many(tasks: &[&Task], format: Format) -> Result<()> {
    match format {
        Format::Json => output::json(&tasks)?,
        Format::Quiet => tasks.iter().for_each(|task| output::say(name(&task.id))),
        Format::Table if tasks.is_empty() => output::say("No tasks were found."),
        Format::Table => {
            let mut table = Table::headed(["ID", "STATUS", "PRIORITY", "KEY", "TITLE"]);
            for Task {
                id,
                status,
                priority,
                key,
                title,
                ..
            } in tasks
            {
                let key = name(key.as_deref().unwrap_or("-"));
                table.row([
                    name(id),
                    status.name().to_owned(),
                    priority.to_string(),
                    key,
                    prose(title),
                ]);
            }
            output::say(table.render(None));
        }
    }
    Ok(())
}
