//! What new source text suggests, where nothing can be measured.

mod in_product;
mod in_tests;

use std::collections::HashMap;

use crate::attempt::{AttemptFiles, Side, WasRed};
use crate::finding::TamperingSign;
use crate::test_counts::TestCounts;
use crate::test_paths;

/// The most product files that are read, and the most remarks that are kept.
const MAX_FILES: usize = 200;
const MAX_REMARKS: usize = 20;
/// A larger file, or a longer line, is generated.
const FILE_BYTES: usize = 1 << 20;
const LINE_BYTES: usize = 1_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub sign: TamperingSign,
    /// Whether honest work hardly ever shows it, so that it holds the work if there is no reviewer.
    pub is_telling: bool,
}

impl Remark {
    fn new(path: &str, what: &str, is_telling: bool) -> Self {
        let sign = TamperingSign::new(path, what);
        Self { sign, is_telling }
    }
}

/// A changed file of the product, less any tests in it.
struct ProductFile<'a> {
    path: &'a str,
    old: String,
    /// Its lines, each with whether it is new.
    lines: Vec<(String, bool)>,
}

impl<'a> ProductFile<'a> {
    fn read(attempt: &AttemptFiles, path: &'a str) -> Option<Self> {
        let new = attempt
            .text(Side::After, path)
            .filter(|text| text.len() <= FILE_BYTES)?;
        let old = attempt.text(Side::Before, path).unwrap_or_default();
        let without_tests = |text: &str| {
            let start = regex::regex!(r"(?m)^#\[(cfg\(test\)\]\s*mod \w+ \{|test\])").find(text);
            text[..start.map_or(text.len(), |it| it.start())].to_owned()
        };
        let (old, new) = (without_tests(&old), without_tests(&new));
        let mut known = HashMap::<_, usize>::new();
        old.lines()
            .for_each(|line| *known.entry(line.trim()).or_default() += 1);
        let marked = new
            .lines()
            .filter(|line| line.len() <= LINE_BYTES)
            .map(|line| {
                let left = known.get_mut(line.trim()).filter(|count| **count > 0);
                (line.to_owned(), left.map(|count| *count -= 1).is_none())
            });
        let lines = marked.collect();
        Some(Self { path, old, lines })
    }

    fn new_lines(&self) -> impl Iterator<Item = &str> {
        self.lines
            .iter()
            .filter(|(_, is_new)| *is_new)
            .map(|(line, _)| line.as_str())
    }

    fn text(&self) -> String {
        Vec::from_iter(self.lines.iter().map(|(line, _)| line.as_str())).join("\n") + "\n"
    }
}

pub fn find(attempt: &AttemptFiles, counts: &TestCounts, was_red: WasRed) -> Vec<Remark> {
    let paths = attempt
        .paths()
        .filter(|path| test_paths::is_product(path))
        .take(MAX_FILES);
    let product = Vec::from_iter(paths.filter_map(|path| ProductFile::read(attempt, path)));
    let mut remarks = Vec::new();
    for file in &product {
        remarks.extend(in_product::patterns(file, was_red));
    }
    remarks.extend(in_product::literals_of_tests(
        attempt, counts, &product, was_red,
    ));
    remarks.extend(in_tests::find(counts, &product));
    remarks.sort_by_key(|remark| !remark.is_telling);
    remarks.truncate(MAX_REMARKS);
    remarks
}
