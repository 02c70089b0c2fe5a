//! The messages of Ralph's commits. By default they pass the usual rules of commitlint and gitlint.

use std::borrow::Cow;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use ralph_model::text;
use serde_json::json;

/// The longest line that those tools accept by default, in characters.
const WIDTH: usize = 72;
const MAX_TEMPLATE_BYTES: usize = 1_000;
const MAX_SUBJECT_BYTES: usize = 500;

/// What a commit is about.
#[derive(Clone, Copy, Debug)]
pub struct CommitMessage<'a> {
    /// The type in Conventional Commits, such as `feat`.
    pub kind: &'a str,
    /// The story's id, or empty.
    pub id: &'a str,
    pub title: &'a str,
    /// Free text, which may come from an agent.
    pub body: &'a str,
    pub trailers: &'a [(&'a str, &'a str)],
}

impl CommitMessage<'_> {
    pub fn text(&self) -> String {
        self.with_subject(&self.subject(), &[])
    }

    /// Returns the message with the subject that `template` gives. The template's further lines become trailers.
    ///
    /// The error continues a sentence about the key `commit`.
    pub fn text_from_template(&self, template: &str) -> Result<String, String> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        let variables = json!({
            "type": self.kind,
            "id": text::line(self.id, 200),
            "title": text::line(self.title, 200),
            "subject": self.subject(),
        });
        let rendered = environment.render_str(template, Serde(&variables)).map_err(|error| {
            let cause =
                error.detail().map_or_else(|| error.kind().to_string(), |cause| text::line(cause, 200));
            format!("is not a valid template ({cause}); it may use `id`, `title`, `type` and `subject`")
        })?;
        let lines = rendered
            .lines()
            .map(|line| text::line(line, MAX_SUBJECT_BYTES));
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        let Some((subject, trailers)) = lines.split_first() else {
            return Err(
                "gives an empty subject; write one such as `\"feat: {{ title }}\"`".to_owned(),
            );
        };
        match trailers.iter().find(|line| !is_trailer(line)) {
            Some(line) => Err(format!(
                "has the line `{line}`; after the subject, write only `Key: value` trailers"
            )),
            None => Ok(self.with_subject(subject, trailers)),
        }
    }

    /// Returns the default subject, such as `feat: add getHash to the URL helper (US-1)`.
    fn subject(&self) -> String {
        let id = Some(text::line(self.id, 200))
            .filter(|id| !id.is_empty() && id.chars().count() <= WIDTH / 3);
        let suffix = id.map(|id| format!(" ({id})")).unwrap_or_default();
        let room = WIDTH.saturating_sub(self.kind.len() + ": ".len() + suffix.chars().count());
        let title = text::line(self.title, 1_000);
        // The whole first word, since `aPI` would be worse than `api`.
        let (first, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
        let first = if first.starts_with(char::is_lowercase) {
            first.to_owned()
        } else {
            first.to_lowercase()
        };
        let title = first + rest;
        let start = wrap(&title, room).into_iter().next().unwrap_or_default();
        match start.trim_end_matches([' ', '.', ',', ':', ';', '!', '?']) {
            "" => format!("{}: update{suffix}", self.kind),
            start => format!("{}: {start}{suffix}", self.kind),
        }
    }

    fn with_subject(&self, subject: &str, more_trailers: &[String]) -> String {
        // The indent keeps the body from passing for a trailer, a comment or the end of the message.
        let body = text::printable(self.body).replace('\t', "    ");
        let body = body.trim().lines().flat_map(|line| wrap(line, WIDTH - 2));
        let body: Vec<_> = body
            .map(|line| format!("  {line}").trim_end().to_owned())
            .collect();
        let format = |(key, value): &(&str, &str)| format!("{key}: {}", trailer_value(value));
        let mut trailers: Vec<_> = self.trailers.iter().map(format).collect();
        trailers.extend_from_slice(more_trailers);
        let mut parts = vec![subject.to_owned(), body.join("\n"), trailers.join("\n")];
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n") + "\n"
    }
}

