//! Git over HTTP, through `git http-backend`.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use crate::support::server::{Request, Response};

/// Builds a git command for the repositories in `folder`, with nothing from this machine's settings.
pub fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear();
    git.env("PATH", "/usr/bin:/bin")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

pub fn serve(folder: &Path, request: &Request) -> Response {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    let mut input = tempfile::tempfile().expect("a file");
    input
        .write_all(&request.bytes)
        .and_then(|()| input.rewind())
        .expect("the request");
    let variables = [
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "owner"),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ];
    let mut backend = git(folder);
    backend
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", folder)
        .envs(variables);
    let output = backend.stdin(input).output().expect("git").stdout;
    let end = output
        .windows(4)
        .position(|it| it == b"\r\n\r\n")
        .expect("headers");
    let head = String::from_utf8_lossy(&output[..end]);
    let status = head
        .lines()
        .find_map(|line| line.strip_prefix("Status: ")?.get(..3)?.parse().ok());
    let response = Response::bytes(status.unwrap_or(200), output[end + 4..].to_vec());
    head.lines().fold(response, Response::header)
}
