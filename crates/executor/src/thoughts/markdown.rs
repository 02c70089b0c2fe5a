//! A thought in the form of Aha Loop's `ai-thoughts.md`.

use jiff::tz::TimeZone;
use ralph_model::notes::Note;
use ralph_model::text;

use super::Thought;

impl Thought {
    /// Whatever its texts hold, they cannot pass for a heading, a rule or HTML, or load an image.
    pub fn markdown(&self, zone: &TimeZone) -> String {
        let Note {
            weighing,
            options,
            choice,
            why,
            next,
        } = &self.note;
        let labelled = |label: &str, words: &str| {
            (!words.trim().is_empty()).then(|| format!("- {label}: {}\n", inline(words)))
        };
        let options = options
            .iter()
            .filter_map(|option| labelled("Option", option));
        let decision: String = options
            .chain(labelled("Chosen", choice))
            .chain(labelled("Why", why))
            .collect();

        let time = self
            .at
            .to_zoned_datetime(zone.clone())
            .strftime("%Y-%m-%d %H:%M:%S");
        let task = inline(&self.task).replace('|', "/");
        let mut entry = format!(
            "## {time} | Task: {task} | Phase: {}\n\n",
            inline(&self.phase)
        );
        entry.extend(self.by.iter().map(|by| format!("By {}.\n\n", inline(by))));
        for (title, body) in [
            ("Inner Thoughts", block(weighing, "> ")),
            ("Decision Point", decision),
            ("Outcome", block(&self.outcome, "")),
            ("Next Action", block(next, "")),
        ] {
            entry.extend((!body.is_empty()).then(|| format!("### {title}\n\n{body}\n")));
        }
        entry + "---\n\n"
    }
}

fn inline(words: &str) -> String {
    inert(&text::line(words, usize::MAX))
}

fn inert(line: &str) -> String {
    let mut inert = String::with_capacity(line.len());
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        let is_markup = |next: &char| match c {
            '<' => next.is_ascii_alphabetic() || "/!?".contains(*next),
            '!' => *next == '[',
            '\\' => next.is_ascii_punctuation(),
            _ => false,
        };
        inert.extend(chars.peek().is_some_and(is_markup).then_some('\\'));
        inert.push(c);
    }
    inert
}

/// The lines of `words`, each after `lead`.
fn block(words: &str, lead: &str) -> String {
    let line = |line: &str| {
        let rest = line.trim_start();
        let is_rule = !rest.is_empty() && rest.chars().all(|c| "-=_* \t".contains(c));
        let escape = if is_rule
            || ["#", "```", "~~~"]
                .iter()
                .any(|mark| rest.starts_with(mark))
        {
            "\\"
        } else {
            ""
        };
        let indent = &line[..line.len() - rest.len()];
        format!("{lead}{indent}{escape}{}", inert(rest))
            .trim_end()
            .to_owned()
            + "\n"
    };
    text::printable(words).trim().lines().map(line).collect()
}