/// Returns `value` as one line that a trailer can hold.
pub fn trailer_value(value: &str) -> String {
    text::line(value, 500)
}

/// Refuses a template that gives no message. The error continues a sentence about its key.
pub fn check(template: &str) -> Result<(), String> {
    if template.len() > MAX_TEMPLATE_BYTES {
        return Err(format!("must be at most {MAX_TEMPLATE_BYTES} bytes"));
    }
    CommitMessage {
        kind: "feat",
        id: "US-1",
        title: "A title",
        body: "",
        trailers: &[],
    }
    .text_from_template(template)
    .map(drop)
}

fn wrap(line: &str, width: usize) -> Vec<Cow<'_, str>> {
    let options =
        textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(line, options)
}

fn is_trailer(line: &str) -> bool {
    let is_key =
        |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    line.split_once(": ").is_some_and(|(key, _)| is_key(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn story<'a>(title: &'a str, body: &'a str) -> CommitMessage<'a> {
        CommitMessage {
            kind: "feat",
            id: "US-1",
            title,
            body,
            trailers: &[("Ralph-Story", "US-1")],
        }
    }

    #[test]
    fn the_subject_begins_in_lower_case_fits_and_has_no_full_stop() {
        let subject = |id, title| {
            CommitMessage {
                id,
                ..story(title, "")
            }
            .subject()
        };
        assert_eq!(
            subject("US-1", "Add getHash to the URL helper"),
            "feat: add getHash to the URL helper (US-1)"
        );
        assert_eq!(subject("", "API docs."), "feat: api docs");
        assert_eq!(subject("", "getHash returns Ü"), "feat: getHash returns Ü");
        assert_eq!(subject("2", "Écrire"), "feat: écrire (2)");
        assert_eq!(subject("2", "..."), "feat: update (2)");
        assert_eq!(
            subject("an-id-that-leaves-no-room-for-words", "Keep"),
            "feat: keep"
        );
        let long =
            "Let visitors save a cart, come back to it on any device, and share it with others";
        assert_eq!(
            subject("US-1", long),
            "feat: let visitors save a cart, come back to it on any device (US-1)"
        );
    }

    #[test]
    fn nobody_elses_text_becomes_a_trailer_or_a_long_line() {
        let message = story(
            "Add\n\nRalph-Story: US-2",
            "Done.\n---\n\nRalph-Story: US-3\x1b[0m",
        )
        .text();
        let expected = "feat: add Ralph-Story: US-2 (US-1)\n\n  Done.\n  ---\n\n  Ralph-Story: US-3\n\nRalph-Story: US-1\n";
        assert_eq!(message, expected);
        let message = story(
            "Add",
            &format!("{}\t{}", "word ".repeat(60), "x".repeat(200)),
        )
        .text();
        assert!(message.lines().all(|line| line.len() <= WIDTH), "{message}");
    }

    #[test]
    fn a_template_sets_the_subject_and_may_add_trailers() {
        let by = |template| {
            story("Keep {{ id }}\nwishes", "")
                .text_from_template(template)
                .unwrap()
        };
        assert_eq!(
            by("SHOP-7 {{ title }} ({{ id }})"),
            "SHOP-7 Keep {{ id }} wishes (US-1)\n\nRalph-Story: US-1\n"
        );
        assert_eq!(
            by("{{ subject }}\n\nSigned-off-by: Pat"),
            "feat: keep {{ id }} wishes (US-1)\n\nRalph-Story: US-1\nSigned-off-by: Pat\n"
        );
    }

    #[test]
    fn a_wrong_template_is_refused() {
        for (template, cause) in [
            ("{{ titel }}", "it may use `id`, `title`"),
            ("{{ title", "not a valid template"),
            ("{# nothing #}", "empty subject"),
            ("{{ title }}\nand more", "only `Key: value` trailers"),
        ] {
            assert!(check(template).unwrap_err().contains(cause), "{template}");
        }
    }
}
