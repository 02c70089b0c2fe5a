//! What a plan in Markdown says above its first story.

use ralph_model::plan::Plan;
use ralph_model::text;

use super::page::Line;
use crate::syntax::markdown::Kind;
use crate::task_file::details::detail;

/// How much of the text under the title describes the plan.
const DESCRIPTION_BYTES: usize = 8000;

/// Returns the plan without its stories, from the lines `above` the first.
pub fn read(above: &[Line]) -> Plan {
    let title = above.iter().position(Line::is_title);
    let front = above[..title.unwrap_or(0)].iter();
    let front_matter = joined(front.filter(|line| !line.is_blank()));

    // The headings at the end are over the stories.
    let lines = &above[title.map_or(0, |title| title + 1)..];
    let is_text = |line: &Line| !matches!(line.kind, Kind::Blank | Kind::Heading(_));
    let whole = joined(&lines[..lines.iter().rposition(is_text).map_or(0, |last| last + 1)]);
    let description = text::head(&whole, DESCRIPTION_BYTES).into_owned();
    let rest = match whole.len() > DESCRIPTION_BYTES {
        true => &whole[description.rfind('\n').map_or(0, |end| end + 1)..],
        false => "",
    };
    let details = [
        detail("Front matter", &front_matter),
        detail("Description, continued", rest),
    ];
    Plan {
        name: title.and_then(|title| Some(above[title].heading()?.text.clone())),
        details: details.into_iter().flatten().collect(),
        description,
        ..Plan::default()
    }
}

fn joined<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> String {
    let lines = Vec::from_iter(lines.into_iter().map(|line| line.text.trim_end()));
    lines.join("\n").trim().to_owned()
}
