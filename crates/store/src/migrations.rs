//! The stored format's number, and the steps that bring older JSON up to it.
//!
//! Every value is stored behind the number of its format, and is migrated in memory each time it is
//! read. Nothing is rewritten, so a crash cannot leave a migration half done, opening takes no
//! longer, and a reader leaves an older store as it is. An import applies the same steps.
//!
//! To change what is stored, add a step to `STEPS`. Never edit one that has been released.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The format of both daemons' stores, and of exports.
pub const FORMAT: u32 = STEPS.len() as u32 + 1;

/// The first step leads from format 1 to 2, the next from 2 to 3, and so on.
const STEPS: &[Migration] = &[&[
    (Place::Table("live"), drop_votes_without_subject),
    (Place::Table("votes"), close_vote_without_subject),
]];

/// The changes from one format to the next, each with the values that it applies to.
type Migration = &'static [(Place<'static>, Transform)];
type Transform = fn(&mut Value);

/// Where a value is stored. A table's name means the table of that name in either store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'a> {
    Log,
    Table(&'a str),
}

/// Brings `value`, which was written in `format`, up to [`FORMAT`].
pub fn migrate(format: u32, place: Place<'_>, value: &mut Value) {
    changes(STEPS, format, place).for_each(|change| change(value));
}

fn changes(steps: &[Migration], format: u32, place: Place<'_>) -> impl Iterator<Item = Transform> {
    let due = steps.iter().skip(format.saturating_sub(1) as usize);
    due.copied()
        .flatten()
        .filter(move |(target, _)| *target == place)
        .map(|(_, change)| *change)
}

/// Returns `value` as it is stored: `v2:` and its JSON.
pub(crate) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(format!("v{FORMAT}:{}", serde_json::to_string(value)?).into_bytes())
}

pub(crate) fn decode<T: DeserializeOwned>(
    place: Place<'_>,
    stored: &[u8],
) -> serde_json::Result<T> {
    // Format 1 has no prefix, and no JSON begins with a `v`.
    let (format, json) = split_prefix(stored).unwrap_or((1, stored));
    if changes(STEPS, format, place).next().is_none() {
        return serde_json::from_slice(json);
    }
    let mut value = serde_json::from_slice(json)?;
    migrate(format, place, &mut value);
    // `from_value` would compile every stored type's deserialiser a second time.
    serde_json::from_slice(&serde_json::to_vec(&value)?)
}

fn split_prefix(stored: &[u8]) -> Option<(u32, &[u8])> {
    let (format, json) = str::from_utf8(stored.strip_prefix(b"v")?)
        .ok()?
        .split_once(':')?;
    Some((format.parse().ok()?, json.as_bytes()))
}

/// Format 1 did not record what a vote was about, so its outcome could be applied to the wrong work.
/// The committee forgets such a vote, unless it is a restart that has been decided.
fn drop_votes_without_subject(run: &mut Value) {
    if let Some(Value::Array(votes)) = run.get_mut("sittings") {
        votes.retain(|vote| !is_void(&vote["entry"]));
    }
}

/// Has the vote log say why such a vote came to nothing.
fn close_vote_without_subject(vote: &mut Value) {
    let is_open = vote["outcome"] == "open";
    let is_pending =
        vote["outcome"] == "passed" && vote["applied"] == false && vote["note"].is_null();
    if is_void(vote) && (is_open || is_pending) {
        vote["note"] =
            "an earlier version of Ralph did not record what the members were shown".into();
        if is_open {
            vote["outcome"] = "withdrawn".into();
            vote["closed_at"] = vote["at"].clone();
        }
    }
}

fn is_void(vote: &Value) -> bool {
    vote["subject"].is_null() && (vote["outcome"] == "open" || vote["action"] != "restart")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VOTES: Place<'_> = Place::Table("votes");

    fn vote(action: &str, outcome: &str) -> Value {
        json!({"at": "noon", "action": action, "outcome": outcome, "applied": false, "note": null})
    }

    fn read_as_format_1(place: Place<'_>, value: &Value) -> Value {
        decode(place, value.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_value_gets_the_later_steps_for_its_place_in_order() {
        fn push<const STEP: u8>(value: &mut Value) {
            value.as_array_mut().unwrap().push(STEP.into());
        }
        let steps: &[Migration] = &[
            &[(Place::Log, push::<1>)],
            &[(VOTES, push::<2>)],
            &[(VOTES, push::<3>), (Place::Log, push::<3>)],
        ];
        for (format, place, applied) in [
            (1, Place::Log, json!([1, 3])),
            (2, Place::Log, json!([3])),
            (4, Place::Log, json!([])),
            (1, VOTES, json!([2, 3])),
            (1, Place::Table("other"), json!([])),
        ] {
            let mut value = json!([]);
            changes(steps, format, place).for_each(|change| change(&mut value));
            assert_eq!(value, applied, "from format {format}");
        }
    }

    #[test]
    fn a_value_of_this_format_is_not_migrated() {
        let open = vote("stop", "open");
        assert_eq!(
            decode::<Value>(VOTES, &encode(&open).unwrap()).unwrap(),
            open
        );
    }

    #[test]
    fn a_vote_without_a_subject_ends_unapplied() {
        let open = read_as_format_1(VOTES, &vote("stop", "open"));
        assert_eq!(
            [&open["outcome"], &open["closed_at"]],
            ["withdrawn", "noon"]
        );
        let passed = read_as_format_1(VOTES, &vote("stop", "passed"));
        assert_eq!(passed["outcome"], "passed");
        assert!(
            passed["note"]
                .as_str()
                .unwrap()
                .contains("an earlier version")
        );

        let mut with_subject = vote("stop", "open");
        with_subject["subject"] = json!({"seq": 7});
        let kept = [vote("restart", "passed"), with_subject];
        for vote in kept
            .iter()
            .chain([&vote("stop", "rejected"), &vote("stop", "override")])
        {
            assert_eq!(read_as_format_1(VOTES, vote), *vote);
        }

        let run = |votes: &[Value]| json!({"sittings": Vec::from_iter(votes.iter().map(|vote| json!({"entry": vote})))});
        let void = [
            vote("restart", "open"),
            vote("kill", "passed"),
            vote("kill", "rejected"),
        ];
        let before = run(&[&void[..], &kept].concat());
        assert_eq!(read_as_format_1(Place::Table("live"), &before), run(&kept));
    }
}
