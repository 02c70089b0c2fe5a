//! What a confined step may ask: to emit, note, remember and read, for itself and its own run.

use anyhow::{Result, bail, ensure};
use ralph_ipc::Home;
use ralph_ipc::request::{
    AddNote, EmitEvent, ExecutorRequest, Follow, ListRuns, ReadRecords, Runs, WriteSharedFile,
};

use crate::step_socket::ConfinedStep;

pub const NO_CONTROL: &str = "an agent or a gate cannot control the runs that it is part of; to give up, end your \
                              final message with <blocked>why</blocked>";

/// Narrows a request that reads to the step's own run, and refuses one that is not the step's to make.
pub fn restrict(request: &mut ExecutorRequest, step: &ConfinedStep) -> Result<()> {
    use ExecutorRequest as R;
    match request {
        R::ListRuns(ListRuns(runs)) => *runs = Runs::One(step.run.clone()),
        R::ReadRecords(ReadRecords { run, .. }) | R::Follow(Follow { run, .. }) => {
            *run = Some(step.run.clone());
        }
        R::EmitEvent(EmitEvent { run, turn, .. }) | R::AddNote(AddNote { run, turn, .. }) => {
            let is_own = *run == step.run && *turn == step.id;
            ensure!(is_own, "a step can speak only for itself");
        }
        R::WriteSharedFile(_) => {}
        _ => bail!(NO_CONTROL),
    }
    Ok(())
}

/// Blocking.
pub fn write_shared_file(
    request: &WriteSharedFile,
    step: &ConfinedStep,
    home: &Home,
) -> Result<()> {
    let file = request.file.of(home, &step.run, &step.project);
    Ok(file.write_relayed(&step.project, request.text.as_deref())?)
}
