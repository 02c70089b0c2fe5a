//! Everything that is known about a turn, folded from its output in bounded memory.

use std::path::Path;

use jiff::Timestamp;
use ralph_ipc::text;
use ralph_ipc::turn::Allowance;
use ralph_process::Exit;
use serde_json::Value;

use crate::adapter::{Adapter, Wire};
use crate::event::Event;
use crate::lines::Line;
use crate::meter::Meter;
use crate::meter::sessions::Session;
use crate::outage::{Evidence, Failure};
use crate::output::{RetryFilter, Tail};
use crate::repeat::Repeats;
use crate::{Ending, Pulse, Turn};

const MESSAGE_BYTES: usize = 256 << 10;
const LAST_WORDS_BYTES: usize = 16 << 10;

pub struct Transcript {
    adapter: Box<dyn Adapter>,
    /// Where the agent works, with a final slash.
    dir: String,
    /// The latest message; for a text agent, its stdout.
    message: Tail,
    message_ended: bool,
    /// Stdout that is no part of the protocol.
    stray: Unstructured,
    stderr: Unstructured,
    spoke_protocol: bool,
    last_output: Option<Timestamp>,
    repeats: Repeats,
    outcome: Option<Result<String, Failure>>,
    pub meter: Meter,
    /// One that the agent has named, until the listener takes it.
    pub session: Option<Session>,
    pub allowance: Option<Allowance>,
    log: LogText,
}

struct Unstructured {
    tail: Tail,
    retries: RetryFilter,
}

impl Unstructured {
    fn new() -> Self {
        Self { tail: Tail::new(LAST_WORDS_BYTES), retries: RetryFilter::default() }
    }
}

impl Transcript {
    pub fn new(adapter: Box<dyn Adapter>, dir: &Path) -> Self {
        Self {
            adapter,
            dir: dir.join("").display().to_string(),
            message: Tail::new(MESSAGE_BYTES),
            message_ended: false,
            stray: Unstructured::new(),
            stderr: Unstructured::new(),
            spoke_protocol: false,
            last_output: None,
            repeats: Repeats::default(),
            outcome: None,
            meter: Meter::default(),
            session: None,
            allowance: None,
            log: LogText::default(),
        }
    }

    pub fn wire(&self) -> Wire {
        self.adapter.wire()
    }

    pub fn stdout(&mut self, line: &Line<'_>, now: Timestamp) {
        match line {
            Line::Json(json) => self.decode(json, now),
            Line::Plain(bytes) => {
                if self.wire() == Wire::Text {
                    self.message.push(bytes);
                }
                self.stray.tail.push(bytes);
                self.log.push(bytes);
                if self.last_output != Some(now) && self.stray.retries.is_work(bytes) {
                    self.last_output = Some(now);
                }
            }
            Line::Unreadable => {
                self.log.line("(a line of JSON that is broken or too long was skipped)");
                self.last_output = Some(now);
            }
        }
    }

    pub fn stderr(&mut self, bytes: &[u8], now: Timestamp) {
        let mut events = Vec::new();
        let bytes = &*self.adapter.decode_stderr(bytes, &mut events);
        events.into_iter().for_each(|event| self.apply(event, now));
        self.stderr.tail.push(bytes);
        self.log.push(bytes);
        if self.stderr.retries.is_work(bytes) {
            self.last_output = Some(now);
        }
    }

    /// Output that is only for the log.
    pub fn aside(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
    }

    pub fn exited(&mut self, exit: Exit, now: Timestamp) {
        if let Exit::Code(code) = exit
            && !matches!(self.outcome, Some(Ok(_)))
            && let Some(event) = self.adapter.exited(code)
        {
            self.apply(event, now);
        }
    }

    fn decode(&mut self, line: &Value, now: Timestamp) {
        self.spoke_protocol = true;
        let mut events = Vec::new();
        self.adapter.decode(line, &mut events);
        for event in events {
            self.apply(event, now);
        }
    }

