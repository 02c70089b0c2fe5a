//! The commands. Each is a `clap::Args` or `clap::Subcommand` type, whose comment is its help, with a `run` method.

mod chat;
pub mod command_line;
mod committee;
mod completions_and_man;
mod daemon;
mod demo;
mod diff;
mod doctor;
mod emit;
mod events;
mod explore;
mod finish;
mod follow;
mod gate_check;
mod gc;
mod guide;
mod inbox;
mod init;
mod logs;
mod memory;
mod note;
mod notify;
mod plan;
mod prompt;
mod queue;
mod report;
mod review;
mod run;
mod run_control;
mod sandbox;
mod service;
mod shared_args;
mod shutdown;
mod source;
mod status;
mod stories;
mod tools;
mod transfer;
mod votes;
mod watch;
mod web;
mod worker;

use anyhow::Result;

use crate::client::Client;
use crate::exit::Exit;

macro_rules! commands {
    ($($(#[$attribute:meta])* $name:ident($args:ty),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$attribute])* $name($args),)*
        }

        impl Command {
            pub async fn run(self, client: &Client) -> Result<Exit> {
                match self {
                    $(Self::$name(args) => Box::pin(args.run(client)).await.map(Exit::from),)*
                }
            }
        }
    };
}

// In the order of `ralph --help`.
commands! {
    Run(run::RunCommand),
    Plan(plan::PlanCommand),
    Answer(plan::AnswerCommand),
    Approve(plan::ApproveCommand),
    Explore(explore::ExploreCommand),
    Review(review::ReviewCommand),
    Queue(queue::QueueCommand),
    Finish(finish::FinishCommand),
    Watch(watch::WatchCommand),
    Wait(watch::WaitCommand),
    Status(status::StatusCommand),
    Inbox(inbox::InboxCommand),
    Report(report::ReportCommand),
    Stories(stories::StoriesCommand),
    Diff(diff::DiffCommand),
    Logs(logs::LogsCommand),
    Events(events::EventsCommand),
    Votes(votes::VotesCommand),
    #[command(flatten)]
    Override(run_control::OverrideCommand),
    Guide(guide::GuideCommand),
    Prompt(prompt::PromptCommand),
    Emit(emit::EmitCommand),
    Note(note::NoteCommand),
    #[command(subcommand)]
    Committee(committee::CommitteeCommand),
    Source(source::SourceCommand),
    Web(web::WebCommand),
    Chat(chat::ChatCommand),
    Memory(memory::MemoryCommand),
    #[command(subcommand)]
    Tools(tools::ToolsCommand),
    Init(init::InitCommand),
    Doctor(doctor::DoctorCommand),
    Sandbox(sandbox::SandboxCommand),
    Notify(notify::NotifyCommand),
    Demo(demo::DemoCommand),
    Service(service::ServiceCommand),
    Worker(worker::WorkerCommand),
    Export(transfer::ExportCommand),
    Import(transfer::ImportCommand),
    Gc(gc::GcCommand),
    Shutdown(shutdown::ShutdownCommand),
    Daemon(daemon::DaemonCommand),
    Completions(completions_and_man::CompletionsCommand),
    Man(completions_and_man::ManCommand),
}

/// Printed by the commands that only read, when the project has no run.
const NO_RUNS: &str = "This project has no runs. `ralph run` starts one.";
