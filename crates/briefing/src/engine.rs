//! Renders a template within the budget. Values are only ever text.
//!
//! | Filter | Gives |
//! |---|---|
//! | `quote` | The text in a fence that it cannot close |
//! | `fit(priority, bytes, rest)` | A text or a list of them, cut at a line to `bytes` or to what the budget leaves |
//! | `fit_end(priority, bytes, rest)` | The same, keeping the end |
//! | `id` | An id, unless it is unusual enough to need quoting |
//! | `patches` | A diff as a list, so that `fit` leaves each file its share |
//! | `head(bytes)`, `tail(bytes)`, `line(bytes)` | Its start, its end, or one line |

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, ValueKind};
use minijinja::{AutoEscape, Environment, Value};
use ralph_model::fit::{self, Keep};
use ralph_model::text;
use serde::Serialize;

use crate::background::plain_id;
use crate::budget::{self, BUDGET, Part};
use crate::{PROMPTS_DIR, templates};

/// Fences and the lines about cuts take room too, so one cut may not be enough.
const MAX_CUTS: usize = 4;

/// What is wrong with a template, and on which line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Renders one of Ralph's own templates.
pub fn render(source: &str, variables: &impl Serialize) -> Result<String, Error> {
    within_budget(source, &Serde(variables).into()).map_err(|error| {
        let cause = std::iter::successors(Some(&error), |it| {
            std::error::Error::source(*it)?.downcast_ref()
        });
        let cause = cause.last().unwrap_or(&error);
        Error(format!(
            "in a built-in template, {cause}; this is a bug in Ralph"
        ))
    })
}

/// Renders the project's template for the prompt `name`.
pub fn render_override(
    name: &str,
    source: &str,
    variables: &impl Serialize,
) -> Result<String, Error> {
    within_budget(source, &Serde(variables).into()).map_err(|error| override_error(name, &error))
}

/// Refuses a project's template whose syntax is wrong.
pub fn check(name: &str, source: &str) -> Result<(), Error> {
    environment(&Fitter::default())
        .and_then(|environment| environment.template_from_str(source).map(drop))
        .map_err(|error| override_error(name, &error))
}

fn override_error(name: &str, error: &minijinja::Error) -> Error {
    let line = error.line().unwrap_or(1);
    let cause = match error.detail() {
        Some(detail) => format!("{}: {}", error.kind(), text::line(detail, 200)),
        None => error.kind().to_string(),
    };
    Error(format!(
        "{PROMPTS_DIR}/{name}.md:{line}: {cause}; fix the template, or remove it to use Ralph's own"
    ))
}

/// Renders with each part at its own limit. Only if that is over the budget are the parts cut further, so a prompt's
/// beginning rarely depends on what follows it.
fn within_budget(source: &str, variables: &Value) -> Result<String, minijinja::Error> {
    let fitter = Fitter::default();
    let environment = environment(&fitter)?;
    let template = environment.template_from_str(source)?;
    let mut prompt = template.render(variables.clone())?;
    for _ in 0..MAX_CUTS {
        if prompt.len() <= BUDGET {
            break;
        }
        fitter.shrink(prompt.len() - BUDGET);
        prompt = template.render(variables.clone())?;
    }
    Ok(prompt)
}

/// Stands behind the `fit` filters. A part is known by its place in the prompt.
#[derive(Clone, Default)]
struct Fitter(Arc<Mutex<Fitting>>);

#[derive(Default)]
struct Fitting {
    /// The parts of the rendering that is under way, or has just ended.
    parts: Vec<Part>,
    /// Empty until a rendering was over the budget.
    allotted: Vec<usize>,
}

impl Fitter {
    fn fitting(&self) -> MutexGuard<'_, Fitting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fit(&self, texts: &[String], limit: Part, keep: Keep, rest: &str) -> String {
        let mut fitting = self.fitting();
        let allotted = fitting.allotted.get(fitting.parts.len());
        let bytes = allotted.map_or(limit.bytes, |bytes| limit.bytes.min(*bytes));
        let text = fit::paragraphs(texts, bytes, keep, rest);
        fitting.parts.push(Part {
            bytes: text.len(),
            ..limit
        });
        text
    }

    /// Has the next rendering give its parts `excess` bytes less.
    fn shrink(&self, excess: usize) {
        let mut fitting = self.fitting();
        let parts = std::mem::take(&mut fitting.parts);
        let used: usize = parts.iter().map(|part| part.bytes).sum();
        let allotted = budget::allot(&parts, used.saturating_sub(excess));
        // A part that keeps its size keeps its limit, which may be a little more.
        let limit = |(index, (part, bytes)): (usize, (&Part, usize))| match bytes < part.bytes {
            true => bytes,
            false => *fitting.allotted.get(index).unwrap_or(&usize::MAX),
        };
        fitting.allotted = parts.iter().zip(allotted).enumerate().map(limit).collect();
    }
}

