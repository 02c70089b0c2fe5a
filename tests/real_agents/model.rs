//! A scripted model on 127.0.0.1, which speaks Anthropic's, OpenAI's and Google's APIs.
//!
//! Agents retry, and make calls of their own, so each reply follows from its request alone. The
//! model opens every turn by reading Ralph's variables through the agent's shell. The script then
//! gives that [`Turn`]'s moves, and the number of tool results in the request says which one is
//! next.

mod anthropic;
mod gemini;
mod http;
mod openai;
mod script;

use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{io, thread};

use jiff::Timestamp;
use serde_json::Value;

use self::http::{Request, Response};
use self::script::{Conversation, Reply};
pub use self::script::{Move, Turn};

/// The usage that every reply reports. The input includes the cached part.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;
const CACHED_TOKENS: u64 = 400;

/// One vendor's wire format.
trait Api {
    fn read(&self, body: &Value) -> Conversation;
    /// `serial` makes the reply's ids unique.
    fn stream(&self, reply: &Reply, serial: u64) -> Vec<Value>;
    fn usage_limit(&self, reset: Timestamp) -> Response;
}

type Script = dyn Fn(&Turn) -> Vec<Move> + Send + Sync;

/// A scripted model, which serves until the test's process ends.
pub struct Model {
    pub url: String,
    server: Arc<Server>,
}

struct Server {
    script: Box<Script>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    replies: u64,
    turns: Vec<Turn>,
    limit: Option<Limit>,
}

#[derive(Clone, Copy)]
enum Limit {
    /// Gives the reset from the time of the next request.
    Ahead(fn(Timestamp) -> Timestamp),
    Until(Timestamp),
}

impl Model {
    pub fn serve(script: impl Fn(&Turn) -> Vec<Move> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback is up");
        let url = format!(
            "http://{}",
            listener.local_addr().expect("the socket is bound")
        );
        let server = Arc::new(Server {
            script: Box::new(script),
            state: Mutex::default(),
        });
        let shared = server.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let server = shared.clone();
                // An agent that is killed hangs up at any point.
                thread::spawn(move || server.answer(&connection).ok());
            }
        });
        Self { url, server }
    }

    /// Refuses every request from the next one until `reset` of that one's time, however slowly the
    /// agent starts.
    pub fn impose_usage_limit(&self, reset: fn(Timestamp) -> Timestamp) {
        self.server.state().limit = Some(Limit::Ahead(reset));
    }

    /// When the allowance came back or will, once a request has been refused.
    pub fn reset(&self) -> Option<Timestamp> {
        match self.server.state().limit? {
            Limit::Ahead(_) => None,
            Limit::Until(reset) => Some(reset),
        }
    }

    /// The turns that have reached their last move, in that order.
    pub fn turns(&self) -> Vec<Turn> {
        self.server.state().turns.clone()
    }

    pub fn replies(&self) -> u64 {
        self.server.state().replies
    }
}

impl Server {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answer(&self, connection: &TcpStream) -> io::Result<()> {
        let request = Request::read(connection)?;
        self.respond(&request).write(connection)
    }

    fn respond(&self, request: &Request) -> Response {
        let api: &dyn Api = match request.path.rsplit(['/', ':']).next() {
            Some("messages") => &anthropic::Messages,
            Some("responses") => &openai::Responses,
            Some("streamGenerateContent") => &gemini::GenerateContent,
            _ => return Response::NotFound,
        };
        let mut state = self.state();
        if let Some(reset) = state.refuses_until(Timestamp::now()) {
            return api.usage_limit(reset);
        }
        let (reply, ended) = api.read(&request.body).reply(&self.script);
        state.turns.extend(ended);
        state.replies += 1;
        let events = api.stream(&reply, state.replies);
        if reply == Reply::Hang {
            Response::Stalled(events)
        } else {
            Response::Stream(events)
        }
    }
}

impl State {
    fn refuses_until(&mut self, now: Timestamp) -> Option<Timestamp> {
        let reset = match self.limit? {
            Limit::Ahead(reset) => reset(now),
            Limit::Until(reset) => reset,
        };
        self.limit = Some(Limit::Until(reset));
        (now < reset).then_some(reset)
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The text of a string, or of a list of parts that have a `text`.
fn text(content: &Value) -> String {
    let parts = items(content).filter_map(|part| part["text"].as_str());
    content
        .as_str()
        .into_iter()
        .chain(parts)
        .collect::<Vec<_>>()
        .join("\n")
}

fn names<'a>(tools: impl Iterator<Item = &'a Value>) -> Vec<String> {
    tools.map(|tool| text(&tool["name"])).collect()
}
