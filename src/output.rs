//! Standard output and error. Unlike `println!`, nothing here panics when the reader has gone.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use console::{Term, style};
use nix::errno::Errno;
use ralph_model::text;
use serde::Serialize;

/// The first failure to write to standard output, after which nothing more is written.
static FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn write(text: impl Display) {
    if is_closed() {
        return;
    }
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout
        .write_all(text.to_string().as_bytes())
        .and_then(|()| stdout.flush())
    {
        FAILURE.set(error).ok();
    }
}

pub fn say(line: impl Display) {
    write(format_args!("{line}\n"));
}

pub fn json(value: &impl Serialize) -> Result<()> {
    say(serde_json::to_string_pretty(value)?);
    Ok(())
}

/// The width of the terminal that standard output is, if it is one.
pub fn width() -> Option<usize> {
    Term::stdout()
        .size_checked()
        .map(|(_, columns)| columns.into())
}

pub fn is_closed() -> bool {
    FAILURE.get().is_some()
}

/// Fails if output was lost, as on a full disk. A reader who left lost nothing that they wanted.
pub fn finish() -> Result<()> {
    let has_left = |error: &io::Error| {
        matches!(
            error.raw_os_error().map(Errno::from_raw),
            Some(Errno::EPIPE | Errno::EIO)
        )
    };
    match FAILURE.get() {
        Some(error) if !has_left(error) => bail!("cannot write to standard output: {error}"),
        _ => Ok(()),
    }
}

pub fn error(message: &str) {
    complain(style("error:").red().bold().for_stderr(), message);
}

pub fn warning(message: &str) {
    complain(style("warning:").yellow().bold().for_stderr(), message);
}

fn complain(label: impl Display, message: &str) {
    writeln!(
        io::stderr(),
        "{label} {}",
        text::printable(message).trim_end()
    )
    .ok();
}
