//! As much HTTP as the agents need: one request a connection, and server-sent events in reply.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

pub struct Request {
    /// The path, without the query.
    pub path: String,
    pub body: Value,
}

pub enum Response {
    Stream(Vec<Value>),
    /// The first of the events, then silence until the client hangs up.
    Stalled(Vec<Value>),
    TooManyRequests {
        headers: Vec<String>,
        body: Value,
    },
    NotFound,
}

impl Request {
    pub fn read(connection: &TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(connection);
        let head: Vec<_> = (&mut reader)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let path = head
            .first()
            .and_then(|line| line.split([' ', '?']).nth(1))
            .unwrap_or_default();
        let length = head.iter().find_map(|line| {
            line.to_ascii_lowercase()
                .strip_prefix("content-length:")?
                .trim()
                .parse()
                .ok()
        });
        let body = match length {
            None | Some(0) => Value::Null,
            Some(length) => serde_json::from_reader(reader.take(length))?,
        };
        Ok(Self {
            path: path.to_owned(),
            body,
        })
    }
}

impl Response {
    pub fn write(&self, mut connection: &TcpStream) -> io::Result<()> {
        match self {
            Self::Stream(events) => stream(connection, events),
            Self::Stalled(events) => {
                stream(connection, &events[..1])?;
                io::copy(&mut connection, &mut io::sink()).map(drop)
            }
            Self::TooManyRequests { headers, body } => send(
                connection,
                "429 Too Many Requests",
                "application/json",
                headers,
                &body.to_string(),
            ),
            Self::NotFound => send(connection, "404 Not Found", "application/json", &[], "{}"),
        }
    }
}

fn stream(connection: &TcpStream, events: &[Value]) -> io::Result<()> {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    send(
        connection,
        "200 OK",
        "text/event-stream",
        &[],
        &events.iter().map(frame).collect::<String>(),
    )
}

fn send(
    mut connection: &TcpStream,
    status: &str,
    kind: &str,
    headers: &[String],
    body: &str,
) -> io::Result<()> {
    let head = [
        format!("HTTP/1.1 {status}"),
        format!("content-type: {kind}"),
        "connection: close".to_owned(),
    ];
    let head = [&head, headers].concat().join("\r\n");
    connection.write_all(format!("{head}\r\n\r\n{body}").as_bytes())
}
