//! What in an event graph is probably not meant. None of it stops a run, since the coordinator fills the gaps.

use ralph_model::hats::{COORDINATOR, Hat, Hats, RESUME, fits, overlap};
use ralph_model::text::shown;

use super::Roster;
use crate::error::nearest;

pub fn lint(roster: &Roster, hats: &Hats) -> Vec<String> {
    let mut warnings = Vec::new();
    let promise = shown(&hats.promise);
    let is_published = |topic: &str| hats.listed.iter().any(|hat| hat.publishes(topic));
    if let Some(start) = &roster.starting_event
        && hats.takers(&start.value, None).next().is_none()
    {
        let start_of = format!("no hat takes the starting event {}", shown(&start.value));
        warnings.push(
            start
                .place
                .warning(format!("{start_of}, so the coordinator goes first")),
        );
    }
    for required in roster
        .required_events
        .iter()
        .filter(|topic| !is_published(&topic.value))
    {
        let cause = format!(
            "no hat publishes the required event {}",
            shown(&required.value)
        );
        warnings.push(
            required
                .place
                .warning(format!("{cause}; add it to a hat's `publishes`")),
        );
    }
    if !is_published(&hats.promise) {
        let cause = format!("no hat publishes the promise {promise}");
        warnings.push(
            roster
                .key
                .place
                .warning(format!("{cause}, so only the coordinator can end the run")),
        );
    }
    for (placed, _) in &roster.hats {
        let hat = &placed.value;
        let mut warn = |text: String| warnings.push(placed.place.warning(text));
        if hat.default_publishes.as_ref() == Some(&hats.promise) {
            warn(format!(
                "`hats.{}.default_publishes` has no effect, since silence is never {promise}",
                hat.id
            ));
        }
        if hat.id != COORDINATOR && !is_triggered(hats, hat) {
            warn(format!(
                "nothing triggers the hat `{}`{}",
                hat.id,
                remedy(hats, hat)
            ));
        }
    }
    warnings
}

fn is_triggered(hats: &Hats, hat: &Hat) -> bool {
    let limited = hats
        .listed
        .iter()
        .filter(|other| other.max_activations.is_some());
    let mut from_ralph = limited
        .map(|other| format!("{}.exhausted", other.id))
        .collect::<Vec<_>>();
    from_ralph.extend([hats.starting_event.clone(), RESUME.to_owned()]);
    let others = || {
        hats.listed
            .iter()
            .filter(|other| other.id != hat.id)
            .flat_map(|other| &other.publishes)
    };
    hat.triggers.iter().any(|trigger| {
        from_ralph.iter().any(|topic| fits(trigger, topic))
            || others().any(|topic| overlap(trigger, topic))
    })
}

fn remedy(hats: &Hats, hat: &Hat) -> String {
    let Some(trigger) = hat.triggers.first() else {
        return "; give it `triggers`".to_owned();
    };
    if let Some(id) = trigger.strip_suffix(".exhausted") {
        return format!(
            ": {} needs a hat {} with `max_activations`",
            shown(trigger),
            shown(id)
        );
    }
    // Whole topics are compared, where `nearest` would compare their last segments.
    let flat = |topic: &String| topic.replace('.', "/");
    let others = hats.listed.iter().filter(|other| other.id != hat.id);
    let published: Vec<_> = others
        .flat_map(|other| &other.publishes)
        .map(flat)
        .collect();
    match nearest(
        &flat(trigger),
        &published.iter().map(String::as_str).collect::<Vec<_>>(),
    ) {
        Some(near) => {
            format!(
                ": no hat publishes {}; did you mean `{}`?",
                shown(trigger),
                near.replace('/', ".")
            )
        }
        None => format!(
            ", unless the coordinator does: no other hat publishes {}",
            shown(trigger)
        ),
    }
}
