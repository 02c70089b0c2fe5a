//! Whether a note goes into the journal.

use ralph_model::notes::Note;
use ralph_model::{Event, StepId};

use crate::run::Run;

/// An agent that is going round in circles must not fill the journal.
const NOTES_PER_TURN: u32 = 50;

/// The record of a note that was written during the step `turn`.
pub fn admit_note(run: &Run, turn: StepId, note: Note) -> Result<Event, String> {
    note.check()?;
    let mut steps = run
        .lanes
        .iter()
        .filter_map(|(id, lane)| Some((*id, lane.step.as_ref()?)));
    match steps.find(|(_, step)| step.id == turn && step.agent.is_some()) {
        None => Err(
            "only an agent can add a note, during its own turn; a gate or a hook cannot".to_owned(),
        ),
        Some((_, step)) if step.notes >= NOTES_PER_TURN => Err(format!(
            "a turn takes {NOTES_PER_TURN} notes; say the rest in your final message"
        )),
        Some((lane, _)) => Ok(Event::TurnNoted { lane, note }),
    }
}
