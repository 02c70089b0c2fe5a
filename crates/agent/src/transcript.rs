//! Everything that is known about a turn, folded from its output in bounded memory.

use jiff::Timestamp;

use ralph_model::reply::ReplyForm;
use ralph_model::settings::Protocol;
use ralph_model::step::{StepEnding, StepReading};
use ralph_model::text;
use ralph_model::turn::QuotaUsage;
use ralph_process::Exit;
use serde_json::Value;

use crate::adapter::{self, Adapter};
use crate::event::{AgentEvent, Session};
use crate::json_lines::Line;
use crate::masker::Masker;
use crate::outage::{AgentError, ApparentEnding, Evidence};
use crate::plain_output::{PlainOutput, Tail};
use crate::repeated_calls::RepeatCounter;
use crate::tool_timeouts::ToolTimeouts;
use crate::turn::Turn;
use crate::usage::UsageMeter;
use crate::{claim, json_reply};

const MESSAGE_BYTES: usize = 256 << 10;
const TOOL_OUTPUT_BYTES: usize = 512 << 10;

pub struct Transcript {
    pub protocol: Protocol,
    adapter: Box<dyn Adapter>,
    masker: Masker,
    prompt: String,
    /// The JSON that the turn is for. Without one, its answer is a claim.
    form: Option<ReplyForm>,
    /// Where the agent works, with a final slash.
    dir: String,
    /// The latest message; for a text agent, its stdout.
    pub message: Tail<MESSAGE_BYTES>,
    message_ended: bool,
    /// The latest lines of the protocol that held a tool's result.
    pub tool_output: Tail<TOOL_OUTPUT_BYTES>,
    /// Stdout that is no part of the protocol.
    stray: PlainOutput,
    stderr: PlainOutput,
    /// Whether the model has called a tool or streamed tokens.
    worked: bool,
    last_output: Option<Timestamp>,
    repeats: RepeatCounter,
    waits: ToolTimeouts,
    outcome: Option<Result<String, AgentError>>,
    /// Whether the outcome is a message that is no answer, and the agent goes on.
    is_interim: bool,
    pub meter: UsageMeter,
    /// The session that the agent has named, until the reader takes it.
    pub session: Option<Session>,
    pub quota_usage: Option<QuotaUsage>,
    log: LogText,
}

impl Transcript {
    pub fn new(turn: &Turn) -> Self {
        Self {
            protocol: turn.agent.protocol,
            adapter: adapter::of(turn.agent.protocol),
            masker: Masker::new(&turn.mask),
            prompt: turn.prompt.clone(),
            form: turn.reply,
            dir: turn.dir.join("").display().to_string(),
            message: Tail::default(),
            message_ended: false,
            tool_output: Tail::default(),
            stray: PlainOutput::default(),
            stderr: PlainOutput::default(),
            worked: false,
            last_output: None,
            repeats: RepeatCounter::default(),
            waits: ToolTimeouts::default(),
            outcome: None,
            is_interim: false,
            meter: UsageMeter::new(&turn.agent),
            session: None,
            quota_usage: None,
            log: LogText::default(),
        }
    }

