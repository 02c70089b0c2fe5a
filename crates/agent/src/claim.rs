//! Whether a final message claims that the work is done, gives up, or does neither.

use ralph_model::fit::{self, Keep};
use ralph_model::text;

const SUMMARY_BYTES: usize = 2000;
const MESSAGE_BYTES: usize = 16_000;

/// A tag that follows one of these verbs is only being mentioned.
const SAYING: &str = "output print say emit write claim give send reply respond answer end return signal \
    declare include use provide add echo issue state";
const LINKING: &str =
    "no not never without a an the of for with about than or be is says withholding";
const NEGATIONS: &str = "no not cannot never unable without refuse withhold withholding";
const CONDITIONS: &str = "if when once until unless before after will i'll would asked";
const ABOUT_THE_TAG: &str =
    "the this that it a with you following completion promise tag marker yet";
const FINISHED: &str = "done complete completed finished ready yet";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    Done,
    Blocked(String),
    None,
}

/// Returns the claim that `message` ends with. A tag that is echoed from `prompt`, denied or only mentioned is no claim.
pub fn claim(message: &str, prompt: &str, promise: &str) -> Claim {
    let message = text::printable(message);
    let Some(tag) = Tag::ending(&message).filter(|tag| !tag.is_echo_of(prompt)) else {
        return Claim::None;
    };
    let lead_in = tag.lead_in();
    if tag.promises(promise) && !lead_in.makes_it_an_object() && !lead_in.is_hedged() {
        Claim::Done
    } else if tag.name == "blocked" && !lead_in.makes_it_an_object() {
        let reason = if tag.content.is_empty() {
            "no reason was given"
        } else {
            tag.content
        };
        Claim::Blocked(text::head(reason, SUMMARY_BYTES).into_owned())
    } else {
        Claim::None
    }
}

/// Whether `message` gives up or makes a promise, whichever promise that is.
pub fn is_conclusive(message: &str, prompt: &str) -> bool {
    let message = text::printable(message);
    Tag::ending(&message).is_some_and(|tag| claim(&message, prompt, tag.content) != Claim::None)
}

/// Returns the end of `message`, without the tag that closes it.
pub fn summary(message: &str, promise: &str) -> String {
    let message = text::printable(message);
    let body = match Tag::ending(&message) {
        Some(tag) if tag.name == "blocked" || tag.promises(promise) => tag.before,
        _ => &message,
    };
    text::tail(body.trim(), SUMMARY_BYTES).into_owned()
}

/// Returns all that a `message` which gives up says, before its tag and in it. Of a very long one, the end is kept.
pub fn whole_message(message: &str) -> String {
    let message = text::printable(message);
    let whole = match Tag::ending(&message) {
        Some(tag) => format!("{}\n\n{}", tag.before.trim_end(), tag.content),
        None => message,
    };
    fit::cut(
        whole.trim(),
        MESSAGE_BYTES,
        Keep::End,
        "`ralph logs` has all of it",
    )
}

struct Tag<'a> {
    name: &'static str,
    content: &'a str,
    /// The message before the tag and the Markdown around it.
    before: &'a str,
    /// The message up to the end of the tag.
    through: &'a str,
}

impl<'a> Tag<'a> {
    fn ending(message: &'a str) -> Option<Self> {
        let through =
            message.trim_end_matches(|c: char| c.is_whitespace() || ".!。！,;*_`".contains(c));
        let (name, inside) = ["promise", "blocked"]
            .into_iter()
            .find_map(|name| Some((name, through.strip_suffix(&format!("</{name}>"))?)))?;
        let (mut before, content) = inside.rsplit_once(&format!("<{name}>"))?;
        let after = &message[through.len()..];
        if after.contains("```") {
            // The opening fence may name a language.
            let bare = before.trim_end().trim_end_matches(char::is_alphanumeric);
            before = bare.strip_suffix("```").unwrap_or(before);
        }
        let before = before.trim_end_matches(|c| "*_`".contains(c) && after.contains(c));
        Some(Self {
            name,
            content: content.trim(),
            before,
            through,
        })
    }

