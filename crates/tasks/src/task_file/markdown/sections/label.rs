//! What a heading calls itself: `Task 2: Parse`, `US-001: Log in`.

use ralph_model::StoryId;
use regex::{Match, regex};

use crate::task_file::markdown::checkbox::Number;

const MAX_LABEL_BYTES: usize = 100;

/// Finds what people put in the heading of finished work.
pub fn done_mark(heading: &str) -> Option<Match<'_>> {
    regex!(r"(?x) \s* [✅✓✔] \x{fe0f}? (?i: \s* \(? (?: done | completed? ) \)? \s* $ )?
        | (?i) \s+ (?: [(\[] (?: done | completed? ) [)\]] | [-–—] \s+ (?: done | completed? ) ) \s* $").find(heading)
}

#[derive(Debug)]
pub struct Label<'a> {
    /// `task`, `story`, `iteration`, or the letters of an id in lower case.
    pub kind: Option<String>,
    pub id: Option<StoryId>,
    pub title: &'a str,
}

impl<'a> Label<'a> {
    pub fn of(heading: &'a str) -> Self {
        let ornament = regex!(r"^(?:\[\s*\S?\x{fe0f}?\s*\]\s)?[^\w`]*");
        let label = regex!(
            r"(?x) ^ (?: [0-9.]{1,12} \s+ \[? )? (?:
                    (?i: (?: user \s+ )? (?<word> story | task | iteration ) )
                    (?: (?<gap> [\s\#_-]* )
                        (?<number> (?: [A-Z]{1,12} -? )? [0-9]+ (?: [.-][0-9]+ )* [a-z]? ) \b
                      | (?: \s+ (?<letter> [A-Z] ) )? \s* : )
                  | (?<short> (?<sure> US | T ) -? [0-9]+ (?: \.[0-9]+ )* [a-z]? ) \b
                  | (?<id> (?<letters> [A-Z]{1,12} ) (?: -[A-Z]{1,12} )? -[0-9]+ (?: \.[0-9]+ )* [a-z]? )
                    (?: [:\]] | \s+ [-–—] )
                ) [\s:.)\]–—-]*"
        );
        let heading = &heading[ornament.find(heading).map_or(0, |found| found.end())..];
        let heading = &heading[..done_mark(heading).map_or(heading.len(), |mark| mark.start())];
        let number = Number::of(heading);
        let unlabelled = Self {
            kind: None,
            id: number.as_ref().map(|number| number.id.into()),
            title: number.map_or(heading, |number| number.title),
        };
        let start = &heading[..heading.floor_char_boundary(MAX_LABEL_BYTES)];
        let Some(found) = label.captures(start) else {
            return unlabelled;
        };
        let part = |name| found.name(name).map(|part| part.as_str());
        let id = match (part("word"), part("gap"), part("number").or(part("letter"))) {
            (_, Some(_), Some(number)) if number.starts_with(char::is_alphabetic) => {
                Some(number.to_owned())
            }
            (Some(word), Some(gap @ ("-" | "_")), Some(number)) => {
                Some(format!("{word}{gap}{number}"))
            }
            (Some(word), _, Some(number)) => Some(format!("{}-{number}", word.to_lowercase())),
            _ => part("short").or(part("id")).map(str::to_owned),
        };
        let title = heading[found.get_match().end()..].trim();
        if id.is_none() && title.is_empty() {
            return unlabelled;
        }
        let kind = part("word")
            .or(part("sure"))
            .or(part("letters"))
            .map(str::to_lowercase);
        Self {
            kind,
            id: id.map(StoryId::from),
            title: if title.is_empty() { heading } else { title },
        }
    }

    /// Returns whether the heading is a step that builds on the one before.
    pub fn is_a_step(&self) -> bool {
        self.kind.as_deref().map_or(self.id.is_some(), |kind| {
            matches!(kind, "task" | "iteration" | "t")
        })
    }
}

/// Returns whether headings of this kind are stories even if none has a box.
pub fn always_names_work(kind: &str) -> bool {
    matches!(kind, "task" | "story" | "us" | "t")
}