    pub fn stdout(&mut self, line: &Line<'_>, now: Timestamp) {
        match line {
            Line::Json(json) => self.decode(json, now),
            Line::Plain(bytes) => {
                let masked = self.masker.stdout.push(bytes);
                self.keep_stdout(&masked);
                if self.last_output != Some(now) && self.stray.is_work(bytes) {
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
        if self.stderr.is_work(bytes) {
            self.last_output = Some(now);
        }
    }

    fn keep_stdout(&mut self, masked: &[u8]) {
        if self.protocol == Protocol::Text {
            self.message.push(masked);
        }
        self.stray.tail.push(masked);
        self.log.push(masked);
    }

    fn keep_stderr(&mut self, masked: &[u8]) {
        self.stderr.tail.push(masked);
        self.log.push(masked);
    }

    /// Passes on what was held back as the possible start of a secret, once the output has ended.
    pub fn flush(&mut self, now: Timestamp) {
        let stdout = self.masker.stdout.flush();
        let stderr = self.masker.stderr.flush();
        self.keep_stdout(&stdout);
        self.keep_stderr(&stderr);
        if let Some(rest) = self.masker.end_message() {
            self.fold(rest, now);
        }
    }

    /// Takes output that is only for the log, which masks it.
    pub fn log_only(&mut self, bytes: &[u8]) {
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
        let is_tool_result = |event: &AgentEvent| matches!(event, AgentEvent::Returned { .. });
        if events.iter().any(is_tool_result) {
            self.tool_output.push(line.to_string().as_bytes());
        }
        for event in events {
            self.apply(event, now);
        }
    }

    pub fn apply(&mut self, event: AgentEvent, now: Timestamp) {
        for masked in self.masker.event(event) {
            self.fold(masked, now);
        }
    }

    fn fold(&mut self, event: AgentEvent, now: Timestamp) {
        let is_work = matches!(event, AgentEvent::Generating | AgentEvent::Call(_));
        self.worked |= is_work;
        if is_work
            || matches!(
                event,
                AgentEvent::Working
                    | AgentEvent::Woken
                    | AgentEvent::Text(_)
                    | AgentEvent::Returned { .. }
            )
        {
            self.last_output = Some(now);
        }
        match event {
            AgentEvent::Working | AgentEvent::Generating => {}
            AgentEvent::Text(piece) => {
                if !piece.trim().is_empty() && std::mem::take(&mut self.message_ended) {
                    self.message.clear();
                }
                self.message.push(piece.as_bytes());
                // A carriage return stays, so that readers of the log can tell the states of a progress bar apart.
                let piece = piece.replace("\r\n", "\n");
                let states = Vec::from_iter(piece.split('\r').map(text::printable));
                self.log.push(states.join("\r").as_bytes());
            }
            AgentEvent::Replay(piece) => self.message.push(piece.as_bytes()),
            AgentEvent::EndOfMessage => {
                self.message_ended = true;
                self.log.end_line();
            }
            AgentEvent::Call(call) => {
                let call = call.relative_to(&self.dir);
                self.message_ended = true;
                self.log.line(&format!("→ {}", call.label));
                if let Some(timeout) = call.timeout {
                    self.waits.called(call.id.clone(), timeout, now);
                }
                self.repeats.called(call);
                self.meter.saw_tool_call();
            }
            AgentEvent::Waiting { id, timeout } => self.waits.called(id, timeout, now),
            AgentEvent::Returned { id, output } => {
                self.waits.returned(&id);
                self.repeats.returned(&id, output, now);
            }
            AgentEvent::Notice(notice) => self.log.line(&text::line(&notice, 600)),
            AgentEvent::ModelCall(call) => self.meter.count(&call),
            AgentEvent::Total(total) => self.meter.set_total(total),
            AgentEvent::Session(session) => self.session = Some(session),
            AgentEvent::QuotaUsage(quota_usage) => self.quota_usage = Some(quota_usage),
            AgentEvent::Done(stated) => {
                self.conclude(stated);
                self.is_interim = false;
            }
            AgentEvent::Interim { message, timeout } => {
                self.conclude(message);
                self.is_interim = !self.has_answer();
                self.waits.idle(timeout, now);
            }
            AgentEvent::Woken => {
                self.is_interim = matches!(self.outcome, Some(Ok(_))) && !self.has_answer();
                self.waits.woken();
            }
            // What an agent says while it is being ended does not undo its result.
            AgentEvent::Failed(_) if matches!(self.outcome, Some(Ok(_))) && !self.is_interim => {}
            AgentEvent::Failed(failure) => {
                self.outcome = Some(Err(failure));
                self.is_interim = false;
            }
            AgentEvent::Resumed => {
                self.outcome = None;
                self.is_interim = false;
            }
        }
    }

    /// Takes a result. Of several, the last answer stands, or else the longest: a model that is woken after it
    /// has answered adds a remark.
    fn conclude(&mut self, stated: Option<String>) {
        let last = self.message.text();
        if let Some(stated) = &stated
            && stated.trim() != last.trim()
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

    /// Returns the end of all that the agent and its tools have written, with lines and quotes unescaped.
    pub fn all_output(&self) -> String {
        let tools = self.tool_output.text();
        let tools = tools.replace(r"\n", "\n").replace("\\\"", "\"");
        let own = [self.stray.tail.text(), self.stderr.tail.text()];
        [tools, own.join("\n"), self.message.text()].join("\n")
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.is_some() && !self.is_interim
    }

    pub fn reading(&self) -> StepReading {
        StepReading {
            last_output: self.last_output,
            repeat: self.repeats.current().cloned(),
            waits_until: self.waits.until(),
            finished: self.is_finished(),
            usage: self.meter.usage(),
        }
    }

    /// Returns the text for the log that has come since the last call.
    pub fn take_log(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.log.unwritten)
    }

    /// Closes the log's text with why the turn did not finish.
    pub fn log_ending(&mut self, ending: &StepEnding) {
        let line = match ending {
            StepEnding::Finished { .. } => return self.log.end_line(),
            StepEnding::Failed { reason, .. } => &format!("The turn failed: {reason}"),
            StepEnding::Out(outage) => &format!("The agent is out: {}", outage.message),
            StepEnding::TimedOut => "The turn reached its time limit.",
            StepEnding::Cancelled => "The turn was ended.",
        };
        self.log.line(line);
    }

    /// Returns the final message if a model clearly gave it, or else the evidence to classify the turn by.
    pub fn outcome(&self, turn: &Turn, exit: Exit) -> Result<String, Box<Evidence>> {
        let apparent = match self.outcome.clone().filter(|_| !self.is_interim) {
            Some(Ok(message))
                if self.worked || self.meter.usage().output_tokens > 0 || self.has_answer() =>
            {
                return Ok(message);
            }
            Some(Ok(message)) => ApparentEnding::Success(message),
            Some(Err(failure)) => ApparentEnding::Error(failure),
            None => ApparentEnding::Error(AgentError::default()),
        };
        Err(self.evidence(apparent, turn, exit))
    }

    pub fn evidence(&self, apparent: ApparentEnding, turn: &Turn, exit: Exit) -> Box<Evidence> {
        Box::new(Evidence {
            apparent,
            exit,
            name: turn.agent.name.clone(),
            worked: self.worked,
            message: self.message.text(),
            stdout: self.stray.tail.text(),
            stderr: self.stderr.tail.text(),
            prompt: turn.prompt.clone(),
            protocol: self.protocol,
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
