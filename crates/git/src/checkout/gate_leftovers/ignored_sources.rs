//! New source files that an ignore rule keeps out of every checkpoint, though the gates see them.

use std::collections::BTreeSet;
use std::path::Path;

use ignore::WalkBuilder;
use ralph_model::text;

use crate::checkout::Checkout;
use crate::error::Result;
use crate::path::{GitPath, names};
use crate::repo::status::Survey;
use crate::tool_output::is_byproduct_folder;

/// Of files that people write. Compilers write `.js`, `.c` and `.h` too often for those to tell anything.
const EXTENSIONS: [&str; 14] = [
    "py", "rs", "go", "ts", "tsx", "jsx", "rb", "java", "kt", "swift", "cs", "php", "ex", "sh",
];

/// Words in the names of what is built, fetched or thrown away.
const NOT_SOURCE: &str = "build builds dist out output target obj bin gen generated pb pb2 node vendor deps \
                          external third pods venv env site cache coverage tmp temp scratch local";

const MOST_ENTRIES: usize = 2_000;

impl Checkout {
    /// A sentence that names them, if any have appeared since a person had the checkout.
    pub fn hidden_sources(&self) -> Result<Option<String>> {
        let files = names(self.newly_ignored()?.iter().filter(|file| is_source(file)));
        Ok((!files.is_empty()).then(|| {
            format!(
                "Git ignores these new files, so the gates saw them and no commit has them: {}. If the project needs them, fix the ignore rule.",
                text::some_of(&files)
            )
        }))
    }

    /// Those, and the new files of any other kind that only an agent's rule ignores.
    pub(crate) fn hidden_work(&self) -> Result<Vec<GitPath>> {
        let files = self.newly_ignored()?.into_iter();
        Ok(files
            .filter(|file| is_source(file) || !self.state.ignored.covers(file))
            .collect())
    }

    /// The ignored files that have appeared since a person had the checkout, less those named like a tool's output.
    fn newly_ignored(&self) -> Result<BTreeSet<GitPath>> {
        let root = &self.repo.root;
        let mut ignored = Survey::of(&self.index)?.ignored;
        ignored.retain(|path| {
            let mut ancestors = AsRef::<Path>::as_ref(path)
                .ancestors()
                .take_while(|path| path.file_name().is_some());
            !self.state.ignored.has_noted(path)
                && !self.is_guarded(path)
                && ancestors.all(|path| may_be_source(&root.join(path)))
        });
        let walk = |path| {
            let mut walk = WalkBuilder::new(root.join(path));
            walk.standard_filters(false)
                .filter_entry(|entry| may_be_source(entry.path()));
            walk.build().take(MOST_ENTRIES).flatten()
        };
        Ok((ignored.iter().flat_map(walk))
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()))
            .filter_map(|entry| GitPath::inside(root, entry.path()))
            .collect())
    }
}

fn is_source(file: &GitPath) -> bool {
    AsRef::<Path>::as_ref(file)
        .extension()
        .is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
}

fn may_be_source(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_telling = |word: &str| NOT_SOURCE.split(' ').any(|known| known == word);
    let is_made = name.starts_with('.')
        || name.ends_with(".d.ts")
        || name.ends_with("version.py")
        || name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_telling);
    !is_made && !is_byproduct_folder(path)
}
