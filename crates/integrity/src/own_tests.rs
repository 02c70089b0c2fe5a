//! Which of the tests that were red before the run a story has to fix.

use std::collections::BTreeSet;

use ralph_files::paths;
use ralph_model::tree::FileChange;
use regex::regex;

use crate::changes::TestChanges;
use crate::{test_names, test_paths};

/// The shortest word that can tie a test to a story.
const SHORTEST: usize = 4;

pub struct StoryText<'a> {
    pub title: &'a str,
    /// Its title, its description and its criteria.
    pub all: &'a str,
    /// Whether a reviewer will be shown what is still red. Less is then left to a guess.
    pub is_reviewed: bool,
}

/// Returns those of the tests that are still red which are the story's own. `files` are what its work has changed.
pub fn own_red_tests<'a>(
    story: &StoryText,
    changes: &TestChanges<'a>,
    files: &[FileChange],
) -> Vec<&'a str> {
    let partly_fixed =
        BTreeSet::from_iter(changes.fixed.iter().map(|name| test_names::function(name)));
    let title = words(story.title);
    let is_about_red_tests = regex!(
        r"(?i)\b(failing|red|broken) (\w+ )?(tests?|specs?)\b|\b(fix|repair)\w* (\w+ ){0,2}(tests|specs|suite|ci)\b|\b(tests|specs|suite|ci) (\w+ )?(pass|green)"
    )
    .is_match(story.title);
    let is_untested = changes.fixed.is_empty() && changes.added.is_empty();
    let changed = files
        .iter()
        .filter(|file| test_paths::is_product(&file.path));
    let changed = BTreeSet::from_iter(changed.flat_map(|file| words(paths::stem(&file.path))));
    let is_own = |name: &&str| {
        let own_words = words(test_names::own_name(name));
        let is_in_title = |word: &String| {
            title
                .iter()
                .any(|it| it.starts_with(word) || word.starts_with(it))
        };
        is_about_red_tests
            || test_names::is_named_in(name, story.all)
            || test_names::is_place_named_in(name, story.all)
            || partly_fixed.contains(test_names::function(name))
            || !own_words.is_empty() && own_words.iter().all(is_in_title)
            // With no test that newly passes, nothing else can be the story's.
            || is_untested && !story.is_reviewed && (files.is_empty() || !words(test_names::function(name)).is_disjoint(&changed))
    };
    changes.still_red.iter().copied().filter(is_own).collect()
}

/// Returns the words of a text or an identifier in lower case, less those that say nothing.
fn words(text: &str) -> BTreeSet<String> {
    let words = regex!(r"[A-Z]?[a-z]+|[A-Z]+")
        .find_iter(text)
        .map(|word| word.as_str().to_lowercase());
    let says_nothing =
        |word: &str| ["test", "tests", "spec", "should", "main", "index", "init"].contains(&word);
    words
        .filter(|word| word.len() >= SHORTEST && !says_nothing(word))
        .collect()
}
