//! Reads back from a step's log how one of its commands failed. Blocking.

use std::path::Path;

use ralph_model::settings::Gate;
use ralph_model::text;

use crate::command::{HEADING_MARK, after_heading};

/// How much of the end of a log is searched.
const SEARCHED_BYTES: usize = 16 << 20;

/// Returns the failures that the command called `name` printed, in at most `bytes`.
pub fn failures_in(log: &Path, name: &str, gates: &[Gate], bytes: usize) -> String {
    ralph_results::failures(&own_output(log, name, gates), bytes)
}

/// Returns one line that says what went wrong first.
pub fn first_failure_in(log: &Path, name: &str, gates: &[Gate]) -> Option<String> {
    let output = own_output(log, name, gates);
    ralph_results::first_failure(&output).or_else(|| {
        // The last of several lines only sums up.
        let output = output.trim();
        let start = output.rsplit_once('\n').map_or(output, |(start, _)| start);
        Some(text::line(&text::head(start, 2_000), 200)).filter(|it| !it.is_empty())
    })
}

/// The output ends where that of another of the `gates` begins. A log that has been cleaned up reads as empty.
fn own_output(log: &Path, name: &str, gates: &[Gate]) -> String {
    let tail = ralph_process::log_tail(log, SEARCHED_BYTES).unwrap_or_default();
    let lines = after_heading(&tail, &format!("{HEADING_MARK}{name}")).lines();
    let heading = |gate: &Gate| {
        let heading = text::line(&format!("{}:", gate.name), 200);
        format!("{HEADING_MARK}{}", heading.trim_end_matches(text::ELLIPSIS))
    };
    let headings = Vec::from_iter(gates.iter().map(heading));
    let is_heading = |line: &str| headings.iter().any(|it| line.starts_with(it));
    Vec::from_iter(lines.take_while(|line| !is_heading(line))).join("\n")
}
