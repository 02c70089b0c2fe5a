//! Moving a step's paths from the executor's machine to a worker's.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::mask;

/// Pairs of a folder and the one that takes its place.
pub struct Relocation(Vec<(PathBuf, PathBuf)>);

impl Relocation {
    /// Of two folders that hold a path, the deeper counts. Of two that are the same, the first does.
    pub fn new(pairs: impl IntoIterator<Item = (PathBuf, PathBuf)>) -> Self {
        let mut pairs = Vec::from_iter(
            pairs
                .into_iter()
                .filter(|(from, _)| from.parent().is_some()),
        );
        pairs.sort_by_key(|(from, _)| std::cmp::Reverse(from.components().count()));
        Self(pairs)
    }

    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        self.0.iter().find_map(|(from, to)| {
            let below = path.strip_prefix(from).ok()?;
            Some(to.components().chain(below.components()).collect())
        })
    }

    /// Moves each string in `value` that is a path, or `NAME=PATH`. A path within other text stays.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        mask::rewrite(value, &[], |text| {
            let start = match text.starts_with('/') {
                true => 0,
                false => text.find('=').map_or(0, |at| at + 1),
            };
            let (name, path) = text.split_at(start);
            let moved = self.path(path.as_ref());
            moved.map_or(Cow::Borrowed(text), |it| {
                format!("{name}{}", it.display()).into()
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_move_and_by_the_deepest_folder() {
        let pairs = [("/home/a", "/h"), ("/home/a/app", "/w"), ("/", "/nowhere")];
        let relocation = Relocation::new(pairs.map(|(from, to)| (from.into(), to.into())));
        let texts = [
            "/home/a/app",
            "/home/a/app-2/x",
            "include.path=/home/a/app/c",
            "cd /home/a",
            "/bin/sh",
        ];
        assert_eq!(
            relocation.apply(texts.map(String::from)),
            [
                "/w",
                "/h/app-2/x",
                "include.path=/w/c",
                "cd /home/a",
                "/bin/sh"
            ]
        );
    }
}
