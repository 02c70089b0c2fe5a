//! A run's stories, as a table.

use console::{StyledObject, style};

use super::{Table, name, only_if, optional, prose, tokens};
use crate::report::stories::{StoryRow, StoryState};

pub fn table(rows: &[StoryRow<'_>], width: Option<usize>) -> String {
    let mut table = Table::headed(&["STORY", "STATE", "ATTEMPTS", "COST", "COMMIT", "TITLE"]);
    for row in rows {
        let commit = row.commit.map_or("-", |commit| commit.short());
        let title = name(row.title)
            + only_if(row.set_aside, " (set aside)")
            + &optional(": ", row.reason.map(prose));
        table.row(&[
            &name(row.id),
            &state(row.state),
            &row.attempts,
            &cost(row),
            &commit,
            &title,
        ]);
    }
    table.render(width)
}

fn state(state: StoryState) -> StyledObject<&'static str> {
    let word = style(state.name());
    match state {
        StoryState::Done => word.green(),
        StoryState::Running => word.cyan(),
        StoryState::Open => word,
        StoryState::Waiting | StoryState::Dropped => word.yellow(),
        StoryState::Blocked => word.red(),
    }
}

/// `$1.20`, `~$1.20` for an estimate, or the tokens if there is no price.
fn cost(StoryRow { usage, .. }: &StoryRow<'_>) -> String {
    match usage.tokens() {
        _ if usage.cost_usd > 0.0 => {
            format!("{}${:.2}", only_if(usage.estimated, "~"), usage.cost_usd)
        }
        0 => "-".to_owned(),
        count => tokens(count) + " tokens",
    }
}
