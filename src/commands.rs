//! The commands. Each is a `clap::Args` type, whose comment is its help, with a `run` method.

mod chat;
pub mod command_line;
mod committee;
mod completions_and_man;
mod daemon;
mod demo;
mod doctor;
mod emit;
mod events;
mod explore;
mod follow;
mod gate_check;
mod gc;
mod init;
mod logs;
mod memory;
mod note;
mod notify;
mod plan;
mod report;
mod run;
mod run_control;
mod service;
mod shared_args;
mod shutdown;
mod source;
mod status;
mod tools;
mod transfer;
mod votes;
mod watch;
mod web;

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
    Run(run::Run),
    Plan(plan::Plan),
    Answer(plan::Answer),
    Approve(plan::Approve),
    Explore(explore::Explore),
    Watch(watch::Watch),
    Wait(watch::Wait),
    Status(status::Status),
    Report(report::Report),
    Logs(logs::Logs),
    Events(events::Events),
    Votes(votes::Votes),
    #[command(flatten)]
    Override(run_control::OverrideCommand),
    Guide(run_control::Guide),
    Emit(emit::Emit),
    Note(note::Note),
    Committee(committee::Committee),
    Source(source::Source),
    Web(web::Web),
    Chat(chat::Chat),
    Memory(memory::Memory),
    Tools(tools::Tools),
    Init(init::Init),
    Doctor(doctor::Doctor),
    Notify(notify::Notify),
    Demo(demo::Demo),
    Service(service::Service),
    Export(transfer::Export),
    Import(transfer::Import),
    Gc(gc::Gc),
    Shutdown(shutdown::Shutdown),
    Daemon(daemon::Daemon),
    Completions(completions_and_man::Completions),
    Man(completions_and_man::Man),
}

/// Printed by the commands that only read, when the project has no run.
const NO_RUNS: &str = "This project has no runs. `ralph run` starts one.";
