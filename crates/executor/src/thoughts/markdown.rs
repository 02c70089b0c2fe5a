//! A thought in the form of Aha Loop's `ai-thoughts.md`.

use jiff::tz::TimeZone;
use ralph_model::text;

use super::Thought;

impl Thought {
    /// Renders the entry. Its texts are escaped, so that none can pass for a heading, a rule or
    /// HTML, or load an image.
    pub fn markdown(&self, zone: &TimeZone) -> String {
        let note = &self.note;
        let labelled = |label: &str, words: &str| {
            (!words.trim().is_empty()).then(|| format!("- {label}: {}\n", inline(words)))
        };
        let options = note
            .options
            .iter()
            .filter_map(|option| labelled("Option", option));
        let decision: String = options
            .chain(labelled("Chosen", &note.choice))
            .chain(labelled("Why", &note.why))
            .collect();

        let time = self
            .at
            .to_zoned_datetime(zone.clone())
            .strftime("%Y-%m-%d %H:%M:%S");
        let task = inline(&self.task).replace('|', "/");
        let phase = inline(&self.phase);
        let mut entry = format!("## {time} | Task: {task} | Phase: {phase}\n\n");
        entry.extend(self.by.iter().map(|by| format!("By {}.\n\n", inline(by))));
        for (title, body) in [
            ("Inner Thoughts", block(&note.weighing, "> ")),
            ("Decision Point", decision),
            ("Outcome", block(&self.outcome, "")),
            ("Next Action", block(&note.next, "")),
        ] {
            entry.extend((!body.is_empty()).then(|| format!("### {title}\n\n{body}\n")));
        }
        entry + "---\n\n"
    }
}

fn inline(words: &str) -> String {
    escaped(&text::line(words, usize::MAX))
}

/// Escapes what would begin HTML, an image or another escape.
fn escaped(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        let is_markup = |next: &char| match c {
            '<' => next.is_ascii_alphabetic() || "/!?".contains(*next),
            '!' => *next == '[',
            '\\' => next.is_ascii_punctuation(),
            _ => false,
        };
        escaped.extend(chars.peek().is_some_and(is_markup).then_some('\\'));
        escaped.push(c);
    }
    escaped
}

/// The lines of `words`, each after `lead`.
fn block(words: &str, lead: &str) -> String {
    let line = |line: &str| {
        let rest = line.trim_start();
        let is_rule = !rest.is_empty() && rest.chars().all(|c| "-=_* \t".contains(c));
        let opens_block = ["#", "```", "~~~"].iter().any(|it| rest.starts_with(it));
        let escape = if is_rule || opens_block { "\\" } else { "" };
        let indent = &line[..line.len() - rest.len()];
        let line = format!("{lead}{indent}{escape}{}", escaped(rest));
        format!("{}\n", line.trim_end())
    };
    text::printable(words).trim().lines().map(line).collect()
}
