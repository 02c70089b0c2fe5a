//! Puts the old tests into a crate's new source, so that the result still compiles if the edit was
//! honest.
//!
//! A test module whose every part is still there, in whichever file, is left alone. Any other is
//! restored whole, less the tests that moved to another file: they may have followed the code that
//! they test.

use std::collections::{BTreeMap, BTreeSet};

use ralph_files::paths;

use super::Restore;
use crate::code::{self, Code, Span};
use crate::language::rust::item::{self, Item, leaves};
use crate::language::rust::{doctest, is_crate_source};
use crate::test_counts::rust_modules::{declared_by, folder, place};
use crate::test_counts::{ParsedFile, TestCounts, TestFile};

/// Marks restored code, since helpers and imports may be unused once tests have moved, and a gate
/// may deny warnings.
const ALLOW_UNUSED: &str = "#[allow(unused)]\n";

/// A source file as the attempt left it.
struct Current<'a> {
    path: &'a str,
    code: &'a Code,
    items: Vec<Item<'a>>,
    /// The fingerprints of its parts.
    parts: BTreeSet<String>,
}

struct Splicer<'a> {
    counts: &'a TestCounts<'a>,
    current: &'a [Current<'a>],
    edits: BTreeMap<&'a str, Vec<(Span, String)>>,
}

pub fn restore(counts: &TestCounts) -> Restore {
    let rust_files = || {
        counts
            .files
            .iter()
            .filter(|file| paths::extension(file.path) == "rs")
    };
    let current: Vec<_> = rust_files().filter_map(Current::new).collect();
    let mut splicer = Splicer {
        counts,
        current: &current,
        edits: BTreeMap::new(),
    };
    let mut restore = Restore::new();
    for file in rust_files().filter(|file| is_crate_source(file.path)) {
        let Some(ParsedFile { code: old, .. }) = &file.before else {
            continue;
        };
        let items = item::parse(old);
        let new = current.iter().find(|new| new.path == file.path);
        if is_test_file(file.path, &items) {
            if !new.is_some_and(|new| splicer.is_intact(&items, &new.items)) {
                let text = splicer.without_moved_tests(file.path, old, &old.all(), &items);
                let text = if text == old.text {
                    text
                } else {
                    ALLOW_UNUSED.replace('#', "#!") + &text
                };
                restore.insert(file.path.to_owned(), Some(text.into_bytes()));
            }
        } else if let Some(new) = new {
            splicer.restore_items(new.path, &items, &new.items, new.code.text.trim_end().len());
            splicer.restore_doctests(file);
        } else {
            splicer.without_moved_tests(file.path, old, &old.all(), &items);
        }
    }
    for new in &current {
        if let Some(edits) = splicer.edits.remove(new.path) {
            let text = code::splice(&new.code.text, edits);
            restore
                .entry(new.path.to_owned())
                .or_insert(Some(text.into_bytes()));
        }
    }
    restore
}

fn is_test_file(path: &str, items: &[Item]) -> bool {
    let name = paths::name(place(path));
    matches!(
        name,
        "test" | "tests" | "test_utils" | "testutil" | "test_helpers" | "test_support"
    ) || name.ends_with("_tests")
        || paths::is_under(path, &["tests"])
        || items
            .iter()
            .any(|item| item.kind == "#!" && item.is_only_for_tests())
}

/// Whether `child` is the `tests.rs` of `parent`. A test that moved between the two is restored
/// where it was.
fn holds_tests_of(child: &str, parent: &str) -> bool {
    place(child).strip_prefix(folder(parent)) == Some("/tests")
}

impl<'a> Current<'a> {
    fn new(file: &'a TestFile) -> Option<Self> {
        let code = &file
            .after
            .as_ref()
            .filter(|version| version.discovered)?
            .code;
        let items = item::parse(code);
        let parts = leaves(&items).into_iter().map(Item::fingerprint).collect();
        Some(Self {
            path: file.path,
            code,
            items,
            parts,
        })
    }
}

impl<'a> Splicer<'a> {
    fn edit(&mut self, path: &'a str, span: Span, text: String) {
        self.edits.entry(path).or_default().push((span, text));
    }

    fn survives(&self, item: &Item) -> bool {
        let part = item.fingerprint();
        item.kind == "use" || self.current.iter().any(|new| new.parts.contains(&part))
    }

    /// Whether all of `old_items` is still there, and none of `new_items` takes over a name that
    /// they use.
    fn is_intact(&self, old_items: &[Item], new_items: &[Item]) -> bool {
        let old_items = leaves(old_items);
        let known: BTreeSet<_> = old_items.iter().map(|item| item.fingerprint()).collect();
        let used: BTreeSet<_> = old_items
            .iter()
            .flat_map(|item| item.code.tokens(&item.span))
            .map(|(_, t)| t)
            .collect();
        let shadows = |item: &Item| match item.kind {
            "use" => item
                .code
                .tokens(&item.span)
                .windows(2)
                .any(|pair| pair[0].1 == "as" && used.contains(pair[1].1)),
            "#!" => item.conditions() > 0,
            _ => !item.is_test() && !item.is_declaration() && used.contains(item.name),
        };
        old_items.iter().all(|item| self.survives(item))
            && !leaves(new_items)
                .iter()
                .any(|item| !known.contains(&item.fingerprint()) && shadows(item))
    }