    pub fn apply(&mut self, event: Event, now: Timestamp) {
        if matches!(event, Event::Working | Event::Text(_) | Event::Call(_) | Event::Returned { .. }) {
            self.last_output = Some(now);
        }
        match event {
            Event::Working => {}
            Event::Text(piece) => {
                if !piece.trim().is_empty() && std::mem::take(&mut self.message_ended) {
                    self.message.clear();
                }
                self.message.push(piece.as_bytes());
                self.log.push(text::printable(&piece).as_bytes());
            }
            Event::Replay(piece) => self.message.push(piece.as_bytes()),
            Event::EndOfMessage => {
                self.message_ended = true;
                self.log.end_line();
            }
            Event::Call(call) => {
                let call = call.relative_to(&self.dir);
                self.message_ended = true;
                self.log.line(&format!("→ {}", call.label));
                self.repeats.called(call);
            }
            Event::Returned { id, output } => self.repeats.returned(&id, output, now),
            Event::Notice(notice) => self.log.line(&text::line(&notice, 600)),
            Event::ModelCall(call) => self.meter.count(&call),
            Event::Total(total) => self.meter.total(total),
            Event::Session(session) => self.session = Some(session),
            Event::Allowance(allowance) => self.allowance = Some(allowance),
            Event::Done(stated) => {
                let last = self.message.text();
                if let Some(stated) = stated.as_ref().filter(|stated| stated.trim() != last.trim()) {
                    self.log.line(&text::printable(stated));
                }
                self.log.end_line();
                let stated = stated.map(|stated| text::tail(&stated, MESSAGE_BYTES).into_owned());
                self.outcome = Some(Ok(stated.unwrap_or(last)));
            }
            // What an agent says while it is being ended does not undo its result.
            Event::Failed(_) if matches!(self.outcome, Some(Ok(_))) => {}
            Event::Failed(failure) => self.outcome = Some(Err(failure)),
            Event::Resumed => self.outcome = None,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.is_some()
    }

    pub fn pulse(&self) -> Pulse {
        Pulse {
            last_output: self.last_output,
            repeat: self.repeats.current().cloned(),
            finished: self.is_finished(),
            usage: self.meter.usage(),
        }
    }

    /// What there is to add to the log since the last call.
    pub fn take_log(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.log.unwritten)
    }

    /// Closes the log's text with why the turn did not finish.
    pub fn note(&mut self, ending: &Ending) {
        match ending {
            Ending::Finished { .. } => self.log.end_line(),
            Ending::Failed { reason } => self.log.line(&format!("The turn failed: {reason}")),
            Ending::Out(outage) => self.log.line(&format!("The agent is out: {}", outage.message)),
            Ending::TimedOut => self.log.line("The turn reached its time limit."),
            Ending::Cancelled => self.log.line("The turn was ended."),
        }
    }

    /// The final message, or what went wrong.
    pub fn outcome(&self, turn: &Turn, exit: Exit) -> Result<String, Box<Evidence>> {
        let failure = match self.outcome.clone() {
            Some(Ok(message)) => return Ok(message),
            Some(Err(failure)) => failure,
            None => Failure::default(),
        };
        Err(Box::new(Evidence {
            failure,
            exit,
            name: turn.agent.name.clone(),
            stdout: self.stray.tail.text(),
            stderr: self.stderr.tail.text(),
            prompt: turn.prompt.clone(),
            spoke_protocol: self.spoke_protocol,
            wire: self.wire(),
        }))
    }
}

/// The text for the log that has not been written yet.
#[derive(Default)]
struct LogText {
    unwritten: Vec<u8>,
    in_line: bool,
}

impl LogText {
    fn push(&mut self, bytes: &[u8]) {
        self.in_line = bytes.last().map_or(self.in_line, |&last| last != b'\n');
        self.unwritten.extend_from_slice(bytes);
    }

    fn end_line(&mut self) {
        if self.in_line {
            self.push(b"\n");
        }
    }

    fn line(&mut self, line: &str) {
        self.end_line();
        self.push(line.as_bytes());
        self.end_line();
    }
}

#[cfg(test)]
mod tests;
