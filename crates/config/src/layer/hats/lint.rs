//! Warns of likely mistakes in an event graph. None stops a run, since the coordinator fills the
//! gaps.

use ralph_model::hats::{COORDINATOR, Hat, Hats, RESUME, fits, overlap};
use ralph_model::text::shown;

use super::HatsConfig;
use crate::error::{Location, Placed, nearest};

pub fn lint(hats_config: &HatsConfig, hats: &Hats) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut warn = |place: &Location, text: String| warnings.push(place.warning(text));
    let promise = shown(&hats.promise);
    let is_published = |topic: &str| hats.listed.iter().any(|hat| hat.publishes(topic));
    if let Some(Placed { value, place }) = &hats_config.starting_event
        && hats.triggered_by(value, None).next().is_none()
    {
        let event = shown(value);
        warn(
            place,
            format!("no hat takes the starting event {event}, so the coordinator goes first"),
        );
    }
    for Placed { value, place } in &hats_config.required_events {
        if !is_published(value) {
            let event = shown(value);
            warn(
                place,
                format!(
                    "no hat publishes the required event {event}; add it to a hat's `publishes`"
                ),
            );
        }
    }
    if !is_published(&hats.promise) {
        let text = format!(
            "no hat publishes the promise {promise}, so only the coordinator can end the run"
        );
        warn(&hats_config.place, text);
    }
    for (Placed { value: hat, place }, _) in &hats_config.hats {
        let id = &hat.id;
        if hat.default_publishes.as_ref() == Some(&hats.promise) {
            let text = format!(
                "`hats.{id}.default_publishes` has no effect, since silence is never {promise}"
            );
            warn(place, text);
        }
        if id != COORDINATOR && !is_triggered(hats, hat) {
            let remedy = remedy(hats, hat);
            warn(place, format!("nothing triggers the hat `{id}`{remedy}"));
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
    let published: Vec<_> = published.iter().map(String::as_str).collect();
    let near = nearest(&flat(trigger), &published).map(|near| near.replace('/', "."));
    let trigger = shown(trigger);
    match near {
        Some(near) => format!(": no hat publishes {trigger}; did you mean `{near}`?"),
        None => format!(", unless the coordinator does: no other hat publishes {trigger}"),
    }
}
