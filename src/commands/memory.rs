//! `ralph memory`, with the flags of ralph-orchestrator's `ralph tools memory`.

use anyhow::Result;
use console::style;
use ralph_files::state_files::MEMORIES;
use ralph_ipc::request::SharedFileKind;
use ralph_model::memory::{MemoryFilter, MemoryKind};
use ralph_model::text;
use ralph_tasks::memory::{self, Memories, Memory};

use super::shared_args::non_blank;
use crate::client::Client;
use crate::output;
use crate::render::{self, Table};

const HITS_SHOWN: usize = 10;

/// Keep what later turns and runs should know
#[derive(clap::Args)]
pub struct MemoryCommand {
    #[command(subcommand)]
    action: MemoryAction,
    /// How to print entries; `quiet` gives only their ids
    #[arg(long, global = true, value_enum, default_value_t = MemoryFormat::Table)]
    format: MemoryFormat,
    /// The same as --format json
    #[arg(long, global = true, conflicts_with = "format")]
    json: bool,
}

#[derive(clap::Subcommand)]
enum MemoryAction {
    /// Store an entry
    Add {
        #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = non_blank)]
        content: String,
        /// pattern, decision, fix or context
        #[arg(
            short = 't',
            long = "type",
            value_name = "TYPE",
            default_value = "pattern"
        )]
        kind: MemoryKind,
        /// Words to find it by, with commas between them
        #[arg(long, value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// List entries, oldest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Only the newest N
        #[arg(short = 'n', long, value_name = "N")]
        last: Option<usize>,
    },
    /// Find entries, best first
    Search {
        #[arg(value_name = "WORDS")]
        query: Vec<String>,
        #[command(flatten)]
        filter: Filter,
        /// All that are found, and not only the best ten
        #[arg(long)]
        all: bool,
    },
    /// Print one entry in full
    Show { id: String },
    /// Remove an entry
    Delete { id: String },
    /// Print the newest entries as Markdown, for a prompt of your own
    Prime {
        #[command(flatten)]
        filter: Filter,
        /// About how many tokens to print; 0 is no limit
        #[arg(long, value_name = "TOKENS", default_value_t = 0)]
        budget: usize,
    },
    /// Write an empty memory file, unless there is one
    Init,
}

#[derive(clap::Args)]
struct Filter {
    /// Only of these types: pattern, decision, fix, context
    #[arg(
        short = 't',
        long = "type",
        value_name = "TYPES",
        value_delimiter = ','
    )]
    kinds: Vec<MemoryKind>,
    /// Only with one of these tags
    #[arg(long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Only from the last so many days
    #[arg(long, value_name = "DAYS")]
    recent: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum MemoryFormat {
    Table,
    Json,
    Markdown,
    Quiet,
}

impl Filter {
    fn apply(self, memories: &Memories) -> Result<Vec<Memory>> {
        let filter = MemoryFilter {
            kinds: self.kinds,
            tags: self.tags,
            recent_days: self.recent,
        };
        let today = memory::today();
        let mut entries = memories.list()?;
        entries.retain(|entry| entry.passes(&filter, today));
        Ok(entries)
    }
}

impl MemoryCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let relay = client.relay(SharedFileKind::Memories);
        let mut memories = Memories::of(&client.shared_project().await?).with_relay(relay);
        if let Some(run) = client.env.get("RALPH_RUN") {
            memories = memories.with_backup(client.home.memories_backup(&run.into()));
        }
        let format = if self.json {
            MemoryFormat::Json
        } else {
            self.format
        };
        let work = move |client| self.action.run_on(&client, &memories, format);
        client.blocking(work).await
    }
}

impl MemoryAction {
    fn run_on(self, client: &Client, memories: &Memories, format: MemoryFormat) -> Result<()> {
        match self {
            Self::Add {
                content,
                kind,
                tags,
            } => {
                let (content, tags) = client.mask().record((text::printable(&content), tags));
                let (entry, is_new) = memories.add(kind, &content, &tags)?;
                let verb = if is_new { "Stored" } else { "Known already as" };
                print_one(&entry, format, &format!("{verb} {}", entry.id))
            }
            Self::List { filter, last } => {
                let entries = filter.apply(memories)?;
                let shown = render::last(&entries, last.unwrap_or(usize::MAX));
                print_all(&Vec::from_iter(shown), format)
            }
            Self::Search { query, filter, all } => {
                let entries = filter.apply(memories)?;
                let hits = memory::search(&entries, &query.join(" "));
                let shown = hits.len().min(if all { usize::MAX } else { HITS_SHOWN });
                print_all(&hits[..shown], format)?;
                let more = hits.len() - shown;
                if more > 0 && format == MemoryFormat::Table {
                    output::say(format!("… and {more} more, which --all shows"));
                }
                Ok(())
            }
            Self::Show { id } => {
                let entry = memories.find(&id)?;
                let created = render::optional(", ", entry.created);
                let facts = format!("{} ({}{created}){}", entry.id, entry.kind, tags(&entry));
                print_one(&entry, format, &format!("{facts}\n{}", entry.content))
            }
            Self::Delete { id } => {
                let entry = memories.delete(&id)?;
                let message = format!("Deleted {}: {}", entry.id, entry.content);
                print_one(&entry, format, &message)
            }
            Self::Prime { filter, budget } => {
                let entries = filter.apply(memories)?;
                let tokens = if budget == 0 { usize::MAX } else { budget };
                let newest =
                    memory::within(entries.iter().rev(), tokens, |entry| entry.markdown().len());
                match format {
                    MemoryFormat::Table => print_all(&newest, MemoryFormat::Markdown),
                    other => print_all(&newest, other),
                }
            }
            Self::Init => {
                memories.init()?;
                output::say(format_args!("The project's memory is in {MEMORIES}"));
                Ok(())
            }
        }
    }
}

fn print_one(entry: &Memory, format: MemoryFormat, message: &str) -> Result<()> {
    match format {
        MemoryFormat::Table => output::say(message),
        MemoryFormat::Json => output::json(entry)?,
        MemoryFormat::Markdown | MemoryFormat::Quiet => print_all(&[entry], format)?,
    }
    Ok(())
}

fn print_all(entries: &[&Memory], format: MemoryFormat) -> Result<()> {
    match format {
        MemoryFormat::Json => output::json(&entries)?,
        MemoryFormat::Markdown => output::write(memory::markdown(entries)),
        MemoryFormat::Quiet => entries.iter().for_each(|entry| output::say(&entry.id)),
        MemoryFormat::Table if entries.is_empty() => {
            output::say("No memories were found. `ralph memory add TEXT` stores one.")
        }
        MemoryFormat::Table => {
            let mut table = Table::headed(&["ID", "TYPE", "MEMORY"]);
            for entry in entries {
                let content = text::line(&entry.content, usize::MAX);
                let content = format!("{content}{}", style(tags(entry)).dim());
                table.row(&[&entry.id, &entry.kind, &content]);
            }
            output::say(table.render(output::width()));
        }
    }
    Ok(())
}

fn tags(entry: &Memory) -> String {
    if entry.tags.is_empty() {
        String::new()
    } else {
        format!(" [{}]", entry.tags.join(", "))
    }
}
