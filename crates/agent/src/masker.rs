//! Masking secrets in all that an agent says.
//!
//! Events are masked once they are decoded, so no protocol is altered, and a secret is found although it comes in
//! the pieces of a message.

use ralph_model::mask::{Mask, MaskedStream};

use crate::event::{AgentEvent, Call};
use crate::outage::AgentError;

pub struct Masker {
    mask: Mask,
    message: MaskedStream,
    /// Masks the part of stdout that is no part of a protocol.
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

    /// Returns `event` masked, after the rest of any message that it ends.
    pub fn event(&mut self, event: AgentEvent) -> impl Iterator<Item = AgentEvent> + use<> {
        let ends_message = matches!(
            event,
            AgentEvent::EndOfMessage
                | AgentEvent::Call(_)
                | AgentEvent::Done(_)
                | AgentEvent::Interim { .. }
                | AgentEvent::Failed(_)
        );
        let rest = ends_message.then(|| self.end_message()).flatten();
        let whole = |text: String| self.mask.text(&text).into_owned();
        let mut piece = |text: String| {
            String::from_utf8_lossy(&self.message.push(text.as_bytes())).into_owned()
        };
        let event = match event {
            AgentEvent::Text(text) => AgentEvent::Text(piece(text)),
            AgentEvent::Replay(text) => AgentEvent::Replay(piece(text)),
            AgentEvent::Call(call) => AgentEvent::Call(Call {
                label: whole(call.label),
                ..call
            }),
            AgentEvent::Notice(text) => AgentEvent::Notice(whole(text)),
            AgentEvent::Done(message) => AgentEvent::Done(message.map(whole)),
            AgentEvent::Interim { message, timeout } => AgentEvent::Interim {
                message: message.map(whole),
                timeout,
            },
            AgentEvent::Failed(failure) => AgentEvent::Failed(AgentError {
                message: whole(failure.message),
                ..failure
            }),
            AgentEvent::Working
            | AgentEvent::Generating
            | AgentEvent::EndOfMessage
            | AgentEvent::Waiting { .. }
            | AgentEvent::Returned { .. }
            | AgentEvent::ModelCall(_)
            | AgentEvent::Total(_)
            | AgentEvent::Session(_)
            | AgentEvent::QuotaUsage(_)
            | AgentEvent::Woken
            | AgentEvent::Resumed => event,
        };
        rest.into_iter().chain([event])
    }

    /// Returns what was held back of the latest message.
    pub fn end_message(&mut self) -> Option<AgentEvent> {
        let rest = self.message.flush();
        (!rest.is_empty()).then(|| AgentEvent::Text(String::from_utf8_lossy(&rest).into_owned()))
    }
}
