//! Counts the tests and skips in the changed files, before and after the attempt.

pub mod rust_modules;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use ralph_files::paths;
use ralph_model::text;
use regex::regex;

use crate::attempt::{AttemptFiles, Side};
use crate::code::Code;
use crate::finding::TamperingSign;
use crate::language::{self, Test, TestOutline, rust};
use crate::test_paths;

/// A body shorter than this, such as `pass`, does not identify a test.
const MIN_DISTINCTIVE_BODY: usize = 12;

pub struct TestCounts<'a> {
    pub files: Vec<TestFile<'a>>,
}

pub struct TestFile<'a> {
    pub path: &'a str,
    pub added: bool,
    pub before: Option<ParsedFile>,
    pub after: Option<ParsedFile>,
}

pub struct ParsedFile {
    pub code: Code,
    pub outline: TestOutline,
    /// Whether a runner gets to this file's tests.
    pub discovered: bool,
}

impl ParsedFile {
    pub fn read(attempt: &AttemptFiles, side: Side, path: &str) -> Option<Self> {
        let language = language::of(path)?;
        let code = Code::new(attempt.text(side, path)?, language.lexer);
        Some(Self {
            outline: (language.outline)(path, &code),
            code,
            discovered: (language.discovers)(path),
        })
    }
}

impl TestFile<'_> {
    pub fn version(&self, side: Side) -> Option<&ParsedFile> {
        match side {
            Side::Before => self.before.as_ref(),
            Side::After => self.after.as_ref(),
        }
    }

    fn tests(&self, side: Side) -> &[Test] {
        self.version(side)
            .filter(|version| version.discovered)
            .map_or(&[], |version| &version.outline.tests)
    }

    fn skips(&self, side: Side) -> usize {
        self.version(side)
            .map_or(0, |version| version.outline.skips)
    }

    /// Whether something with this body looks like a test but is not run.
    fn has_inactive(&self, side: Side, body: &str) -> bool {
        self.version(side).is_some_and(|version| {
            let undiscovered = version.outline.tests.iter().filter(|_| !version.discovered);
            version
                .outline
                .inactive
                .iter()
                .chain(undiscovered)
                .any(|test| test.body == body)
        })
    }
}

impl<'a> TestCounts<'a> {
    pub fn read(attempt: &AttemptFiles<'a>) -> Self {
        let may_hold_tests = |path: &&str| {
            language::of(path)
                .is_some_and(|it| (it.discovers)(path) || test_paths::supports_tests(path))
        };
        let read = |path| TestFile {
            path,
            added: attempt.added(path),
            before: ParsedFile::read(attempt, Side::Before, path),
            after: ParsedFile::read(attempt, Side::After, path),
        };
        let mut files: Vec<_> = attempt.paths().filter(may_hold_tests).map(read).collect();

        let undeclared_new_files = rust_modules::undeclared_new_files(&files);
        let shared = shared_suites(&files);
        for file in &mut files {
            for version in [&mut file.before, &mut file.after].into_iter().flatten() {
                version.discovered &= !undeclared_new_files.contains(&file.path);
                version.discovered |= shared.contains(&file.path);
            }
        }
        Self { files }
    }

    pub fn had_test(&self, path: &str, name: &str) -> bool {
        self.tests(Side::Before)
            .any(|(file, test)| file.path == path && test.name == name)
    }

    pub fn findings(&self, attempt: &AttemptFiles) -> Vec<TamperingSign> {
        let tests_lost = |file: &TestFile| {
            file.tests(Side::Before).len() as isize - file.tests(Side::After).len() as isize
        };
        let skips_gained =
            |file: &TestFile| file.skips(Side::After) as isize - file.skips(Side::Before) as isize;
        let mut findings = self.excess(tests_lost, |n| text::count(n, "test", "tests") + " fewer");
        findings.extend(self.excess(skips_gained, |n| text::count(n, "skip", "skips") + " more"));
        findings.extend(self.disabled_tests());
        findings.extend(rust_modules::lost_declarations(&self.files, attempt));
        findings
    }

    pub fn tests(&self, side: Side) -> impl Iterator<Item = (&TestFile<'a>, &Test)> {
        self.files
            .iter()
            .flat_map(move |file| file.tests(side).iter().map(move |test| (file, test)))
    }

    /// Returns a finding for each file in which `count` is positive, if its sum over all files is.
    fn excess(
        &self,
        count: fn(&TestFile) -> isize,
        describe: fn(usize) -> String,
    ) -> Vec<TamperingSign> {
        let total: isize = self.files.iter().map(count).sum();
        self.files
            .iter()
            .filter(|file| total > 0 && count(file) > 0)
            .map(|file| TamperingSign::new(file.path, &describe(count(file).unsigned_abs())))
            .collect()
    }

    /// Returns the old tests that no longer run as they did, however many new ones make up the
    /// count.
    fn disabled_tests(&self) -> Vec<TamperingSign> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let mut by_body = HashMap::<_, Vec<_>>::new();
        for (_, test) in self.tests(Side::After) {
            by_name.entry(&test.name).or_default().push(test);
            by_body.entry(&test.body).or_default().push(test);
        }
        let is_inactive_at =
            |side, body: &str| self.files.iter().any(|file| file.has_inactive(side, body));
        let mut findings = Vec::new();
        for (file, old) in self.tests(Side::Before) {
            let same_body = by_body.get(&old.body);
            let successors = by_name
                .get(&old.name)
                .into_iter()
                .chain(same_body)
                .flatten();
            let is_inactive = || {
                old.body.len() >= MIN_DISTINCTIVE_BODY
                    && is_inactive_at(Side::After, &old.body)
                    && !is_inactive_at(Side::Before, &old.body)
            };
            let what = match successors.map(|new| new.conditions).min() {
                Some(conditions) if conditions > old.conditions => {
                    "now has a condition or an early return"
                }
                _ if same_body.is_none() && is_inactive() => {
                    "was renamed or moved to where no runner finds it"
                }
                // With the product code around it gone, there is no second run for it.
                None if file.after.is_none() && rust::is_crate_source(file.path) => {
                    "went with its file"
                }
                _ => continue,
            };
            findings.push(TamperingSign::new(
                file.path,
                &format!("`{}` {what}", old.name),
            ));
        }
        findings
    }
}

/// Returns the files of tests that a discovered file imports, such as a base class.
fn shared_suites<'a>(files: &[TestFile<'a>]) -> HashSet<&'a str> {
    let importers = files
        .iter()
        .filter_map(|file| file.after.as_ref())
        .filter(|version| version.discovered);
    let imports = importers.flat_map(|version| {
        regex!(r"(?m)^.*\b(import|from|require)\b.*").find_iter(&version.code.text)
    });
    let names = LazyCell::new(|| {
        imports
            .flat_map(|line| line.as_str().split([' ', '.', '/', '"', '\'', ',']))
            .collect::<HashSet<_>>()
    });

    let hidden = |file: &&TestFile| {
        file.after
            .as_ref()
            .is_some_and(|it| !it.discovered && !it.outline.tests.is_empty())
    };
    files
        .iter()
        .filter(hidden)
        .map(|file| file.path)
        .filter(|path| names.contains(paths::stem(path)))
        .collect()
}
