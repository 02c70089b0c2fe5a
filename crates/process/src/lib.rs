//! Starts every program that Ralph runs, and sees that none outlives its owner.
//!
//! A [`Program`] cannot be built without a [`Policy`](ralph_model::policy::Policy). One function, `start::start`,
//! applies the policy and starts the program, in one of these modes:
//!
//! | Mode | For | Reached through |
//! |---|---|---|
//! | Contained | Agents, gates, hooks and notifiers | [`ProcessTree::spawn`], [`run`] |
//! | Light | Short programs such as git's plumbing, which cost less than a shim would | [`capture`], [`output`] |
//! | Detached | Ralph's daemons | [`detach`], [`replace_process`] |
//!
//! Agents start commands in new sessions, so a process group does not hold them. A contained program
//! runs under a *shim*: this same binary, exec'd, which adopts the tree's orphans and ends the whole
//! tree when the program exits, when it is told to, or when its daemon dies.
//!
//! ```text
//! daemon ◄── control socket ──► shim ── program ── whatever that starts
//!    ▲                                     │
//!    └───────── stdin, stdout, stderr ─────┘
//! ```
//!
//! A shim can be killed too. So every process of a tree also inherits a mark in its environment, by
//! which the daemon, or the next one, finds the orphans. This holds a careless program, but one that kills
//! its shim *and* sheds its environment, parent and session gets away. If the policy has a sandbox, the shim
//! runs inside it, where neither can be done.

mod blocking;
mod detach;
mod job_control;
mod light;
mod log;
mod oom_score;
mod orphans;
mod outcome;
mod owner;
mod process;
mod program;
mod proxy;
mod resources;
mod run;
mod sample;
mod sandbox;
mod sandbox_check;
mod script;
mod shim;
mod shim_handle;
mod shim_socket;
mod signals;
mod start;
mod tree;
mod writers;

pub use blocking::{blocking, is_cancelled, try_blocking};
pub use detach::{detach, replace_process};
pub use job_control::{JobControl, RunningElsewhere};
pub use light::{CaptureError, capture, output};
pub use log::{Log, log_tail};
pub use orphans::kill;
pub use outcome::{Exit, Finish, Hang, Interruption, SpawnError};
pub use owner::{TreeOwner, end_orphans, is_contained};
pub use process::is_alive;
pub use program::{Program, find_program};
pub use run::{run, run_observed};
pub use sample::{ProcessInfo, Sample, sample};
pub use sandbox::{confining_words, listening_ports, real_path, survey};
pub use sandbox_check::check_sandbox;
pub use shim::shim_main;
pub use start::SHIM_ARG;
pub use tree::ProcessTree;
pub use writers::{bytes_written, writers};

/// This process's variables, but for any that are not UTF-8.
pub fn current_env() -> ralph_model::Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}
