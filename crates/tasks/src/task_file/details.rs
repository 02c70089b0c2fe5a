//! What a task file says beyond the fields that Ralph reads, in sizes that the journal can hold.

use ralph_model::fit::{self, Keep};
use ralph_model::plan::Detail;
use ralph_model::text;

const MAX_NAME_BYTES: usize = 200;
const MAX_TEXT_BYTES: usize = 64_000;
/// How much of its groups' text one story is given, and all the stories of a plan together.
const MAX_SHARED_BYTES: usize = 8000;
const MAX_COPIED_BYTES: usize = 4 << 20;

const REST: &str = "the task file has all of it";

/// Returns `text` as a detail, unless it is empty.
pub fn detail(name: &str, text: &str) -> Option<Detail> {
    (!text.is_empty()).then(|| Detail {
        name: text::line(name, MAX_NAME_BYTES),
        text: fit::cut(text, MAX_TEXT_BYTES, Keep::Start, REST),
    })
}

/// Returns what a story is told of the `groups` around it, outermost first, in a plan of this many `stories`.
pub fn belongs_to<'a>(groups: impl IntoIterator<Item = &'a str>, stories: usize) -> Option<Detail> {
    // In steps, so that one more story seldom changes the others.
    let room = (MAX_COPIED_BYTES / stories.next_power_of_two()).min(MAX_SHARED_BYTES);
    let groups = Vec::from_iter(groups.into_iter().filter(|group| !group.is_empty()));
    let sizes = Vec::from_iter(groups.iter().map(|group| group.len()));
    let shares = fit::shares(&sizes, room.saturating_sub(groups.len()));
    let cut = |(group, share): (&str, usize)| fit::cut(group, share, Keep::Start, REST);
    let text = Vec::from_iter(groups.into_iter().zip(shares).map(cut)).join("\n");
    // Many groups may not have room even to say that they were cut.
    detail("Belongs to", &fit::cut(&text, room, Keep::End, REST))
}
