//! `ralph tools`: the commands that instructions written for ralph-orchestrator tell agents to run.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::{SignedDuration, Timestamp};
use ralph_ipc::request::SharedFileKind;
use ralph_model::text;
use ralph_tasks::agent_tasks::{AgentTasks, Status, Task};

use super::memory::MemoryCommand;
use super::shared_args::non_blank;
use crate::client::Client;
use crate::output;
use crate::render::{Table, name, prose};

/// For agents: the project's memory, and a list of small tasks
#[derive(clap::Subcommand)]
pub enum ToolsCommand {
    /// The same as `ralph memory`
    Memory(MemoryCommand),
    /// Keep a list of small tasks across turns
    Task(TaskCommand),
}

#[derive(clap::Args)]
pub struct TaskCommand {
    #[command(subcommand)]
    action: TaskAction,
    /// How to print tasks; `quiet` gives only their ids
    #[arg(long, global = true, value_enum, default_value_t = TaskFormat::Table)]
    format: TaskFormat,
    // Here `-d` has other meanings, so this stands in for the flag that all commands share.
    /// Act as if started in this folder
    #[arg(long, global = true, value_name = "DIR", display_order = 100)]
    working_dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum TaskAction {
    /// Add a task
    Add(NewTask),
    /// Add a task, or bring the one with this key up to date
    Ensure {
        #[command(flatten)]
        task: NewTask,
        /// A name of your own for it, which other commands take in place of its id
        #[arg(long, value_parser = non_blank)]
        key: String,
    },
    /// List the tasks that are open or in progress, most pressing first
    List(TaskFilter),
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

#[derive(clap::Args)]
struct NewTask {
    #[arg(value_parser = non_blank)]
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

#[derive(clap::Args)]
struct TaskFilter {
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
enum TaskFormat {
    Table,
    Json,
    Quiet,
}

fn statuses() -> impl TypedValueParser<Value = Status> {
    let named = |word: String| Status::ALL.into_iter().find(|it| it.name() == word);
    PossibleValuesParser::new(Status::ALL.map(Status::name))
        .map(move |word| named(word).unwrap_or_default())
}

impl ToolsCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let TaskCommand { action, format, .. } = match self {
            Self::Memory(memory) => return memory.run(client).await,
            Self::Task(tasks) => tasks,
        };
        let relay = client.relay(SharedFileKind::Tasks);
        let task_list = AgentTasks::of(&client.shared_project().await?).with_relay(relay);
        let work = move |client| action.run_on(&client, &task_list, format);
        client.blocking(work).await
    }
}

impl TaskAction {
    fn run_on(self, client: &Client, task_list: &AgentTasks, format: TaskFormat) -> Result<()> {
        let run = client.env.get("RALPH_RUN");
        let all_tasks = || {
            let (tasks, warnings) = task_list.list()?;
            warnings.iter().for_each(output::warning);
            anyhow::Ok(tasks)
        };
        let task = match self {
            Self::Add(task) => task_list.ensure(client.mask().record(task.into_task(None, run)))?,
            Self::Ensure { task, key } => {
                task_list.ensure(client.mask().record(task.into_task(Some(key), run)))?
            }
            Self::Show { id } => task_list.find(&id)?,
            Self::Start { id } => task_list.set(&id, Status::InProgress)?,
            Self::Close { id } => task_list.set(&id, Status::Closed)?,
            Self::Fail { id } => task_list.set(&id, Status::Failed)?,
            Self::Reopen { id } => task_list.set(&id, Status::Open)?,
            Self::List(listing) => {
                let tasks = all_tasks()?;
                let listed: Vec<_> = tasks
                    .iter()
                    .filter(|task| listing.matches(task))
                    .take(listing.limit.unwrap_or(usize::MAX))
                    .collect();
                return print_all(&listed, format);
            }
            Self::Ready { all } => {
                let tasks = all_tasks()?;
                let is_ours = |task: &Task| all || run.is_none_or(|run| task.belongs_to(run));
                let is_ready = |task: &&Task| task.is_ready(&tasks) && is_ours(task);
                return print_all(&Vec::from_iter(tasks.iter().filter(is_ready)), format);
            }
        };
        print_one(&task, format)
    }
}

impl NewTask {
    fn into_task(mut self, key: Option<String>, run: Option<&str>) -> Task {
        self.blocked_by.retain(|id| !id.trim().is_empty());
        Task {
            title: self.title,
            priority: self.priority,
            description: self.description,
            blocked_by: self.blocked_by,
            key,
            run: run.map(str::to_owned),
            ..Task::default()
        }
    }
}

impl TaskFilter {
    fn matches(&self, task: &Task) -> bool {
        let has_status = match self.status {
            Some(status) => status == task.status,
            None => self.all || !task.status.is_over(),
        };
        let is_recent = |(days, at): (u16, Timestamp)| {
            Timestamp::now().duration_since(at) <= SignedDuration::from_hours(24 * i64::from(days))
        };
        let changed = task.created.max(task.closed);
        has_status && self.days.zip(changed).is_none_or(is_recent)
    }
}

fn print_one(task: &Task, format: TaskFormat) -> Result<()> {
    match format {
        TaskFormat::Json => output::json(task)?,
        TaskFormat::Quiet => output::say(name(&task.id)),
        TaskFormat::Table => {
            let mut facts = Table::default();
            facts.fact("status", task.status.name());
            facts.fact("priority", task.priority);
            facts.facts("key", task.key.as_ref().map(prose));
            for blocker in &task.blocked_by {
                facts.fact("blocked by", name(blocker));
            }
            output::say(format!("{}: {}", name(&task.id), prose(&task.title)));
            output::say(facts.render(None));
            if let Some(description) = &task.description {
                output::say(text::printable(description));
            }
        }
    }
    Ok(())
}

fn print_all(tasks: &[&Task], format: TaskFormat) -> Result<()> {
    match format {
        TaskFormat::Json => output::json(&tasks)?,
        TaskFormat::Quiet => tasks.iter().for_each(|task| output::say(name(&task.id))),
        TaskFormat::Table if tasks.is_empty() => output::say("No tasks were found."),
        TaskFormat::Table => {
            let mut table = Table::headed(&["ID", "STATUS", "PRIORITY", "KEY", "TITLE"]);
            for task in tasks {
                table.row(&[
                    &name(&task.id),
                    &task.status.name(),
                    &task.priority,
                    &name(task.key.as_deref().unwrap_or("-")),
                    &prose(&task.title),
                ]);
            }
            output::say(table.render(None));
        }
    }
    Ok(())
}
