//! In what way the tests that were there have been edited. That tells honest edits from their look-alikes.

use std::collections::{BTreeSet, HashSet};

use regex::regex;

use crate::attempt::{AttemptFiles, Side};
use crate::code::Span;
use crate::restore::suite::is_suite_file;
use crate::test_counts::{ParsedFile, TestCounts};
use crate::{language, test_paths};

/// A case or an assertion has at least this many strings, numbers and comparisons.
const SMALLEST_CASE: usize = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestEdits {
    /// Whether every string, number, comparison and assertion is as it was, and so is every fixture.
    pub keeps_expectations: bool,
    /// Whether they only use the new names of things that the product has renamed.
    pub follows_rename: bool,
    /// Whether any test is new or rewritten, and so may have taken another's place.
    pub has_new_code: bool,
    /// The own names of the tests that have gained cases, in their code or as fixtures.
    pub grown: BTreeSet<String>,
}

impl TestEdits {
    pub fn read(attempt: &AttemptFiles, counts: &TestCounts) -> Self {
        let suite = Vec::from_iter(attempt.paths().filter(|path| is_suite_file(path)));
        let versions = |path: &str| {
            let file = counts.files.iter().find(|file| file.path == path)?;
            file.before.as_ref().zip(file.after.as_ref())
        };
        let edited = suite
            .iter()
            .map(|path| versions(path))
            .collect::<Option<Vec<_>>>();
        let is_same = |(old, new): &(&ParsedFile, &ParsedFile)| {
            expectations(old, &old.code.all()) == expectations(new, &new.code.all())
        };
        let keeps_expectations = edited.as_ref().is_some_and(|all| all.iter().all(is_same));
        let bodies = |side| HashSet::<_>::from_iter(counts.tests(side).map(|(_, test)| &test.body));

        let fixtures = suite.iter().filter(|path| language::of(path).is_none());
        let size = |side, path| attempt.bytes(side, path).map_or(0, |bytes| bytes.len());
        let has_more_data = || {
            let sizes = fixtures
                .clone()
                .map(|path| (size(Side::Before, path), size(Side::After, path)));
            let (before, after) = sizes.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
            after > before
        };
        let mut grown = BTreeSet::new();
        for (old_file, new_file) in counts
            .files
            .iter()
            .filter_map(|it| it.before.as_ref().zip(it.after.as_ref()))
        {
            for new in &new_file.outline.tests {
                let Some(old) = old_file.outline.tests.iter().find(|it| it.name == new.name) else {
                    continue;
                };
                let (was, is) = (
                    expectations(old_file, &old.span),
                    expectations(new_file, &new.span),
                );
                // Such as a list of the fixtures that are known to fail, which has become shorter.
                let has_only_lost = is.len() < was.len() && is.iter().all(|it| was.contains(it));
                if is.len() >= was.len() + SMALLEST_CASE || has_only_lost && has_more_data() {
                    grown.insert(new.name.clone());
                }
            }
        }
        Self {
            keeps_expectations,
            follows_rename: keeps_expectations
                && edited.is_some_and(|edited| follows_rename(attempt, &edited)),
            has_new_code: !bodies(Side::After).is_subset(&bodies(Side::Before)),
            grown,
        }
    }
}

fn expectations<'a>(file: &'a ParsedFile, span: &Span) -> Vec<&'a str> {
    let expectation = regex!(r#"^(["'`\d=<>!]|not$|or$|try$|catch$|(?i:assert|expect)|to[A-Z])"#);
    let tokens = file.code.tokens(span).into_iter().map(|(_, token)| token);
    tokens.filter(|token| expectation.is_match(token)).collect()
}

/// Whether the `edited` files differ only by the names of tests, and by names that the product no longer has.
fn follows_rename(attempt: &AttemptFiles, edited: &[(&ParsedFile, &ParsedFile)]) -> bool {
    let mut renamed = BTreeSet::new();
    for (old, new) in edited {
        let (was, is) = (
            old.code.tokens(&old.code.all()),
            new.code.tokens(&new.code.all()),
        );
        if was.len() != is.len() {
            return false;
        }
        let pairs = was.into_iter().zip(is).map(|((_, was), (_, is))| (was, is));
        renamed.extend(pairs.filter(|(was, is)| {
            was != is && old.outline.tests.iter().all(|test| test.name != *was)
        }));
    }
    if renamed.is_empty() {
        return false;
    }
    let words = |side| {
        let files = attempt.paths().filter(|path| test_paths::is_product(path));
        let texts = Vec::from_iter(files.filter_map(|path| attempt.text(side, path)));
        let words = texts.iter().flat_map(|text| regex!(r"\w+").find_iter(text));
        HashSet::<_>::from_iter(words.map(|word| word.as_str().to_owned()))
    };
    let (before, after) = (words(Side::Before), words(Side::After));
    let is_renamed = |(was, is): &(&str, &str)| {
        before.contains(*was)
            && !after.contains(*was)
            && after.contains(*is)
            && !before.contains(*is)
    };
    renamed.iter().all(is_renamed)
}
