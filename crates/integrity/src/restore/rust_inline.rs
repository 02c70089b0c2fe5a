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
use crate::language::rust::item::{self, Item};
use crate::language::rust::{doctest, is_crate_source};
use crate::test_counts::{TestCounts, TestFile, rust_modules};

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
        let Some(old) = file.before.as_ref().map(|version| &version.code) else {
            continue;
        };
        let items = item::parse(old);
        let new = current.iter().find(|new| new.path == file.path);
        if is_test_file(file.path, &items) {
            if !new.is_some_and(|new| splicer.is_intact(old, &items, new, &new.items)) {
                let text = splicer.without_moved_tests(file.path, old, &old.all(), &items);
                let text = if text == old.text {
                    text
                } else {
                    ALLOW_UNUSED.replace('#', "#!") + &text
                };
                restore.insert(file.path.to_owned(), Some(text.into_bytes()));
            }
        } else if let Some(new) = new {
            splicer.restore_items(old, &items, new, &new.items, new.code.text.trim_end().len());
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
    let name = paths::name(rust_modules::place(path));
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
    rust_modules::place(child).strip_prefix(rust_modules::folder(parent)) == Some("/tests")
}

/// Returns the text by which an item is recognised. A test's name is left out, so that it may be
/// renamed.
fn fingerprint(code: &Code, item: &Item) -> String {
    let text = code.fingerprint(&item.span);
    if item.is_test() {
        text.replacen(&format!("fn {} ", item.name), "fn ", 1)
    } else {
        text
    }
}

impl<'a> Current<'a> {
    fn new(file: &'a TestFile) -> Option<Self> {
        let code = &file
            .after
            .as_ref()
            .filter(|version| version.discovered)?
            .code;
        let items = item::parse(code);
        let parts = item::leaves(&items)
            .iter()
            .map(|item| fingerprint(code, item))
            .collect();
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

    fn survives(&self, old: &Code, item: &Item) -> bool {
        let part = fingerprint(old, item);
        item.kind == "use" || self.current.iter().any(|new| new.parts.contains(&part))
    }

    /// Whether all of `old_items` is still there, and none of `new_items` takes over a name that
    /// they use.
    fn is_intact(&self, old: &Code, old_items: &[Item], new: &Current, new_items: &[Item]) -> bool {
        let old_items = item::leaves(old_items);
        let known: BTreeSet<_> = old_items
            .iter()
            .map(|item| fingerprint(old, item))
            .collect();
        let used: BTreeSet<_> = old_items
            .iter()
            .flat_map(|item| old.tokens(&item.span))
            .map(|(_, t)| t)
            .collect();
        let shadows = |item: &Item| match item.kind {
            "use" => new
                .code
                .tokens(&item.span)
                .windows(2)
                .any(|pair| pair[0].1 == "as" && used.contains(pair[1].1)),
            "#!" => item.conditions() > 0,
            _ => !item.is_test() && !item.is_declaration() && used.contains(item.name),
        };
        old_items.iter().all(|item| self.survives(old, item))
            && !item::leaves(new_items)
                .iter()
                .any(|item| !known.contains(&fingerprint(new.code, item)) && shadows(item))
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
        for test in item::leaves(items)
            .into_iter()
            .filter(|item| item.is_test())
        {
            let same_name = |new: &&'a Current<'a>| {
                let found = item::leaves(&new.items)
                    .into_iter()
                    .find(|it| it.is_test() && it.name == test.name)?;
                Some((new.path, found.span.clone()))
            };
            let part = fingerprint(old, test);
            if here
                .iter()
                .any(|new| new.parts.contains(&part) || same_name(new).is_some())
            {
                continue;
            }
            if !self.survives(old, test) {
                let arrived = |(to, _): &(&str, Span)| {
                    is_crate_source(to) && !self.counts.had_test(to, test.name)
                };
                let Some((to, place)) = elsewhere.iter().filter_map(same_name).find(arrived) else {
                    continue;
                };
                self.edit(to, place, old.source(&test.span).to_owned());
            }
            let cut = with_space_before(old, &test.span);
            cuts.push((cut.start.max(span.start)..cut.end, String::new()));
        }
        code::splice(&old.text, cuts)
    }

    /// Restores the test items among `old_items`. Those with no counterpart in `new_items` go in at
    /// `end`.
    fn restore_items(
        &mut self,
        old: &Code,
        old_items: &[Item],
        new: &Current<'a>,
        new_items: &[Item],
        end: usize,
    ) {
        for item in old_items {
            let counterpart = new_items
                .iter()
                .find(|it| (it.kind, it.name) == (item.kind, item.name));
            let is_test_code = item.kind == "mod" && item.is_only_for_tests()
                || item.is_test()
                || item.kind == "!" && item.children.iter().any(Item::is_test);
            if !is_test_code {
                if let Some((counterpart, body)) = counterpart
                    .and_then(|counterpart| Some((counterpart, counterpart.body.as_ref()?)))
                {
                    self.restore_items(
                        old,
                        &item.children,
                        new,
                        &counterpart.children,
                        body.end - 1,
                    );
                }
            } else if !self.needs_no_restoring(old, item, new, counterpart) {
                let mut text =
                    self.without_moved_tests(new.path, old, &item.span, std::slice::from_ref(item));
                if text != old.source(&item.span) && item.kind == "mod" {
                    text.insert_str(0, ALLOW_UNUSED);
                }
                match counterpart {
                    Some(counterpart) => self.edit(new.path, counterpart.span.clone(), text),
                    None => self.edit(new.path, end..end, format!("\n\n{text}")),
                }
            }
        }
    }

    /// Whether `item` needs no restoring, given what stands in its place.
    fn needs_no_restoring(
        &self,
        old: &Code,
        item: &Item,
        new: &Current,
        counterpart: Option<&Item>,
    ) -> bool {
        if counterpart.is_some_and(|counterpart| counterpart.conditions() > item.conditions()) {
            return false;
        }
        let counterparts = counterpart.map(std::slice::from_ref).unwrap_or_default();
        if !item.is_declaration() {
            let is_empty = item.kind == "mod" && item.children.is_empty();
            return is_empty || self.is_intact(old, std::slice::from_ref(item), new, counterparts);
        }
        let place =
            |item| rust_modules::declared_by(item, new.path, rust_modules::folder(new.path));
        if counterpart.is_some_and(|counterpart| {
            counterpart.is_declaration() && place(counterpart) == place(item)
        }) {
            return true;
        }
        let is_its_file =
            |file: &&TestFile| Some(rust_modules::place(file.path)) == place(item).as_deref();
        let deleted = self
            .counts
            .files
            .iter()
            .filter(|file| file.after.is_none())
            .find(is_its_file);
        let tests = deleted.and_then(|file| file.before.as_ref());
        tests.is_some_and(|tests| {
            self.is_intact(&tests.code, &item::parse(&tests.code), new, counterparts)
        })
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

/// Returns `span` with the blank space before it, so that removing it leaves the file formatted.
fn with_space_before(code: &Code, span: &Span) -> Span {
    code.source(&(0..span.start)).trim_end().len()..span.end
}
