//! An HTTP server on 127.0.0.1 that imitates a service, and records its requests.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::Value;

use super::eventually;

/// The status with which a request is recorded that got no answer.
const LOST: u16 = 999;

/// A server that answers requests until it is dropped.
pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<(Request, u16)>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path, with its query.
    pub path: String,
    /// The headers, by their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// The body, for when it is not text.
    pub bytes: Vec<u8>,
    pub at: Instant,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

pub struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self::bytes(status, body.to_string().into_bytes())
    }

    pub fn bytes(status: u16, body: Vec<u8>) -> Self {
        Self {
            status,
            headers: String::new(),
            body,
        }
    }

    /// Closes the connection with no answer.
    pub fn lost() -> Self {
        Self::new(LOST, "")
    }

    pub fn header(self, line: &str) -> Self {
        Self {
            headers: format!("{}{line}\r\n", self.headers),
            ..self
        }
    }
}

impl Server {
    pub fn start(respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let server = Self {
            address: listener.local_addr().expect("an address"),
            requests: Arc::default(),
        };
        let requests = Arc::downgrade(&server.requests);
        let respond = Arc::new(respond);
        thread::spawn(move || {
            for mut stream in listener
                .incoming()
                .flatten()
                .take_while(|_| requests.strong_count() > 0)
            {
                let requests = requests.clone();
                let respond = respond.clone();
                thread::spawn(move || {
                    let request = read(&stream)?;
                    let Response {
                        status,
                        headers,
                        body,
                    } = respond(&request);
                    requests
                        .upgrade()?
                        .lock()
                        .expect("a log")
                        .push((request, status));
                    if status == LOST {
                        return None;
                    }
                    let length = body.len();
                    let head = format!(
                        "HTTP/1.1 {status} \r\n{headers}Content-Length: {length}\r\nConnection: close"
                    );
                    stream
                        .write_all(&[head.as_bytes(), b"\r\n\r\n", &body].concat())
                        .ok()
                });
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Returns every request that has been answered, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.requests
            .lock()
            .expect("a log")
            .iter()
            .map(|(request, _)| request.clone())
            .collect()
    }

    /// Returns the requests that were answered with success.
    pub fn accepted(&self) -> Vec<Request> {
        let requests = self.requests.lock().expect("a log");
        requests
            .iter()
            .filter(|(_, status)| *status < 300)
            .map(|(request, _)| request.clone())
            .collect()
    }

    /// Waits for an accepted request that has `text` in its path or body, and returns the first.
    #[track_caller]
    pub fn await_request(&self, text: &str) -> Request {
        let has_it = |request: &Request| request.path.contains(text) || request.body.contains(text);
        eventually(&format!("a request with {text:?}"), || {
            self.accepted().into_iter().find(has_it)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.requests = Arc::default();
        TcpStream::connect(self.address).ok();
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next()?, words.next()?);
    let header = |line: String| {
        line.split_once(": ")
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let length = headers.get("content-length").map_or("0", String::as_str);
    let mut bytes = vec![0; length.parse().ok()?];
    reader.read_exact(&mut bytes).ok()?;
    Some(Request {
        method,
        path,
        headers,
        body: String::from_utf8_lossy(&bytes).into_owned(),
        bytes,
        at: Instant::now(),
    })
}
