//! Everything that is known about a turn, folded from its output in bounded memory.

use std::path::Path;

use jiff::Timestamp;
use ralph_model::mask::Mask;
use ralph_model::reply::ReplyForm;
use ralph_model::step::{StepEnding, StepReading};
use ralph_model::text;
use ralph_model::turn::Allowance;
use ralph_process::Exit;
use serde_json::Value;

use crate::adapter::Adapter;
use crate::event::{Event, Session};
use crate::json_lines::Line;
use crate::masker::Masker;
use crate::outage::{Close, Evidence, Failure};
use crate::plain_output::{RetryFilter, Tail};
use crate::repeated_calls::Repeats;
use crate::tool_timeouts::Waits;
use crate::transport::Wire;
use crate::turn::Turn;
use crate::usage::Meter;
use crate::{claim, json_reply};

const MESSAGE_BYTES: usize = 256 << 10;
const TOOL_OUTPUT_BYTES: usize = 512 << 10;
const LAST_WORDS_BYTES: usize = 16 << 10;

/// What a turn's answer is checked against.
pub struct Heard {
    /// The latest message, finished or not.
    pub message: String,
    /// The latest lines of the protocol that held a tool's result.
    pub tool_output: String,
}

pub struct Transcript {
    adapter: Box<dyn Adapter>,
    masker: Masker,
    prompt: String,
    /// The JSON that the turn is for. Without one, its answer is a claim.
    form: Option<ReplyForm>,
    /// Where the agent works, with a final slash.
    dir: String,
    /// The latest message; for a text agent, its stdout.
    message: Tail,
    message_ended: bool,
    tool_output: Tail,
    /// Stdout that is no part of the protocol.
    stray: Unstructured,
    stderr: Unstructured,
    /// The model has called a tool or streamed tokens.
    worked: bool,
    last_output: Option<Timestamp>,
    repeats: Repeats,
    waits: Waits,
    outcome: Option<Result<String, Failure>>,
    /// The outcome is a message that is no answer, and the agent goes on.
    is_interim: bool,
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
        Self {
            tail: Tail::new(LAST_WORDS_BYTES),
            retries: RetryFilter::default(),
        }
    }
}

impl Transcript {
    pub fn new(adapter: Box<dyn Adapter>, dir: &Path) -> Self {
        Self {
            adapter,
            masker: Masker::default(),
            prompt: String::new(),
            form: None,
            dir: dir.join("").display().to_string(),
            message: Tail::new(MESSAGE_BYTES),
            message_ended: false,
            tool_output: Tail::new(TOOL_OUTPUT_BYTES),
            stray: Unstructured::new(),
            stderr: Unstructured::new(),
            worked: false,
            last_output: None,
            repeats: Repeats::default(),
            waits: Waits::default(),
            outcome: None,
            is_interim: false,
            meter: Meter::default(),
            session: None,
            allowance: None,
            log: LogText::default(),
        }
    }

    pub fn expecting(self, form: Option<ReplyForm>, prompt: &str) -> Self {
        Self {
            form,
            prompt: prompt.to_owned(),
            ..self
        }
    }

    pub fn masking(self, mask: &Mask) -> Self {
        Self {
            masker: Masker::new(mask),
            ..self
        }
    }

    pub fn wire(&self) -> Wire {
        self.adapter.wire()
    }

    pub fn stdout(&mut self, line: &Line<'_>, now: Timestamp) {
        match line {
            Line::Json(json) => self.decode(json, now),
            Line::Plain(bytes) => {
                let masked = self.masker.stdout.push(bytes);
                self.keep_stdout(&masked);
                if self.last_output != Some(now) && self.stray.retries.is_work(bytes) {
                    self.last_output = Some(now);
                }
            }
            Line::Unreadable => {
                self.log
                    .line("(a line of JSON that is broken or too long was skipped)");
                self.last_output = Some(now);
            }
        }
    }

    pub fn stderr(&mut self, bytes: &[u8], now: Timestamp) {
        let mut events = Vec::new();
        let bytes = &*self.adapter.decode_stderr(bytes, &mut events);
        events.into_iter().for_each(|event| self.apply(event, now));
        let masked = self.masker.stderr.push(bytes);
        self.keep_stderr(&masked);
        if self.stderr.retries.is_work(bytes) {
            self.last_output = Some(now);
        }
    }

    fn keep_stdout(&mut self, masked: &[u8]) {
        if self.wire() == Wire::Text {
            self.message.push(masked);
        }
        self.stray.tail.push(masked);
        self.log.push(masked);
    }

    fn keep_stderr(&mut self, masked: &[u8]) {
        self.stderr.tail.push(masked);
        self.log.push(masked);
    }

    /// The output has ended, so what was held back as the start of a secret is none.
    pub fn flush(&mut self, now: Timestamp) {
        let stdout = self.masker.stdout.flush();
        let stderr = self.masker.stderr.flush();
        self.keep_stdout(&stdout);
        self.keep_stderr(&stderr);
        self.masker
            .end_message()
            .into_iter()
            .for_each(|rest| self.fold(rest, now));
    }

    /// Output that is only for the log, which masks it.
    pub fn aside(&mut self, bytes: &[u8]) {
        self.log.push(bytes);
    }

    pub fn exited(&mut self, exit: Exit, now: Timestamp) {
        if std::mem::take(&mut self.is_interim) && !exit.success() {
            self.outcome = None;
        }
        if let Exit::Code(code) = exit
            && !matches!(self.outcome, Some(Ok(_)))
            && let Some(event) = self.adapter.exited(code)
        {
            self.apply(event, now);
        }
    }

