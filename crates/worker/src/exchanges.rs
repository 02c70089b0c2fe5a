//! The exchanges that a worker takes steps from.
//!
//! An agent can reach the server if the worker can, and could send a ticket for a parcel of its own making, to be run
//! outside the sandbox. So a worker never lets a ticket choose among exchanges that it does not know.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use ralph_files::atomic::AtomicFile;
use ralph_ipc::Home;
use ralph_model::text;

use crate::Unfit;

pub struct Exchanges {
    known: OnceLock<Vec<String>>,
    /// Has the first exchange that the worker has used.
    file: PathBuf,
}

impl Exchanges {
    /// Blocking.
    pub fn load(home: &Home, given: Vec<String>) -> Result<Self> {
        let file = home.root().join("exchange");
        let known = match fs::read_to_string(&file) {
            _ if !given.is_empty() => OnceLock::from(given),
            Ok(first) => OnceLock::from(vec![first.trim().to_owned()]),
            Err(error) if error.kind() == ErrorKind::NotFound => OnceLock::new(),
            Err(error) => {
                return Err(error).with_context(|| format!("cannot read {}", file.display()));
            }
        };
        Ok(Self { known, file })
    }

    pub fn allow(&self, url: &str) -> Result<(), Unfit> {
        let is_same = |known: &String| known.trim_end_matches('/') == url.trim_end_matches('/');
        match self.known.get() {
            Some(known) if !known.iter().any(is_same) => Err(Unfit(format!(
                "takes steps only from the exchange {}; start it with `--exchange {}`",
                text::first_few(known),
                text::line(url, 500)
            ))),
            _ => Ok(()),
        }
    }

    /// Keeps to `url` from now on, unless the worker knows its exchanges already. Blocking.
    pub fn keep_to(&self, url: &str) -> io::Result<()> {
        match self.known.set(vec![url.to_owned()]) {
            Ok(()) => AtomicFile::at(&self.file).write(format!("{url}\n")),
            Err(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_keeps_to_its_first_exchange_until_it_is_given_others() {
        let dir = tempfile::tempdir().unwrap();
        let load = |given: &[&str]| {
            Exchanges::load(
                &Home::at(dir.path()),
                given.iter().map(|it| it.to_string()).collect(),
            )
            .unwrap()
        };
        let allowed = |it: &Exchanges| ["/a.git", "/b.git"].map(|url| it.allow(url).is_ok());

        let first = load(&[]);
        assert_eq!(allowed(&first), [true, true]);
        first.keep_to("/a.git").unwrap();
        first.keep_to("/b.git").unwrap();
        assert_eq!(allowed(&first), [true, false]);
        assert_eq!(allowed(&load(&[])), [true, false]);
        assert_eq!(allowed(&load(&["/b.git/"])), [false, true]);
    }
}
