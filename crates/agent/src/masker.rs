//! Masking secrets in all that an agent says.
//!
//! Events are masked once they are decoded, so no protocol is altered, and a secret is found although it comes in
//! the pieces of a message.

use ralph_model::mask::{Mask, MaskedStream};

use crate::event::{Call, Event};
use crate::outage::Failure;

#[derive(Default)]
pub struct Masker {
    mask: Mask,
    message: MaskedStream,
    /// What is no part of a protocol.
    pub stdout: MaskedStream,
    pub stderr: MaskedStream,
}

impl Masker {
    pub fn new(mask: &Mask) -> Self {
        Self {
            mask: mask.clone(),
            message: mask.stream(),
            stdout: mask.stream(),
            stderr: mask.stream(),
        }
    }

    /// `event` masked, after the rest of any message that it ends.
    pub fn event(&mut self, event: Event) -> impl Iterator<Item = Event> + use<> {
        let ends_message = matches!(
            event,
            Event::EndOfMessage
                | Event::Call(_)
                | Event::Done(_)
                | Event::Interim { .. }
                | Event::Failed(_)
        );
        let rest = if ends_message {
            self.end_message()
        } else {
            None
        };
        let whole = |text: String| self.mask.text(&text).into_owned();
        let mut piece = |text: String| {
            String::from_utf8_lossy(&self.message.push(text.as_bytes())).into_owned()
        };
        let event = match event {
            Event::Text(text) => Event::Text(piece(text)),
            Event::Replay(text) => Event::Replay(piece(text)),
            Event::Call(call) => Event::Call(Call {
                label: whole(call.label),
                ..call
            }),
            Event::Notice(text) => Event::Notice(whole(text)),
            Event::Done(message) => Event::Done(message.map(whole)),
            Event::Interim { message, timeout } => Event::Interim {
                message: message.map(whole),
                timeout,
            },
            Event::Failed(failure) => Event::Failed(Failure {
                message: whole(failure.message),
                ..failure
            }),
            Event::Working
            | Event::Generating
            | Event::EndOfMessage
            | Event::Waiting { .. }
            | Event::Returned { .. }
            | Event::ModelCall(_)
            | Event::Total(_)
            | Event::Session(_)
            | Event::Allowance(_)
            | Event::Woken
            | Event::Resumed => event,
        };
        rest.into_iter().chain([event])
    }

    /// What was held back of the latest message.
    pub fn end_message(&mut self) -> Option<Event> {
        let rest = self.message.flush();
        (!rest.is_empty()).then(|| Event::Text(String::from_utf8_lossy(&rest).into_owned()))
    }
}
