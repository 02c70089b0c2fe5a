//! Any plain program: its stdout is its final message, and its exit code says whether it worked.

use super::Adapter;
use crate::event::Event;
use crate::transport::Wire;

pub struct Text;

impl Adapter for Text {
    fn wire(&self) -> Wire {
        Wire::Text
    }

    fn exited(&mut self, code: i32) -> Option<Event> {
        (code == 0).then_some(Event::Done(None))
    }
}
