//! Hats' event graph, and their events in sentences.

use console::style;
use ralph_model::hats::{COORDINATOR, Fate, Hat, Hats, Message};
use ralph_model::text;
use serde_json::{Value, json};

use super::{name, prose};

/// Each hat, and under it where each of its topics leads.
pub fn graph(hats: &Hats) -> String {
    let mut lines = vec![style("Event graph").bold().to_string()];
    let mut node = |title: String, from: Option<&Hat>, topics: &[String]| {
        lines.push(format!("  {title}"));
        for (index, topic) in topics.iter().enumerate() {
            let corner = if index + 1 == topics.len() {
                '└'
            } else {
                '├'
            };
            let is_default = from.is_some_and(|hat| hat.default_publishes.as_ref() == Some(topic));
            let marks = [
                (is_default, "default"),
                (hats.required_events.contains(topic), "required"),
            ];
            let marks = marks
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, mark)| mark.to_owned());
            let (topic, to) = (style(name(topic)).cyan(), destination(hats, from, topic));
            lines.push(format!("   {corner}─ {topic} ─▶ {to}{}", aside(marks)));
        }
    };
    node(
        "start".to_owned(),
        None,
        std::slice::from_ref(&hats.starting_event),
    );
    for hat in &hats.listed {
        let marks = [
            hat.name.as_ref().map(name),
            hat.skips_gates.then(|| "no gates".to_owned()),
            hat.max_activations.map(|most| format!("at most {most}×")),
        ];
        let title = format!(
            "{}{}",
            style(&hat.id).bold(),
            aside(marks.into_iter().flatten())
        );
        node(title, Some(hat), &hat.publishes);
    }
    lines.join("\n")
}

fn destination(hats: &Hats, from: Option<&Hat>, topic: &str) -> String {
    match hats
        .reached_by(topic, from.map(|hat| hat.id.as_str()))
        .as_slice()
    {
        _ if topic == hats.promise => style("done").green().to_string(),
        [] if topic.ends_with(".blocked") => style("blocked").red().to_string(),
        [] => COORDINATOR.to_owned(),
        takers => takers.join(", then "),
    }
}

fn aside(marks: impl Iterator<Item = String>) -> String {
    match marks.collect::<Vec<_>>().join(", ") {
        marks if marks.is_empty() => marks,
        marks => format!(" {}", style(format!("({marks})")).dim()),
    }
}

/// `builder published review.ready → critic (passed test): the payload`
pub fn published(message: &Message, fate: &Fate) -> String {
    let Message {
        signal,
        hat,
        gates,
        judges,
    } = message;
    let to = match fate {
        Fate::Delivered { hats, .. } if hats.is_empty() => " → no hat with a turn left".to_owned(),
        Fate::Delivered { hats, .. } => format!(" → {}", hats.join(", ")),
        Fate::Again { hat } => format!(" → {hat} again"),
        Fate::Overtaken { hat } => format!(", but {hat} has more to do"),
        Fate::Completes | Fate::Blocks | Fate::Noted => String::new(),
    };
    let passed: Vec<_> = gates
        .iter()
        .flat_map(|gates| &gates.passed)
        .chain(judges)
        .collect();
    let checks = if passed.is_empty() {
        String::new()
    } else {
        format!(" (passed {})", text::some_of(&passed))
    };
    let said = Some(prose(text::line(&signal.payload, 300))).filter(|said| !said.is_empty());
    let from = hat.as_deref().unwrap_or("Ralph");
    let said = said.map(|said| format!(": {said}"));
    format!(
        "{from} published {}{to}{checks}{}",
        name(&signal.topic),
        said.unwrap_or_default()
    )
}

pub fn json(hats: &Hats) -> Value {
    let hat = |hat: &Hat| json!({"id": hat.id, "triggers": hat.triggers, "publishes": hat.publishes, "gates": !hat.skips_gates});
    hats.listed.iter().map(hat).collect()
}