    fn promises(&self, promise: &str) -> bool {
        let promise = promise
            .trim()
            .trim_start_matches("<promise>")
            .trim_end_matches("</promise>");
        let words = self.content.split_whitespace();
        self.name == "promise" && words.eq(promise.split_whitespace())
    }

    /// Whether the lines from the last words before the tag to the tag itself are lines of the prompt.
    fn is_echo_of(&self, prompt: &str) -> bool {
        let Some(last_word) = self.before.rfind(char::is_alphanumeric) else {
            return false;
        };
        let start = self.before[..last_word]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let lines = |text: &str| -> String {
            let bare = text
                .lines()
                .map(|line| line.trim_start_matches(['>', ' ', '\t']).trim_end());
            bare.filter(|line| !line.is_empty())
                .flat_map(|line| ["\n", line])
                .collect()
        };
        lines(&text::printable(prompt)).contains(&lines(&self.through[start..]))
    }

    fn lead_in(&self) -> LeadIn {
        let before = self.before.trim_end();
        let own_line = self.before[before.len()..].contains('\n');
        let ends_sentence = |at: usize| {
            let mut rest = before[at..].chars();
            let mark = rest.next();
            matches!(mark, Some('\n' | '。'))
                || (matches!(mark, Some('.' | '!' | '?'))
                    && !rest.next().is_some_and(char::is_alphanumeric))
        };
        let last_end = before.char_indices().rfind(|&(at, _)| ends_sentence(at));
        let start = last_end.map_or(0, |(at, _)| at);
        let sentence = before[start..].to_lowercase().replace('’', "'");
        let words = sentence
            .split(|c: char| !c.is_alphanumeric() && c != '\'')
            .filter(|word| !word.is_empty());
        let words = words
            .map(|word| if word.ends_with("n't") { "not" } else { word }.to_owned())
            .collect();
        let mut lead_in = LeadIn {
            words,
            runs_on: !own_line && sentence.ends_with(char::is_alphanumeric),
        };
        if own_line && !sentence.ends_with(':') && !lead_in.ends_with(SAYING) {
            lead_in.words.clear();
        }
        lead_in
    }
}

/// The unfinished sentence that leads up to a tag. It is empty if the tag stands alone.
struct LeadIn {
    words: Vec<String>,
    /// Whether no punctuation or line break sets the tag off.
    runs_on: bool,
}

impl LeadIn {
    fn ends_with(&self, list: &str) -> bool {
        self.words.last().is_some_and(|word| is_in(word, list))
    }

    /// Whether the tag is only spoken of, as in `then print <tag>` or `there is no <tag>`, but not `I can now output <tag>`.
    fn makes_it_an_object(&self) -> bool {
        let announced = any_of(&self.words, "i we") && !self.is_hedged();
        self.runs_on && (self.ends_with(LINKING) || (self.ends_with(SAYING) && !announced))
    }

    /// Whether the claim is denied or put off: `I cannot say: <tag>`, `once it passes I will print: <tag>`, `not done: <tag>`.
    fn is_hedged(&self) -> bool {
        let verb = self.words.iter().rposition(|it| !is_in(it, ABOUT_THE_TAG));
        let withheld = verb.is_some_and(|at| {
            let so_far = &self.words[..at];
            is_saying(&self.words[at]) && (any_of(so_far, NEGATIONS) || any_of(so_far, CONDITIONS))
        });
        let denies_finishing = |at: usize| {
            self.words[at] == "not"
                && any_of(&self.words[at..self.words.len().min(at + 3)], FINISHED)
        };
        withheld || (0..self.words.len()).any(denies_finishing)
    }
}

/// Whether `word` is one of [`SAYING`], in any regular form: `write`, `writing`, `emitted`.
fn is_saying(word: &str) -> bool {
    let stem = word
        .strip_suffix("ing")
        .or(word.strip_suffix("ed"))
        .unwrap_or(word);
    let undoubled = stem.strip_suffix('t').unwrap_or(stem);
    let verbs = [stem, &format!("{stem}e"), undoubled];
    verbs.iter().any(|verb| is_in(verb, SAYING))
}

fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn any_of(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_in(word, list))
}

#[cfg(test)]
mod tests;
