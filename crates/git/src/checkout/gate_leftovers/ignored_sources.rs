//! New source files that an ignore rule keeps out of every checkpoint, though the gates see them.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::WalkBuilder;
use ralph_model::text;

use crate::checkout::Checkout;
use crate::error::Result;
use crate::path::{GitPath, names};
use crate::tool_output::is_output_folder;

/// The extensions of source files. Compilers write `.js`, `.c` and `.h` too often for those to count.
const EXTENSIONS: &str = "py rs go ts tsx jsx rb java kt swift cs php ex sh";
/// The extensions of settings. One that a project ignores is for one machine, and often has `local` in its name.
const SETTINGS: &str = "json yaml yml toml ini cfg";

const DATA: &str = "csv tsv json jsonl yaml yml toml sql txt xml";

/// Words in the names of what is built, fetched or thrown away.
const NOT_SOURCE: &str = "build builds dist out output target obj bin gen generated pb pb2 node vendor deps \
                          external third pods venv env site cache coverage tmp temp scratch local";

const MAX_ENTRIES: usize = 2_000;

impl Checkout {
    /// Returns a note that names the ignored source files which have appeared since the user had the checkout.
    pub fn describe_ignored_sources(&self) -> Result<Option<String>> {
        let files = names(self.newly_ignored()?.iter().filter(|file| is_source(file)));
        Ok((!files.is_empty()).then(|| {
            format!(
                "Git ignores these new files, so the gates saw them and no commit has them: {}. If the project needs them, fix the ignore rule.",
                text::first_few(&files)
            )
        }))
    }

    /// Returns those source files, new ignored settings and data, and the new files of any other kind that only an agent's rule ignores.
    pub(super) fn hidden_work(&self) -> Result<BTreeSet<GitPath>> {
        let mut files = self.newly_ignored()?;
        files.retain(|file| {
            is_source(file)
                || is_settings(file.as_ref())
                || is_data(file)
                || !self.state.ignored.covers(file)
        });
        Ok(files)
    }

    /// Returns the ignored files that have appeared since the user had the checkout, less those named like a tool's
    /// output.
    fn newly_ignored(&self) -> Result<BTreeSet<GitPath>> {
        let mut ignored = self.index.unindexed()?.ignored;
        ignored.retain(|path| {
            let ancestors = Path::new(path).ancestors();
            let mut ancestors = ancestors.take_while(|path| path.file_name().is_some());
            !self.state.ignored.has_recorded(path)
                && !self.is_guarded(path)
                && ancestors.all(|path| may_be_source(&self.repo.file(path)))
        });
        let walk = |path| {
            let mut walk = WalkBuilder::new(self.repo.file(path));
            walk.standard_filters(false)
                .filter_entry(|entry| may_be_source(entry.path()));
            walk.build().take(MAX_ENTRIES).flatten()
        };
        Ok((ignored.iter().flat_map(walk))
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
            .filter_map(|entry| self.repo.path_of(entry.path()))
            .collect())
    }
}

fn is_source(file: &GitPath) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    EXTENSIONS.split(' ').any(|source| extension == source)
}

/// Whether `file` is data beside source or tests. What lies at the top, or is named like a report, gates have written.
fn is_data(file: &GitPath) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    let is_report = ["report", "result", "junit", "log"]
        .iter()
        .any(|word| file.to_string().to_lowercase().contains(word));
    DATA.split(' ').any(|it| extension == it) && file.bytes().contains(&b'/') && !is_report
}

fn is_settings(file: &Path) -> bool {
    let name = file
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let extension = file.extension().unwrap_or_default();
    SETTINGS.split(' ').any(|it| extension == it)
        && ["local", "config", "settings", "override"]
            .iter()
            .any(|word| name.contains(word))
}

fn may_be_source(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let is_generated = name.starts_with('.')
        || name.ends_with(".d.ts")
        || name.ends_with("version.py")
        || !is_settings(path) && words.any(|word| NOT_SOURCE.split(' ').any(|it| it == word));
    !is_generated && !is_output_folder(path)
}
