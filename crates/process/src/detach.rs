//! Starting a daemon, the one kind of program that outlives its parent.

use std::convert::Infallible;
use std::fs::File;
use std::path::Path;

use ralph_model::policy::Policy;
use tokio::process::Child;

use crate::light;
use crate::outcome::SpawnError;
use crate::program::Program;
use crate::start::{self, THIS_BINARY};

/// Starts this very binary as a daemon of `home`, with its errors in `log`. Dropping the child leaves it running,
/// and the runtime reaps it.
pub fn detach(args: &[&str], home: &Path, log: File) -> Result<Child, SpawnError> {
    let program = Program::exec([THIS_BINARY], "/", Policy::daemon(), &crate::current_env())
        .args(args)
        .var("RALPH_HOME", home);
    start::start(&program, None, |permitted| start::detached(permitted, log))
}

/// Replaces this process with `program`, which keeps its id, its parent and its streams.
pub fn replace_process(program: &Program) -> Result<Infallible, SpawnError> {
    light::stop_reaper();
    start::start(program, None, start::replace)
}
