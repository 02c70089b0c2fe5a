//! Prompts: Markdown templates that a project may replace with its own.

pub(crate) mod overrides;

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment};
use ralph_model::text;
use serde::Serialize;

use crate::PROMPTS_DIR;

/// The prompts that a project can replace.
pub const NAMES: [&str; 16] = [
    "implement",
    "hat",
    "review",
    "research",
    "approaches",
    "judge",
    "plan-review",
    "questions",
    "vision",
    "architecture",
    "roadmap",
    "prd",
    "roadmap-review",
    "vision-check",
    "ballot",
    "patrol",
];

/// A built-in prompt.
#[derive(Clone, Copy, Debug)]
pub struct Template {
    pub name: &'static str,
    pub text: &'static str,
}

/// What is wrong with a template, and on which line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Template {
    /// Fills in this template, or the one of its name in `overrides`. Values are only ever text.
    ///
    /// Besides Jinja's usual filters there are `quote`, `head(bytes)`, `tail(bytes)` and
    /// `line(bytes)`.
    pub fn render(
        &self,
        overrides: &BTreeMap<String, String>,
        context: &impl Serialize,
    ) -> Result<String, Error> {
        let render = |source| environment()?.render_str(source, Serde(context));
        match overrides.get(self.name) {
            Some(source) => {
                render(source.as_str()).map_err(|error| override_error(self.name, &error))
            }
            None => render(self.text).map_err(|error| {
                let (line, cause) = line_and_cause(&error);
                Error(format!(
                    "line {line} of the built-in prompt `{}`: {cause}; this is a bug in Ralph",
                    self.name
                ))
            }),
        }
    }
}

/// Refuses a project's template whose syntax is wrong.
fn check(name: &str, source: &str) -> Result<(), Error> {
    environment()
        .and_then(|environment| environment.template_from_str(source).map(drop))
        .map_err(|error| override_error(name, &error))
}

fn override_error(name: &str, error: &minijinja::Error) -> Error {
    let (line, cause) = line_and_cause(error);
    Error(format!(
        "{PROMPTS_DIR}/{name}.md:{line}: {cause}; fix the template, or remove it to use Ralph's own"
    ))
}

fn line_and_cause(error: &minijinja::Error) -> (usize, String) {
    let cause = match error.detail() {
        Some(detail) => format!("{}: {}", error.kind(), text::line(detail, 200)),
        None => error.kind().to_string(),
    };
    (error.line().unwrap_or(1), cause)
}

fn environment<'source>() -> Result<Environment<'source>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.add_filter("quote", |words: String| quote(&words));
    environment.add_filter("head", |words: String, bytes: usize| {
        text::head(&words, bytes).into_owned()
    });
    environment.add_filter("tail", |words: String, bytes: usize| {
        text::tail(&words, bytes).into_owned()
    });
    environment.add_filter("line", |words: String, bytes: usize| {
        text::line(&words, bytes)
    });
    Ok(environment)
}

/// Puts untrusted `words` in a fence that is longer than any inside them.
fn quote(words: &str) -> String {
    // A fence grows with what it holds, so long runs are broken up to keep a bounded text bounded.
    const LONGEST_RUN: usize = 32;
    let run = "`".repeat(LONGEST_RUN);
    let words = text::printable(words).replace(&run, &format!("{run} "));
    let longest = words.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}\n{}\n{fence}", words.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(text: &'static str, words: &str) -> String {
        Template {
            name: "review",
            text,
        }
        .render(&BTreeMap::new(), &json!({"words": words}))
        .unwrap()
    }

    #[test]
    fn values_stay_text() {
        let words = "{{ 7 * 7 }} {% if %} <b> & \"";
        assert_eq!(
            render("  {% if words %}\n{{ words }}\n  {% endif %}\n", words),
            format!("{words}\n")
        );
    }

    #[test]
    fn quoted_words_cannot_close_their_fence() {
        assert_eq!(
            render("{{ words | quote }}", "a\n``\x1b[0m`\nb\n"),
            "````\na\n```\nb\n````"
        );
        assert!(render("{{ words | quote }}", &"`".repeat(10_000)).len() < 10_500);
    }

    #[test]
    fn filters_bound_a_value() {
        let text = "{{ words | head(6) }}/{{ words | tail(6) }}/{{ words | line(80) }}";
        assert_eq!(render(text, "one\n\ntwo"), "one…/…two/one two");
    }

    #[test]
    fn an_override_replaces_the_prompt_and_owns_its_errors() {
        let template = Template {
            name: "review",
            text: "built in",
        };
        let with = |source: &str| {
            template.render(&[("review".into(), source.into())].into(), &json!({"n": 1}))
        };
        assert_eq!(with("own {{ n }}").unwrap(), "own 1");
        let error = with("\n{{ n | qoute }}").unwrap_err().to_string();
        assert!(
            error.starts_with(".ralph/prompts/review.md:2: unknown filter"),
            "{error}"
        );
    }
}
