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
    pub fn event(&mut self, mut event: AgentEvent) -> impl Iterator<Item = AgentEvent> + use<> {
        let ends_message = matches!(
            event,
            AgentEvent::EndOfMessage
                | AgentEvent::Call(_)
                | AgentEvent::Done(_)
                | AgentEvent::Interim { .. }
                | AgentEvent::Failed(_)
        );
        let rest = ends_message.then(|| self.end_message()).flatten();
        match &mut event {
            AgentEvent::Text(piece) | AgentEvent::Replay(piece) => {
                *piece = String::from_utf8_lossy(&self.message.push(piece.as_bytes())).into_owned();
            }
            AgentEvent::Call(Call { label: text, .. })
            | AgentEvent::Notice(text)
            | AgentEvent::Failed(AgentError { message: text, .. }) => {
                *text = self.mask.text(text).into_owned()
            }
            AgentEvent::Done(message) | AgentEvent::Interim { message, .. } => {
                if let Some(text) = message {
                    *text = self.mask.text(text).into_owned();
                }
            }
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
            | AgentEvent::Resumed => {}
        }
        rest.into_iter().chain([event])
    }

    /// Returns what was held back of the latest message.
    pub fn end_message(&mut self) -> Option<AgentEvent> {
        let rest = self.message.flush();
        (!rest.is_empty()).then(|| AgentEvent::Text(String::from_utf8_lossy(&rest).into_owned()))
    }
}