fn environment<'source>(fitter: &Fitter) -> Result<Environment<'source>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_loader(|name| Ok(templates::find(name)));
    environment.add_filter("quote", |words: String| quote(&words));
    for (name, keep) in [("fit", Keep::Start), ("fit_end", Keep::End)] {
        let fitter = fitter.clone();
        let fit = move |texts: Value, priority, bytes, rest: Option<String>| {
            let limit = Part { priority, bytes };
            fitter.fit(&printable(&texts), limit, keep, &rest.unwrap_or_default())
        };
        environment.add_filter(name, fit);
    }
    environment.add_filter("id", |id: String| plain_id(&id).to_owned());
    environment.add_filter("patches", |diff: String| patches(&diff));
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

/// Returns the items of a list, or else the one text.
fn printable(value: &Value) -> Vec<String> {
    let clean = |value: &Value| text::printable(&value.to_string());
    match (value.kind(), value.try_iter()) {
        (ValueKind::Seq | ValueKind::Iterable, Ok(items)) => items.map(|it| clean(&it)).collect(),
        _ => vec![clean(value)],
    }
}

/// Divides a diff into its list of files and each file's patch.
fn patches(diff: &str) -> Vec<String> {
    const HEADING: &str = "diff --git ";
    let separator = format!("\n{HEADING}");
    let mut parts = diff.split(&separator);
    let list = parts.next().map(|list| list.trim_end().to_owned());
    let patches = parts.map(|patch| format!("{HEADING}{patch}"));
    list.into_iter().chain(patches).collect()
}

/// Puts untrusted `words` in a fence that is longer than any inside them.
pub fn quote(words: &str) -> String {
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

    fn rendered(source: &str, words: &str) -> String {
        render(source, &json!({"words": words})).unwrap()
    }

    #[test]
    fn values_stay_text() {
        let words = "{{ 7 * 7 }} {% if %} <b> & \"";
        assert_eq!(
            rendered("  {% if words %}\n{{ words }}\n  {% endif %}\n", words),
            format!("{words}\n")
        );
    }

    #[test]
    fn quoted_words_cannot_close_their_fence() {
        assert_eq!(
            rendered("{{ words | quote }}", "a\n``\x1b[0m`\nb\n"),
            "````\na\n```\nb\n````"
        );
        assert!(rendered("{{ words | quote }}", &"`".repeat(10_000)).len() < 10_500);
    }

    #[test]
    fn filters_bound_a_value() {
        let text = "{{ words | head(6) }}/{{ words | tail(6) }}/{{ words | line(80) }}";
        assert_eq!(rendered(text, "one\n\ntwo"), "one…/…two/one two");
    }

    #[test]
    fn over_the_budget_the_lowest_priority_gives_way_and_the_rest_stays_as_it_was() {
        let kept = "{{ words | fit(2, 30000) | quote }}{{ words | fit(1, 50000) | quote }}";
        let source = format!("{kept}{{{{ words | fit_end(3, 50000, 'a.log has it') | quote }}}}");
        for line in ["a line of words\n", &"`".repeat(99)] {
            let words = line.repeat(10_000);
            let prompt = rendered(&source, &words);
            assert!((BUDGET - 2_000..=BUDGET).contains(&prompt.len()));
            assert!(prompt.starts_with(&rendered(kept, &words)));
            assert!(prompt.contains("bytes are left out here; a.log has it.]"));
        }
    }

    #[test]
    fn an_override_owns_its_errors() {
        let error = render_override("review", "\n{{ n | qoute }}", &json!({"n": 1}));
        let error = error.unwrap_err().to_string();
        assert!(
            error.starts_with(".ralph/prompts/review.md:2: unknown filter"),
            "{error}"
        );
    }
}