    fn decode(&mut self, line: &Value, now: Timestamp) {
        let mut events = Vec::new();
        self.adapter.decode(line, &mut events);
        if events
            .iter()
            .any(|event| matches!(event, Event::Returned { .. }))
        {
            self.tool_output.push(line.to_string().as_bytes());
        }
        for event in events {
            self.apply(event, now);
        }
    }

    pub fn apply(&mut self, event: Event, now: Timestamp) {
        self.masker
            .event(event)
            .for_each(|masked| self.fold(masked, now));
    }

    fn fold(&mut self, event: Event, now: Timestamp) {
        let is_work = matches!(event, Event::Generating | Event::Call(_));
        self.worked |= is_work;
        if is_work
            || matches!(
                event,
                Event::Working | Event::Woken | Event::Text(_) | Event::Returned { .. }
            )
        {
            self.last_output = Some(now);
        }
        match event {
            Event::Working | Event::Generating => {}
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
                if let Some(timeout) = call.timeout {
                    self.waits.called(call.id.clone(), timeout, now);
                }
                self.repeats.called(call);
                self.meter.saw_tool_call();
            }
            Event::Waiting { id, timeout } => self.waits.called(id, timeout, now),
            Event::Returned { id, output } => {
                self.waits.returned(&id);
                self.repeats.returned(&id, output, now);
            }
            Event::Notice(notice) => self.log.line(&text::line(&notice, 600)),
            Event::ModelCall(call) => self.meter.count(&call),
            Event::Total(total) => self.meter.total(total),
            Event::Session(session) => self.session = Some(session),
            Event::Allowance(allowance) => self.allowance = Some(allowance),
            Event::Done(stated) => {
                self.conclude(stated);
                self.is_interim = false;
            }
            Event::Interim { message, timeout } => {
                self.conclude(message);
                self.is_interim = !self.has_answer();
                self.waits.idle(timeout, now);
            }
            Event::Woken => {
                self.is_interim = matches!(self.outcome, Some(Ok(_))) && !self.has_answer();
                self.waits.woken();
            }
            // What an agent says while it is being ended does not undo its result.
            Event::Failed(_) if matches!(self.outcome, Some(Ok(_))) && !self.is_interim => {}
            Event::Failed(failure) => (self.outcome, self.is_interim) = (Some(Err(failure)), false),
            Event::Resumed => (self.outcome, self.is_interim) = (None, false),
        }
    }

    /// Takes a result. Of several, the last answer stands, or else the longest: a model that is woken after it
    /// has had its say adds a remark.
    fn conclude(&mut self, stated: Option<String>) {
        let last = self.message.text();
        if let Some(stated) = stated
            .as_ref()
            .filter(|stated| stated.trim() != last.trim())
        {
            self.log.line(&text::printable(stated));
        }
        self.log.end_line();
        let message = stated.map_or(last, |stated| {
            text::tail(&stated, MESSAGE_BYTES).into_owned()
        });
        let is_remark = matches!(&self.outcome, Some(Ok(earlier))
            if !self.is_answer(&message) && (self.has_answer() || earlier.len() > message.len()));
        if !is_remark {
            self.outcome = Some(Ok(message));
        }
    }

    /// Whether `message` is what the turn was started for.
    fn is_answer(&self, message: &str) -> bool {
        match self.form {
            Some(form) => json_reply::has_answer(form, message, &self.prompt),
            None => claim::is_conclusive(message, &self.prompt),
        }
    }

    fn has_answer(&self) -> bool {
        matches!(&self.outcome, Some(Ok(message)) if self.is_answer(message))
    }

    pub fn heard(&self) -> Heard {
        Heard {
            message: self.message.text(),
            tool_output: self.tool_output.text(),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.is_some() && !self.is_interim
    }

    pub fn pulse(&self) -> StepReading {
        StepReading {
            last_output: self.last_output,
            repeat: self.repeats.current().cloned(),
            waits_until: self.waits.until(),
            finished: self.is_finished(),
            usage: self.meter.usage(),
        }
    }

    /// What there is to add to the log since the last call.
    pub fn take_log(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.log.unwritten)
    }

    /// Closes the log's text with why the turn did not finish.
    pub fn note(&mut self, ending: &StepEnding) {
        match ending {
            StepEnding::Finished { .. } => self.log.end_line(),
            StepEnding::Failed { reason, .. } => {
                self.log.line(&format!("The turn failed: {reason}"))
            }
            StepEnding::Out(outage) => self
                .log
                .line(&format!("The agent is out: {}", outage.message)),
            StepEnding::TimedOut => self.log.line("The turn reached its time limit."),
            StepEnding::Cancelled => self.log.line("The turn was ended."),
        }
    }

    /// The final message if a model clearly gave it, or else what there is to go by.
    pub fn outcome(&self, turn: &Turn, exit: Exit) -> Result<String, Box<Evidence>> {
        let close = match self.outcome.clone().filter(|_| !self.is_interim) {
            Some(Ok(message))
                if self.worked || self.meter.usage().output_tokens > 0 || self.has_answer() =>
            {
                return Ok(message);
            }
            Some(Ok(message)) => Close::Success(message),
            Some(Err(failure)) => Close::Failure(failure),
            None => Close::Failure(Failure::default()),
        };
        Err(self.evidence(close, turn, exit))
    }

    pub fn evidence(&self, close: Close, turn: &Turn, exit: Exit) -> Box<Evidence> {
        Box::new(Evidence {
            close,
            exit,
            name: turn.agent.name.clone(),
            worked: self.worked,
            message: self.message.text(),
            stdout: self.stray.tail.text(),
            stderr: self.stderr.tail.text(),
            prompt: turn.prompt.clone(),
            wire: self.wire(),
        })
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
