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
    write_str(&text.to_string());
}

fn write_str(text: &str) {
    if is_closed() {
        return;
    }
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    if let Err(error) = written.and_then(|()| stdout.flush()) {
        FAILURE.set(error).ok();
    }
}

pub fn say(line: impl Display) {
    write(format_args!("{line}\n"));
}

/// Prints `text` after a blank line.
pub fn paragraph(text: impl Display) {
    write(format_args!("\n{text}\n"));
}

pub fn json(value: &impl Serialize) -> Result<()> {
    say(serde_json::to_string_pretty(value)?);
    Ok(())
}

/// Returns the terminal's width, or `None` if standard output is not a terminal.
pub fn width() -> Option<usize> {
    let (_, columns) = Term::stdout().size_checked()?;
    Some(columns.into())
}

pub fn is_closed() -> bool {
    FAILURE.get().is_some()
}

/// Fails if output was lost, as on a full disk. A closed pipe or terminal is no failure.
pub fn finish() -> Result<()> {
    let Some(error) = FAILURE.get() else {
        return Ok(());
    };
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::EPIPE | Errno::EIO) => Ok(()),
        _ => bail!("cannot write to standard output: {error}"),
    }
}

/// Prints to standard error what goes with the output, and is no part of it.
pub fn aside(text: impl Display) {
    writeln!(io::stderr(), "{text}").ok();
}

pub fn error(message: impl Display) {
    print_to_stderr(
        style("error:").red().bold().for_stderr(),
        &message.to_string(),
    );
}

pub fn warning(message: impl Display) {
    print_to_stderr(
        style("warning:").yellow().bold().for_stderr(),
        &message.to_string(),
    );
}

fn print_to_stderr(label: impl Display, message: &str) {
    let message = text::printable(message);
    writeln!(io::stderr(), "{label} {}", message.trim_end()).ok();
}
