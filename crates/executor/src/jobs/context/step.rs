//! The step that a job carries out, and the events that it reports on the way.

use std::error::Error;
use std::path::Path;

use ralph_model::{Event, StepId, text};
use ralph_process::JobControl;
use tokio::sync::mpsc;

/// Carries events to the driver while a job is still running.
#[derive(Clone)]
pub struct EventSender(pub mpsc::UnboundedSender<Event>);

impl EventSender {
    /// Has `events` recorded now. They are dropped if the driver has gone.
    pub fn send(&self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.0.send(event).ok();
        }
    }
}

#[derive(Clone)]
pub struct StepHandle {
    pub id: StepId,
    /// Freezes and cancels whatever the step runs.
    pub job_control: JobControl,
    pub events: EventSender,
}

impl StepHandle {
    /// Tells the operator that the step's prompt lacks a file of notes, and why.
    pub fn report_unread(&self, file: &Path, error: &dyn Error) {
        let text = format!("this turn goes without {}: {error}", file.display());
        self.events.send([notice(&text)]);
    }
}

/// Makes a notice for the operator, cut to a length that the journal can hold.
pub fn notice(text: &str) -> Event {
    Event::Notice {
        text: text::head(text, 2_000).into_owned(),
    }
}

pub fn notices(texts: impl IntoIterator<Item = String>) -> Vec<Event> {
    texts.into_iter().map(|text| notice(&text)).collect()
}