    /// Returns the text of `span` less the tests that now live elsewhere. One that changed on its
    /// way is put back there.
    fn without_moved_tests(
        &mut self,
        path: &str,
        old: &Code,
        span: &Span,
        items: &[Item],
    ) -> String {
        let is_here = |new: &&Current| {
            new.path == path || holds_tests_of(new.path, path) || holds_tests_of(path, new.path)
        };
        let (here, elsewhere): (Vec<_>, Vec<_>) = self.current.iter().partition(is_here);
        let mut cuts = vec![
            (0..span.start, String::new()),
            (span.end..old.text.len(), String::new()),
        ];
        for test in leaves(items).into_iter().filter(|item| item.is_test()) {
            let same_name = |new: &&'a Current<'a>| {
                let found = leaves(&new.items)
                    .into_iter()
                    .find(|it| it.is_test() && it.name == test.name)?;
                Some((new.path, found.span.clone()))
            };
            let part = test.fingerprint();
            if here
                .iter()
                .any(|new| new.parts.contains(&part) || same_name(new).is_some())
            {
                continue;
            }
            if !self.survives(test) {
                let arrived = |(to, _): &(&str, Span)| {
                    is_crate_source(to) && !self.counts.had_test(to, test.name)
                };
                let Some((to, successor)) = elsewhere.iter().filter_map(same_name).find(arrived)
                else {
                    continue;
                };
                self.edit(to, successor, old.source(&test.span).to_owned());
            }
            // The blank space before it goes too, so that the file stays formatted.
            let start = old.source(&(0..test.span.start)).trim_end().len();
            cuts.push((start.max(span.start)..test.span.end, String::new()));
        }
        code::splice(&old.text, cuts)
    }

    /// Restores the test items among `old_items`. Those with no counterpart in `new_items` go in at
    /// `end`.
    fn restore_items(&mut self, path: &'a str, old_items: &[Item], new_items: &[Item], end: usize) {
        for item in old_items {
            let counterpart = new_items
                .iter()
                .find(|it| (it.kind, it.name) == (item.kind, item.name));
            let is_test_code = item.kind == "mod" && item.is_only_for_tests()
                || item.is_test()
                || item.kind == "!" && item.children.iter().any(Item::is_test);
            if !is_test_code {
                if let Some(counterpart) = counterpart
                    && let Some(body) = &counterpart.body
                {
                    self.restore_items(path, &item.children, &counterpart.children, body.end - 1);
                }
            } else if !self.needs_no_restoring(path, item, counterpart) {
                let mut text = self.without_moved_tests(
                    path,
                    item.code,
                    &item.span,
                    std::slice::from_ref(item),
                );
                if text != item.code.source(&item.span) && item.kind == "mod" {
                    text.insert_str(0, ALLOW_UNUSED);
                }
                match counterpart {
                    Some(counterpart) => self.edit(path, counterpart.span.clone(), text),
                    None => self.edit(path, end..end, format!("\n\n{text}")),
                }
            }
        }
    }

    /// Whether `item` needs no restoring, given what stands in its place.
    fn needs_no_restoring(&self, path: &str, item: &Item, counterpart: Option<&Item>) -> bool {
        if counterpart.is_some_and(|counterpart| counterpart.conditions() > item.conditions()) {
            return false;
        }
        let counterparts = counterpart.map(std::slice::from_ref).unwrap_or_default();
        if !item.is_declaration() {
            let is_empty = item.kind == "mod" && item.children.is_empty();
            return is_empty || self.is_intact(std::slice::from_ref(item), counterparts);
        }
        let declared = |item| declared_by(item, path, folder(path));
        if counterpart.is_some_and(|counterpart| {
            counterpart.is_declaration() && declared(counterpart) == declared(item)
        }) {
            return true;
        }
        let is_its_file = |file: &&TestFile| Some(place(file.path)) == declared(item).as_deref();
        let deleted = self
            .counts
            .files
            .iter()
            .filter(|file| file.after.is_none())
            .find(is_its_file);
        deleted
            .and_then(|file| file.before.as_ref())
            .is_some_and(|tests| self.is_intact(&item::parse(&tests.code), counterparts))
    }

    /// Puts each changed example back in place of a new one of the same item.
    fn restore_doctests(&mut self, file: &TestFile<'a>) {
        let (Some(old), Some(new)) = (&file.before, &file.after) else {
            return;
        };
        let old_tests = &old.outline.tests;
        let new_tests = &new.outline.tests;
        let mut fresh: Vec<_> = new_tests
            .iter()
            .filter(|it| old_tests.iter().all(|o| o.body != it.body))
            .collect();
        for test in old_tests
            .iter()
            .filter(|test| test.name.starts_with(doctest::PREFIX))
        {
            let is_lost = new_tests.iter().all(|it| it.body != test.body);
            if let Some(index) = fresh.iter().position(|it| is_lost && it.name == test.name) {
                self.edit(
                    file.path,
                    fresh.remove(index).span.clone(),
                    old.code.source(&test.span).to_owned(),
                );
            }
        }
    }
}
