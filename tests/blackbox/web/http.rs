//! A minimal HTTP client. Unlike a library's, it can send wrong headers and stop reading at any
//! point.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::Value;

const TIMEOUT: Duration = Duration::from_mins(1);

/// An answer whose body is still to be read.
pub struct Reply {
    pub status: u16,
    /// The status line and the headers, in lower case.
    pub head: String,
    pub body: BufReader<TcpStream>,
}

/// Sends `request`, which is a method and a path. `Host` is `host` unless `headers` have one.
pub fn send(host: &str, request: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let mut text = format!("{request} HTTP/1.1\r\nContent-Length: {}\r\n", body.len());
    let usual = headers
        .iter()
        .all(|(name, _)| *name != "Host")
        .then_some(("Host", host));
    for (name, value) in headers.iter().chain(&usual) {
        write!(text, "{name}: {value}\r\n").unwrap();
    }
    let mut stream = TcpStream::connect(host).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
        .write_all(format!("{text}\r\n{body}").as_bytes())
        .unwrap();

    let mut body = BufReader::new(stream);
    let lines = body
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    Reply {
        status: head.split(' ').nth(1).unwrap().parse().unwrap(),
        head,
        body,
    }
}

impl Reply {
    pub fn text(self) -> String {
        let length = self
            .head
            .lines()
            .find_map(|line| line.strip_prefix("content-length:"))
            .unwrap();
        std::io::read_to_string(self.body.take(length.trim().parse().unwrap())).unwrap()
    }

    /// Asserts the status, and returns the body.
    #[track_caller]
    pub fn expect_status(self, status: u16) -> String {
        let found = self.status;
        let text = self.text();
        assert_eq!(found, status, "{text}");
        text
    }

    /// Reads a feed up to the next `part` that `matches` accepts. No event is split between chunks,
    /// so the lines of the chunks' framing can be skipped.
    pub fn part(&mut self, part: &str, mut matches: impl FnMut(&Value) -> bool) -> Value {
        let began = std::time::Instant::now();
        let mut lines = self.body.by_ref().lines().map(Result::unwrap);
        while let Some(line) = lines.next().filter(|_| began.elapsed() < TIMEOUT) {
            if line.strip_prefix("event: ") == Some(part) {
                let data = serde_json::from_str(&lines.next().unwrap()["data: ".len()..]).unwrap();
                if matches(&data) {
                    return data;
                }
            }
        }
        panic!("the feed had no such `{part}`");
    }
}
