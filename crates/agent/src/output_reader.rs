//! Reading an agent's pipes into its transcript, its log and its readings.

use std::future::pending;
use std::pin::pin;

use jiff::Timestamp;
use ralph_model::Env;
use ralph_model::settings::Protocol;
use ralph_model::step::StepReading;
use ralph_model::turn::Usage;
use ralph_process::{Log, ProcessTree};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};

use crate::adapter::acp;
use crate::event::AgentEvent;
use crate::json_lines::{Line, Lines};
use crate::session_files::SessionFollower;
use crate::transcript::Transcript;

const READ_BYTES: usize = 64 << 10;
/// As much as a pipe can be made to hold.
const PIPE_BYTES: usize = 1 << 20;

pub struct OutputReader<'a> {
    pub transcript: Transcript,
    stdout: Pipe,
    stderr: Pipe,
    lines: Lines,
    /// The ACP client's share of stdout.
    client: Option<mpsc::UnboundedSender<String>>,
    /// Whether a text agent has exited, so that what comes now is from something that it left running.
    message_is_whole: bool,
    log: Option<Log>,
    session: SessionFollower,
    /// The usage of the step's earlier start of the agent, if there was one.
    used_before: Usage,
    readings: &'a watch::Sender<StepReading>,
}

impl<'a> OutputReader<'a> {
    pub fn new(
        transcript: Transcript,
        env: &Env,
        log: Option<Log>,
        readings: &'a watch::Sender<StepReading>,
    ) -> Self {
        let reader = Self {
            transcript,
            stdout: Pipe::default(),
            stderr: Pipe::default(),
            lines: Lines::default(),
            client: None,
            message_is_whole: false,
            log,
            session: SessionFollower::new(env),
            used_before: readings.borrow().usage,
            readings,
        };
        reader.send_reading();
        reader
    }

    /// Takes the tree's output. Returns the lines that are for an ACP client.
    pub fn attach(&mut self, tree: &mut ProcessTree) -> mpsc::UnboundedReceiver<String> {
        self.stdout.source = tree.stdout.take();
        self.stderr.source = tree.stderr.take();
        let (client, for_client) = mpsc::unbounded_channel();
        self.client = (self.transcript.protocol == Protocol::Acp).then_some(client);
        for_client
    }

    /// Reads until `stop` is ready.
    pub async fn until<T>(&mut self, stop: impl Future<Output = T>) -> T {
        let mut stop = pin!(stop);
        loop {
            let reading = async {
                tokio::select! {
                    () = self.stdout.read() => {}
                    () = self.stderr.read() => {}
                }
            };
            tokio::select! {
                biased;
                value = &mut stop => return value,
                () = self.session.due() => self.read_session().await,
                () = reading => self.process().await,
            }
        }
    }

    /// Takes what is in the pipes now. It never waits for more, since anything may be holding them open.
    pub async fn drain(&mut self) {
        for _ in 0..PIPE_BYTES / READ_BYTES {
            if [self.stdout.read_now(), self.stderr.read_now()] == [false; 2] {
                break;
            }
            self.process().await;
        }
    }

    /// Records that the program has exited. All that it wrote must have been drained.
    pub fn program_exited(&mut self) {
        self.transcript.flush(Timestamp::now());
        self.message_is_whole = self.transcript.protocol == Protocol::Text;
    }

    /// Drains and closes the pipes.
    pub async fn detach(&mut self) {
        self.drain().await;
        self.stdout = Pipe::default();
        self.stderr = Pipe::default();
        self.process().await;
        self.transcript.flush(Timestamp::now());
        self.read_session().await;
    }

    /// Closes the log, and returns the transcript.
    pub async fn close(mut self) -> Transcript {
        self.publish().await;
        if let Some(log) = self.log {
            log.close().await;
        }
        self.transcript
    }

    async fn process(&mut self) {
        let now = Timestamp::now();
        let transcript = &mut self.transcript;
        let stdout = &mut self.stdout;
        if self.message_is_whole {
            transcript.log_only(&stdout.unread);
        } else if transcript.protocol == Protocol::Text {
            transcript.stdout(&Line::Plain(&stdout.unread), now);
        } else {
            let mut take_line = |line: Line<'_>| {
                transcript.stdout(&line, now);
                if let (Some(client), Line::Json(json)) = (&self.client, line)
                    && acp::client::is_for_client(&json)
                {
                    // It fails only once the client has finished.
                    client.send(json.to_string()).ok();
                }
            };
            self.lines.push(&stdout.unread, &mut take_line);
            if stdout.source.is_none() {
                self.lines.end_line(&mut take_line);
                self.client = None;
            }
        }
        transcript.stderr(&self.stderr.unread, now);
        stdout.unread.clear();
        self.stderr.unread.clear();
        if let Some(session) = transcript.session.take() {
            self.session.follow(session);
        }
        self.publish().await;
        // A flood must not keep the daemon's one thread from its other work.
        tokio::task::yield_now().await;
    }

    async fn read_session(&mut self) {
        for call in self.session.read().await {
            let now = Timestamp::now();
            self.transcript.apply(AgentEvent::ModelCall(call), now);
            self.transcript.apply(AgentEvent::Working, now);
        }
        self.send_reading();
    }

    async fn publish(&mut self) {
        self.send_reading();
        let text = self.transcript.take_log();
        if let Some(log) = &mut self.log {
            log.write(&text).await;
        }
    }

    fn send_reading(&self) {
        let mut new = self.transcript.reading();
        new.usage += self.used_before;
        self.readings.send_if_modified(|reading| {
            // An agent that is asked again is silent only since the last output of its first start.
            new.last_output = new.last_output.or(reading.last_output);
            std::mem::replace(reading, new) != *reading
        });
    }
}

#[derive(Default)]
struct Pipe {
    /// `None` once it has closed.
    source: Option<pipe::Receiver>,
    unread: Vec<u8>,
}

impl Pipe {
    /// Waits for bytes or for the pipe's end, and for ever after that. Cancel-safe.
    async fn read(&mut self) {
        let Some(source) = &mut self.source else {
            return pending().await;
        };
        self.unread.reserve(READ_BYTES);
        if !matches!(source.read_buf(&mut self.unread).await, Ok(1..)) {
            self.source = None;
        }
    }

    /// Reads without waiting, and returns whether there was anything. It bypasses tokio, which may not know yet.
    fn read_now(&mut self) -> bool {
        let Some(source) = &self.source else {
            return false;
        };
        self.unread.resize(READ_BYTES, 0);
        let count = nix::unistd::read(source, &mut self.unread).unwrap_or(0);
        self.unread.truncate(count);
        count > 0
    }
}
