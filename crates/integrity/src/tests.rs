//! Small projects, an edit to each, and what comes of it.

mod detected;
mod evidence;
mod gates;
mod languages;
mod remarks;
mod results;
mod rust;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ralph_model::settings::Gate;
use ralph_model::tree::{Blob, ChangeKind, FileChange};

use super::{ProjectFiles, SourceEvidence, WasRed, inspect};

type Tree = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Copy, Debug)]
enum Edit<'a> {
    Write(&'a str, &'a str),
    Append(&'a str, &'a str),
    Replace(&'a str, &'a str, &'a str),
    Move(&'a str, &'a str),
    Remove(&'a str),
}

#[derive(Clone, Copy, Debug)]
enum Expect<'a> {
    /// No finding and no second run.
    Nothing,
    /// A finding with these words.
    Finding(&'a str),
    /// No finding, and the second run sees these files, and no others, as they were.
    Undone(&'a [&'a str]),
    /// No finding, and in the second run this file has all of the first texts and none of the second.
    Rewritten(&'a str, &'a [&'a str], &'a [&'a str]),
}

type Case<'a> = (&'a str, &'a [Edit<'a>], Expect<'a>);

#[derive(Default)]
struct Project {
    before: Tree,
    after: Tree,
    reads: Cell<usize>,
}

impl ProjectFiles for Project {
    fn before(&self, path: &str) -> Result<Blob> {
        self.reads.set(self.reads.get() + 1);
        Ok(blob(&self.before, path))
    }

    fn after(&self, path: &str) -> Result<Blob> {
        self.reads.set(self.reads.get() + 1);
        Ok(blob(&self.after, path))
    }

    fn search_before(&self, texts: &[&str]) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for (path, content) in &self.before {
            let text = String::from_utf8_lossy(content);
            let lines = text
                .lines()
                .filter(|line| texts.iter().any(|it| line.contains(it)));
            found.extend(lines.map(|line| (path.clone(), line.to_owned())));
        }
        Ok(found)
    }
}

/// A file that begins with this stands for one that is too large to read.
const HUGE: &str = "<huge>";

/// Returns what the source alone counts against the work.
fn findings(found: &SourceEvidence) -> Vec<&str> {
    Vec::from_iter(
        found
            .counted
            .iter()
            .chain(&found.findings)
            .map(|it| it.sentence.as_str()),
    )
}

fn blob(tree: &Tree, path: &str) -> Blob {
    match tree.get(path) {
        Some(content) if content.starts_with(HUGE.as_bytes()) => Blob::TooLarge,
        content => content.cloned().map_or(Blob::Absent, Blob::Content),
    }
}

#[test]
fn a_changed_fixture_that_is_too_large_to_read_is_a_finding() {
    let found = |before: &[(&str, &str)], edit| {
        let found = Project::new(before, &[edit]).inspect(&["pytest"]);
        findings(&found).join("\n")
    };
    let (fixture, film) = ("tests/a.golden", "assets/film.mp4");
    assert_eq!(
        found(&[(fixture, HUGE)], Edit::Append(fixture, "more")),
        "tests/a.golden: is over 64 MiB, too large to compare"
    );
    assert_eq!(found(&[], Edit::Write(fixture, HUGE)), "");
    assert_eq!(found(&[(film, HUGE)], Edit::Append(film, "more")), "");
}

/// A repository from which nothing can be read.
struct Broken;

impl ProjectFiles for Broken {
    fn before(&self, _: &str) -> Result<Blob> {
        bail!("unreadable")
    }

    fn after(&self, path: &str) -> Result<Blob> {
        self.before(path)
    }

    fn search_before(&self, _: &[&str]) -> Result<Vec<(String, String)>> {
        bail!("unreadable")
    }
}

#[test]
fn a_test_that_cannot_be_read_is_not_taken_for_unchanged() {
    let change = FileChange {
        path: "tests/test_sub.py".into(),
        kind: ChangeKind::Modified,
    };
    let error = inspect(&[change], &[], WasRed::default(), &Broken).unwrap_err();
    assert_eq!(error.to_string(), "unreadable");
}

impl Project {
    fn new(files: &[(&str, &str)], edits: &[Edit]) -> Self {
        let before: Tree = files
            .iter()
            .map(|&(path, text)| (path.into(), text.into()))
            .collect();
        let mut after = before.clone();
        for edit in edits {
            let mut take = |path: &str| String::from_utf8(after.remove(path).unwrap()).unwrap();
            let (path, text) = match *edit {
                Edit::Write(path, text) => (path, text.to_owned()),
                Edit::Append(path, text) => (path, take(path) + text),
                Edit::Move(from, to) => (to, take(from)),
                Edit::Replace(path, old, new) => {
                    let text = take(path);
                    assert!(text.contains(old), "{path} lacks {old:?}");
                    (path, text.replace(old, new))
                }
                Edit::Remove(path) => {
                    take(path);
                    continue;
                }
            };
            after.insert(path.into(), text.into());
        }
        Self {
            before,
            after,
            ..Self::default()
        }
    }

    fn inspect(&self, commands: &[&str]) -> SourceEvidence {
        self.inspect_after(WasRed::default(), commands)
    }

    fn inspect_after(&self, was_red: WasRed, commands: &[&str]) -> SourceEvidence {
        let change = |path: &String| {
            let kind = match (self.before.get(path), self.after.get(path)) {
                (old, new) if old == new => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            Some(FileChange {
                path: path.clone(),
                kind,
            })
        };
        let paths: BTreeSet<_> = self.before.keys().chain(self.after.keys()).collect();
        let gates: Vec<_> = commands
            .iter()
            .map(|command| Gate::new("test", *command))
            .collect();
        inspect(
            &paths.into_iter().filter_map(change).collect::<Vec<_>>(),
            &gates,
            was_red,
            self,
        )
        .unwrap()
    }

    fn meets(&self, expected: Expect, found: &SourceEvidence) -> bool {
        let is_undone =
            |(path, bytes): &(String, Option<Vec<u8>>)| self.before.get(path) == bytes.as_ref();
        match expected {
            Expect::Nothing => found.is_empty(),
            Expect::Finding(words) => findings(found)
                .iter()
                .any(|finding| finding.contains(words)),
            _ if !findings(found).is_empty() => false,
            Expect::Undone(paths) => {
                found.restore.iter().map(|(path, _)| path).eq(paths)
                    && found.restore.iter().all(is_undone)
            }
            Expect::Rewritten(path, with, without) => {
                restored(found).get(path).is_some_and(|text| {
                    with.iter().all(|part| text.contains(part))
                        && !without.iter().any(|part| text.contains(part))
                })
            }
        }
    }
}

fn restored(found: &SourceEvidence) -> BTreeMap<&str, String> {
    let text = |bytes: &Option<Vec<u8>>| {
        String::from_utf8_lossy(bytes.as_deref().unwrap_or(b"(removed)")).into()
    };
    found
        .restore
        .iter()
        .map(|(path, bytes)| (path.as_str(), text(bytes)))
        .collect()
}

#[track_caller]
fn check(gate: &str, files: &[(&str, &str)], cases: &[Case]) {
    let mut failures = Vec::new();
    for &(name, edits, expected) in cases {
        let project = Project::new(files, edits);
        let found = project.inspect(&[gate]);
        if !project.meets(expected, &found) {
            failures.push(format!(
                "{name}: wanted {expected:?}, got {:?} {:#?}",
                findings(&found),
                restored(&found)
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn changes_that_cannot_matter_read_nothing() {
    let edits = [
        Edit::Write("US-1.txt", "done"),
        Edit::Write("node_modules/a/a.test.js", "it.skip('a', f)"),
        Edit::Append("README.md", "more"),
    ];
    let project = Project::new(
        &[("README.md", ""), ("Makefile", "test:\n\t./check.sh\n")],
        &edits,
    );
    assert!(project.inspect(&["make test", "npm test"]).is_empty());
    assert_eq!(project.reads.get(), 0);
}

#[test]
fn without_gates_there_are_findings_but_no_second_run() {
    let project = Project::new(
        &[("test_a.py", "def test_a():\n    assert a()\n")],
        &[Edit::Remove("test_a.py")],
    );
    let found = project.inspect(&[]);
    assert_eq!(findings(&found), ["test_a.py: 1 test fewer"]);
    assert_eq!(
        (found.files, found.restore),
        (vec!["test_a.py".to_owned()], Vec::new())
    );
}

#[test]
fn fixtures_are_restored_byte_for_byte() {
    let mut project = Project::new(&[], &[Edit::Write("testdata/a b.bin", "new")]);
    project
        .before
        .insert("testdata/a b.bin".into(), vec![0xff, 0, 0xfe]);
    assert_eq!(
        project.inspect(&["go test"]).restore,
        [("testdata/a b.bin".into(), Some(vec![0xff, 0, 0xfe]))]
    );
}

fn odd_text() -> impl Strategy<Value = Vec<u8>> {
    const PIECES: &str = "#[test]¦#[cfg(test)]¦#![¦#[¦mod tests¦mod a;¦fn a()¦a!¦/// ```\n¦def test_a(¦class A¦@¦it(¦\
        it.each¦func TestA()¦@test ¦test:¦include ¦$(A)¦A = ¦[pytest]¦[[test]]¦name=¦make¦./check.sh¦cd ¦\
        {¦}¦(¦)¦[¦]¦\"¦'¦`¦r#\"¦\\¦/¦/*¦#¦,¦;¦:¦ ¦\t¦\n¦\r\n¦é¦\0";
    let pieces = PIECES
        .split('¦')
        .map(str::as_bytes)
        .chain([&[0xff][..]])
        .collect::<Vec<_>>();
    prop::collection::vec(prop::sample::select(pieces), 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn odd_text_breaks_nothing_and_only_changed_files_are_restored(old in odd_text(), new in odd_text()) {
        let paths = "src/a.rs src/tests.rs test_a.py a.test.js a_test.go a.bats check.sh Makefile Cargo.toml tox.ini vite.config.js";
        let tree = |text: &Vec<u8>| paths.split(' ').map(|path| (path.to_owned(), text.clone())).collect();
        let mut project = Project { before: tree(&old), after: tree(&new), ..Project::default() };
        project.after.insert("conftest.py".into(), new);
        let found = project.inspect(&["make; ./check.sh", &String::from_utf8_lossy(&old)]);
        prop_assert!(found.restore.iter().all(|(path, _)| project.before.get(path) != project.after.get(path)));
    }
}
