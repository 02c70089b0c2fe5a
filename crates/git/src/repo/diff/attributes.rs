//! Which files a project's `.gitattributes` mark as not worth reading.

use std::collections::BTreeMap;

use ignore::gitignore::Gitignore;

use super::role::Role;
use crate::gitignore;
use crate::path::GitPath;

const MARKS: [(&str, Role); 3] = [
    ("linguist-generated", Role::Generated),
    ("linguist-vendored", Role::Vendored),
    ("diff", Role::Generated),
];

/// For each folder that has attributes, the patterns of the files that have each of [`MARKS`].
#[derive(Default)]
pub struct Attributes(BTreeMap<GitPath, [Gitignore; MARKS.len()]>);

impl Attributes {
    /// Takes each line with the path of its file.
    pub fn parse<'a>(lines: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut folders = BTreeMap::<_, [String; MARKS.len()]>::new();
        for (file, line) in lines {
            let mut words = line.split_whitespace();
            let Some(pattern) = words.next().filter(|it| !it.starts_with(['#', '!'])) else {
                continue;
            };
            let folder = GitPath::new(file.as_bytes()).folders().next();
            let patterns = folders.entry(folder.unwrap_or_default()).or_default();
            for (name, hides) in words.map(meaning) {
                if let Some(mark) = MARKS.iter().position(|(known, _)| *known == name) {
                    patterns[mark] += &format!("{}{pattern}\n", if hides { "" } else { "!" });
                }
            }
        }
        let compile = |patterns: [String; MARKS.len()]| patterns.map(|it| gitignore::compile(&it));
        let folders = folders.into_iter();
        Self(folders.map(|(folder, it)| (folder, compile(it))).collect())
    }

    pub fn role_of(&self, path: &GitPath) -> Option<Role> {
        // The nearest folder that speaks of the file decides.
        let has = |mark: usize| {
            let mut folders = path.folders().chain([GitPath::default()]);
            folders.find_map(|folder| {
                let patterns = self.0.get(&folder)?;
                let below = &path.bytes()[folder.join(b"").bytes().len()..];
                let found = patterns[mark].matched(GitPath::new(below), false);
                (!found.is_none()).then(|| found.is_ignore())
            })
        };
        let mark = (0..MARKS.len()).find(|&mark| has(mark) == Some(true));
        mark.map(|mark| MARKS[mark].1)
    }
}

/// Returns the attribute that `word` sets, and whether it hides a file that way.
fn meaning(word: &str) -> (&str, bool) {
    if matches!(word, "binary" | "-diff") {
        return ("diff", true);
    }
    let (name, value) = word.split_once('=').unwrap_or((word, "true"));
    let is_set = value == "true" && !name.starts_with(['-', '!']);
    (
        name.trim_start_matches(['-', '!']),
        is_set && name != "diff",
    )
}
