//! Hats' event graph, and their events in sentences.

use console::style;
use ralph_model::hats::{COORDINATOR, Hat, Hats, PublishedEvent, Routing};
use ralph_model::text;
use serde_json::{Value, json};

use super::{name, only_if, optional};

/// Draws each hat, and under it where each of its topics leads.
pub fn graph(hats: &Hats) -> String {
    let mut lines = vec![style("Event graph").bold().to_string()];
    let mut node = |title: String, from: Option<&Hat>, topics: &[String]| {
        lines.push(format!("  {title}"));
        for (index, topic) in topics.iter().enumerate() {
            let is_last = index + 1 == topics.len();
            let corner = if is_last { '└' } else { '├' };
            let is_default = from.is_some_and(|hat| hat.default_publishes.as_ref() == Some(topic));
            let marks = parenthesised(&[
                only_if(is_default, "default"),
                only_if(hats.required_events.contains(topic), "required"),
            ]);
            let to = destination(hats, from, topic);
            let topic = style(name(topic)).cyan();
            lines.push(format!("   {corner}─ {topic} ─▶ {to}{marks}"));
        }
    };
    let start = std::slice::from_ref(&hats.starting_event);
    node("start".to_owned(), None, start);
    for hat in &hats.listed {
        let title = optional("", hat.name.as_ref().map(name));
        let limit = optional(
            "at most ",
            hat.max_activations.map(|most| format!("{most}×")),
        );
        let marks = parenthesised(&[&title, only_if(hat.skips_gates, "no gates"), &limit]);
        let title = format!("{}{marks}", style(&hat.id).bold());
        node(title, Some(hat), &hat.publishes);
    }
    lines.join("\n")
}

fn destination(hats: &Hats, from: Option<&Hat>, topic: &str) -> String {
    let publisher = from.map(|hat| hat.id.as_str());
    match hats.reached_by(topic, publisher).as_slice() {
        _ if topic == hats.promise => style("done").green().to_string(),
        [] if topic.ends_with(".blocked") => style("blocked").red().to_string(),
        [] => COORDINATOR.to_owned(),
        subscribers => subscribers.join(", then "),
    }
}

/// Lists the marks that are not empty, dimmed and in parentheses.
fn parenthesised(marks: &[&str]) -> String {
    let marks = marks.iter().copied().filter(|mark| !mark.is_empty());
    match Vec::from_iter(marks).join(", ") {
        marks if marks.is_empty() => marks,
        marks => format!(" {}", style(format!("({marks})")).dim()),
    }
}

/// `builder published review.ready → critic (passed test): the payload`
pub fn published(message: &PublishedEvent, routing: &Routing) -> String {
    let to = match routing {
        Routing::Delivered { hats, .. } if hats.is_empty() => {
            " → no hat with a turn left".to_owned()
        }
        Routing::Delivered { hats, .. } => format!(" → {}", hats.join(", ")),
        Routing::Again { hat } => format!(" → {hat} again"),
        Routing::Overtaken { hat } => format!(", but {hat} has more to do"),
        Routing::Completes | Routing::Blocks | Routing::Noted => String::new(),
    };
    let gates = message.gates.iter().flat_map(|gates| &gates.passed);
    let passed: Vec<_> = gates.chain(&message.judges).collect();
    let checks = if passed.is_empty() {
        String::new()
    } else {
        format!(" (passed {})", text::first_few(&passed))
    };
    let payload = text::line(&message.signal.payload, 300);
    let colon = only_if(!payload.is_empty(), ": ");
    let from = message.hat.as_deref().unwrap_or("Ralph");
    let topic = name(&message.signal.topic);
    format!("{from} published {topic}{to}{checks}{colon}{payload}")
}

pub fn json(hats: &Hats) -> Value {
    let hat = |hat: &Hat| json!({"id": hat.id, "triggers": hat.triggers, "publishes": hat.publishes, "gates": !hat.skips_gates});
    hats.listed.iter().map(hat).collect()
}
