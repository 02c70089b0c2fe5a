//! Reading an agent's pipes into its transcript, its log and its pulse.

use std::future::pending;
use std::pin::pin;

use jiff::Timestamp;
use ralph_model::Env;
use ralph_model::step::StepReading;
use ralph_model::turn::Usage;
use ralph_process::{Log, Tree};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, watch};

use crate::adapter::acp;
use crate::event::Event;
use crate::json_lines::{Line, Lines};
use crate::session_files::Follower;
use crate::transcript::Transcript;
use crate::transport::Wire;

const READ_BYTES: usize = 64 << 10;
/// As much as a pipe can be made to hold.
const PIPE_BYTES: usize = 1 << 20;

pub struct Listener<'a> {
    pub transcript: Transcript,
    stdout: Pipe,
    stderr: Pipe,
    lines: Lines,
    /// The ACP client's share of stdout.
    client: Option<mpsc::UnboundedSender<String>>,
    /// A text agent has exited, so what comes now is from something that it left running.
    message_is_whole: bool,
    log: Option<Log>,
    session: Follower,
    /// What the pulse held of an earlier asking.
    used_before: Usage,
    pulse: &'a watch::Sender<StepReading>,
}

impl<'a> Listener<'a> {
    pub fn new(
        transcript: Transcript,
        env: &Env,
        log: Option<Log>,
        pulse: &'a watch::Sender<StepReading>,
    ) -> Self {
        let (stdout, stderr, lines) = Default::default();
        let session = Follower::new(env);
        let used_before = pulse.borrow().usage;
        let listener = Self {
            transcript,
            stdout,
            stderr,
            lines,
            client: None,
            message_is_whole: false,
            log,
            session,
            used_before,
            pulse,
        };
        listener.beat();
        listener
    }

    /// Takes the tree's output. Returns the lines that are for an ACP client.
    pub fn attach(&mut self, tree: &mut Tree) -> mpsc::UnboundedReceiver<String> {
        self.stdout.source = tree.stdout.take();
        self.stderr.source = tree.stderr.take();
        let (client, heard) = mpsc::unbounded_channel();
        self.client = (self.transcript.wire() == Wire::Acp).then_some(client);
        heard
    }

    /// Listens until `stop` is ready.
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
                () = reading => self.absorb().await,
            }
        }
    }

    /// Takes what is in the pipes now. It never waits for more, since anything may be holding them open.
    pub async fn drain(&mut self) {
        for _ in 0..PIPE_BYTES / READ_BYTES {
            if [self.stdout.read_now(), self.stderr.read_now()] == [false; 2] {
                break;
            }
            self.absorb().await;
        }
    }

    /// The program has exited, and all that it wrote has been drained.
    pub fn program_exited(&mut self) {
        self.transcript.flush(Timestamp::now());
        self.message_is_whole = self.transcript.wire() == Wire::Text;
    }

    /// Drains and closes the pipes.
    pub async fn detach(&mut self) {
        self.drain().await;
        (self.stdout, self.stderr) = Default::default();
        self.absorb().await;
        self.transcript.flush(Timestamp::now());
        self.read_session().await;
    }

    pub async fn close(mut self) {
        self.publish().await;
        if let Some(log) = self.log {
            log.close().await;
        }
    }

    async fn absorb(&mut self) {
        let now = Timestamp::now();
        let Self {
            transcript,
            client,
            stdout,
            stderr,
            ..
        } = self;
        if self.message_is_whole {
            transcript.aside(&stdout.unread);
        } else if transcript.wire() == Wire::Text {
            transcript.stdout(&Line::Plain(&stdout.unread), now);
        } else {
            let mut hear = |line: Line<'_>| {
                transcript.stdout(&line, now);
                if let (Some(client), Line::Json(json)) = (&client, line)
                    && acp::client::wants(&json)
                {
                    // It fails only once the client has finished.
                    client.send(json.to_string()).ok();
                }
            };
            self.lines.push(&stdout.unread, &mut hear);
            if stdout.source.is_none() {
                self.lines.end_line(&mut hear);
                *client = None;
            }
        }
        transcript.stderr(&stderr.unread, now);
        stdout.unread.clear();
        stderr.unread.clear();
        if let Some(session) = transcript.session.take() {
            self.session.follow(session);
        }
        self.publish().await;
        // A flood must not keep the daemon's one thread from its other work.
        tokio::task::yield_now().await;
    }

    async fn read_session(&mut self) {
        for call in self.session.read().await {
            self.transcript
                .apply(Event::ModelCall(call), Timestamp::now());
            self.transcript.apply(Event::Working, Timestamp::now());
        }
        self.beat();
    }

    async fn publish(&mut self) {
        self.beat();
        let text = self.transcript.take_log();
        if let Some(log) = &mut self.log {
            log.write(&text).await;
        }
    }

    fn beat(&self) {
        let mut new = self.transcript.pulse();
        new.usage += self.used_before;
        self.pulse.send_if_modified(|pulse| {
            // A second asking shares the first one's pulse, and starts no earlier than that fell silent.
            let new = StepReading {
                last_output: new.last_output.or(pulse.last_output),
                ..new
            };
            std::mem::replace(pulse, new) != *pulse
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

    /// Whether there was anything. It asks the kernel, as the runtime may not have heard of it yet.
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
