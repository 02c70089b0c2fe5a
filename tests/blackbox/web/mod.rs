//! `ralph web`. The tests that need Chromium and ChromeDriver run only with `--ignored`.

mod browser;
mod chromium;
mod http;
#[path = "../../../benches/targets/long_run.rs"]
mod long_run;
mod server;
mod speed;

use serde_json::Value;

use self::http::Reply;
use crate::support::*;

/// A `ralph web` that is serving.
struct Site<'p> {
    server: Running<'p>,
    /// The address that the server printed, with its token.
    address: String,
    host: String,
    token: String,
}

impl<'p> Site<'p> {
    fn serve(p: &'p Project, flags: &[&str]) -> Self {
        let server = p.spawn(&mut p.ralph_command(&[&["web", "--port", "0"], flags].concat()));
        let address = eventually("an address", || {
            Some(server.stdout().split_once('\n')?.0.to_owned())
        });
        let (host, token) = address
            .strip_prefix("http://")
            .unwrap()
            .split_once("/?token=")
            .unwrap();
        Self {
            server,
            host: host.to_owned(),
            token: token.to_owned(),
            address,
        }
    }

    fn with_token(&self, path: &str) -> String {
        format!("{path}?token={}", self.token)
    }

    fn get(&self, path: &str) -> Reply {
        http::send(
            &self.host,
            &format!("GET {}", self.with_token(path)),
            &[],
            "",
        )
    }

    fn control(&self, run: &str, order: &Value) -> Reply {
        let path = self.with_token(&format!("/api/runs/{run}/control"));
        http::send(&self.host, &format!("POST {path}"), &[], &order.to_string())
    }
}
