//! Any plain program: its stdout is its final message, and its exit code says whether it worked.

use super::Adapter;
use crate::event::AgentEvent;

pub struct Text;

impl Adapter for Text {
    fn exited(&mut self, code: i32) -> Option<AgentEvent> {
        (code == 0).then_some(AgentEvent::Done(None))
    }
}
