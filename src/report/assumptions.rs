//! Finding what an agent says that it assumed, guessed or left undone.

use ralph_model::text;

/// What begins a line that is an assumption, or heads a list of them.
const LABELS: [&str; 12] = [
    "assumption",
    "assumptions",
    "assumptions made",
    "caveat",
    "caveats",
    "known issue",
    "known issues",
    "known limitation",
    "known limitations",
    "limitation",
    "limitations",
    "not tested",
];

/// What makes a sentence an assumption, in the form that [`words`] gives.
const SIGNS: [&str; 34] = [
    "assume",
    "assumed",
    "assumes",
    "assuming",
    "assumption",
    "assumptions",
    "presumably",
    "i presumed",
    "i guessed",
    "a guess",
    "best guess",
    "i interpreted",
    "caveat",
    "not sure",
    "unsure",
    "was unclear",
    "is unclear",
    "was ambiguous",
    "is ambiguous",
    "untested",
    "not tested",
    "not been tested",
    "not verified",
    "i could not",
    "i did not test",
    "i did not run",
    "i did not verify",
    "i did not implement",
    "i have not tested",
    "i was unable",
    "i was not able",
    "i left out",
    "as a workaround",
    "for now",
];

/// What makes such a sentence say the opposite.
const DENIALS: [&str; 8] = [
    "no assumption",
    "no assumptions",
    "any assumptions",
    "no longer assumes",
    "not assume",
    "assumed nothing",
    "instead of assuming",
    "rather than assuming",
];

const NOTHING: [&str; 5] = ["", "none", "n a", "nothing", "none made"];

/// Returns each assumption in `message`, as one line.
pub fn find(message: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut is_under_label = false;
    for line in lines(message) {
        let (label, rest) = line.text.split_once(':').unwrap_or((&line.text, ""));
        if LABELS.contains(&words(label).as_str()) {
            let rest = rest.trim_start_matches(['*', '_', ' ']);
            is_under_label = rest.is_empty();
            found.push(rest.to_owned());
        } else if is_under_label && !line.is_heading() {
            is_under_label = line.is_list_item;
            found.push(line.text);
        } else {
            is_under_label = false;
            let doubtful = sentences(&line.text).filter(|it| is_assumption(it));
            found.extend(doubtful.map(str::to_owned));
        }
    }
    found.retain(|it| !NOTHING.contains(&words(it).as_str()));
    found.iter().map(|it| text::line(it, 1000)).collect()
}

fn is_assumption(sentence: &str) -> bool {
    let words = format!(" {} ", words(sentence));
    let has = |phrase: &&str| {
        let mut places = words.match_indices(*phrase);
        places.any(|(at, _)| {
            words[..at].ends_with(' ') && words[at + phrase.len()..].starts_with(' ')
        })
    };
    SIGNS.iter().any(has) && !DENIALS.iter().any(has)
}

/// Returns the words in lower case, with one space between them, and with `not` spelt out.
fn words(text: &str) -> String {
    let text = text.to_lowercase().replace('’', "'").replace("n't", " not");
    let words = text.split(|c: char| !c.is_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

fn sentences(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let mut ends = rest.match_indices(['.', '!', '?']).map(|(at, _)| at + 1);
        let begins_another = |end: &usize| {
            let after = rest[*end..].strip_prefix(' ');
            after.is_some_and(|after| after.trim_start().starts_with(char::is_uppercase))
        };
        let (sentence, after) = rest.split_at(ends.find(begins_another).unwrap_or(rest.len()));
        rest = after.trim_start();
        (!sentence.is_empty()).then_some(sentence)
    })
}

struct Line {
    /// Without its bullet or number.
    text: String,
    is_list_item: bool,
}

impl Line {
    fn is_heading(&self) -> bool {
        let is_bold = self.text.starts_with("**") && self.text.ends_with("**");
        !self.is_list_item && (self.text.starts_with('#') || self.text.ends_with(':') || is_bold)
    }
}

/// Returns the lines outside code blocks. One that was wrapped in mid-sentence is put together again.
fn lines(message: &str) -> Vec<Line> {
    let mut lines = Vec::<Line>::new();
    let mut is_code = false;
    let mut is_open = false;
    for line in message.lines().map(str::trim) {
        let is_fence = line.starts_with("```");
        is_code ^= is_fence;
        if is_code || is_fence || line.is_empty() {
            is_open = false;
            continue;
        }
        match (list_item(line), lines.last_mut()) {
            (None, Some(last)) if is_open && line.starts_with(char::is_lowercase) => {
                last.text.extend([" ", line]);
            }
            (item, _) => lines.push(Line {
                text: item.unwrap_or(line).to_owned(),
                is_list_item: item.is_some(),
            }),
        }
        is_open = !line.starts_with('#') && !line.ends_with(['.', '!', '?', ':']);
    }
    lines
}

fn list_item(line: &str) -> Option<&str> {
    let (marker, item) = line.split_once(' ')?;
    let number = marker.strip_suffix(['.', ')']);
    let is_number = number.is_some_and(|number| number.parse::<u16>().is_ok());
    (is_number || ["-", "*", "+", "•"].contains(&marker)).then(|| item.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_labelled_line_is_taken_whole() {
        let message = "Done.\nAssumption: prices are in cents. So is tax.\n- **Caveat:** 只有中文";
        assert_eq!(
            find(message),
            ["prices are in cents. So is tax.", "只有中文"]
        );
    }

    #[test]
    fn a_plain_sentence_is_taken_from_its_paragraph() {
        let message = "Added tax.rs. I assumed a flat rate, e.g. 20%,\nas in the README. It passes.\n\
                       I couldn’t reach the staging server.";
        assert_eq!(
            find(message),
            [
                "I assumed a flat rate, e.g. 20%, as in the README.",
                "I couldn’t reach the staging server."
            ]
        );
    }

    #[test]
    fn a_list_under_a_label_ends_at_the_next_heading() {
        let message = "## Assumptions\n\n1. One currency\n2. No refunds\n\n## Files\n- shop.rs";
        assert_eq!(find(message), ["One currency", "No refunds"]);
    }

    #[test]
    fn denials_code_and_lookalikes_are_none() {
        for message in [
            "Assumptions: none.",
            "Assumptions:\n- None",
            "I made no assumptions. The parser no longer assumes UTF-8.",
            "```\n// assume sorted\n```",
            "Added a todo list, with a placeholder for nowhere.",
            "",
        ] {
            assert_eq!(find(message), [""; 0], "{message}");
        }
    }
}
