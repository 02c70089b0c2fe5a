//! The lines at the foot of a terminal that show where a run is. Piped output has none.

use console::{style, truncate_str};
use ralph_model::Env;
use ralph_model::status::{RunState, RunStatus};

use crate::output;
use crate::render::{self, Clock, status};

const BAR_WIDTH: usize = 20;
/// Few enough for any terminal, since lines that have scrolled away cannot be drawn over.
const MAX_LINES: usize = 8;
const ERASE_BELOW: &str = "\r\x1b[J";

/// The cursor rests at the bar's start and not its end, so that an echoed `^C` cannot leave a stale copy.
pub struct Bar {
    is_shown: bool,
    /// The text that draws the bar and moves the cursor back, or nothing while there is no bar.
    frame: String,
}

impl Bar {
    pub fn new(env: &Env) -> Self {
        Self {
            is_shown: output::width().is_some() && env.get("TERM") != Some("dumb"),
            frame: String::new(),
        }
    }

    pub fn is_shown(&self) -> bool {
        self.is_shown
    }

    /// Prints lines that stay, above the bar.
    pub fn say(&self, lines: &str) {
        output::write(format_args!("{}{lines}\n{}", self.eraser(), self.frame));
    }

    pub fn show(&mut self, run: &RunStatus, clock: &Clock) {
        let room = output::width().unwrap_or(80).saturating_sub(1);
        let lines = lines(run, clock);
        let fitted: Vec<_> = lines
            .iter()
            .take(MAX_LINES)
            .map(|line| truncate_str(line, room, "…"))
            .collect();
        let frame = format!("\n{}\r\x1b[{}A", fitted.join("\n"), fitted.len());
        if frame != self.frame {
            output::write(format_args!("{ERASE_BELOW}{frame}"));
            self.frame = frame;
        }
    }

    fn eraser(&self) -> &'static str {
        render::only_if(!self.frame.is_empty(), ERASE_BELOW)
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        output::write(self.eraser());
    }
}

fn lines(run: &RunStatus, clock: &Clock) -> Vec<String> {
    let mut lines = vec![meter(run) + &status::totals(run, clock)];
    if run.state == RunState::Running {
        for active in &run.active {
            lines.push(status::activity(active, clock));
        }
    }
    if !run.reason.is_empty() {
        lines.push(style(render::prose(&run.reason)).yellow().to_string());
    }
    lines
}

fn meter(run: &RunStatus) -> String {
    let stories = &run.stories;
    if stories.total == 0 {
        return String::new();
    }
    let done = stories.done * BAR_WIDTH / stories.total;
    let settled = (stories.done + stories.blocked) * BAR_WIDTH / stories.total;
    let blocked = style("▒".repeat(settled - done)).red();
    let open = style("░".repeat(BAR_WIDTH.saturating_sub(settled))).dim();
    format!("{}{blocked}{open} ", style("█".repeat(done)).green())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::{clock, running};

    #[test]
    fn the_bar_shows_progress_time_cost_and_the_step() {
        insta::assert_snapshot!(console::strip_ansi_codes(&lines(&running(), &clock()).join("\n")), @r"
        █████▒▒▒▒▒░░░░░░░░░░ 1 of 4 stories done, 1 blocked · 11m · $1.50, 45k tokens
        US-3 Add a filter: implement, attempt 2, for 1m
        ");
    }
}
