//! The files in a project that are Ralph's to keep: configuration, prompts, the task file and the notes.
//!
//! Their true contents are held outside the project, and put back after every turn.

mod formatting;
mod plan_files;
mod storage;
mod user_changes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ralph_files::encoding::decode;
use ralph_git::Repo;
use ralph_model::plan::Plan;
use ralph_model::{Oid, StoryId};
use ralph_tasks::{TaskFile, progress};

use crate::run::{Guarded, InputFile};

impl Guarded {
    /// Every file and folder that a guard keeps, relative to the project.
    pub fn paths(&self) -> Vec<PathBuf> {
        let Self {
            input,
            config: chosen,
            ..
        } = self;
        let mut fixed = Vec::from_iter(
            ralph_config::FILES
                .into_iter()
                .chain([ralph_config::PROMPTS_DIR])
                .map(PathBuf::from),
        );
        fixed.extend(chosen.clone().filter(|chosen| !fixed.contains(chosen)));
        let planned = input.workspace().into_iter().flat_map(plan_files::of);
        fixed
            .into_iter()
            .chain(planned)
            .chain(input.path().cloned())
            .chain([notes_path(input)])
            .collect()
    }
}

pub fn notes_path(input: &InputFile) -> PathBuf {
    ralph_files::state_files::progress_beside(input.path().map(PathBuf::as_path))
}

/// A guarded file as `treeish` has it. Notes may be larger than the files that [`Repo::blob`] reads.
fn committed(repo: &Repo, treeish: &Oid, path: &Path) -> Result<Option<Vec<u8>>> {
    Ok(repo.blob_up_to(treeish, &path.to_string_lossy(), storage::LARGEST_KEPT)?)
}

#[derive(Clone)]
pub struct GuardedFiles {
    root: PathBuf,
    scope: Guarded,
    /// What no agent may change at all.
    fixed: BTreeMap<PathBuf, Vec<u8>>,
    stories: Option<TaskFile>,
    pub notes: Option<Vec<u8>>,
}

/// What a turn did to the guarded files.
pub struct Inspection {
    /// The guard with the changes that are allowed, if there were any.
    pub amended: Option<GuardedFiles>,
    pub marked_done: bool,
    pub undone: Vec<String>,
}

impl GuardedFiles {
    /// Takes the files as they are for the truth.
    pub fn read(root: &Path, scope: &Guarded) -> Result<Self> {
        Self::from_files(root, scope, storage::read_every(root, &scope.paths())?)
    }

    /// The guard that was saved for the commit `base`.
    pub fn load(dir: &Path, base: &Oid, root: &Path, scope: &Guarded) -> Result<Self> {
        let files = storage::load(dir, base)
            .with_context(|| format!("cannot read Ralph's copies in {}", dir.display()))?;
        Self::from_files(root, scope, files)
    }

    fn from_files(
        root: &Path,
        scope: &Guarded,
        mut fixed: BTreeMap<PathBuf, Vec<u8>>,
    ) -> Result<Self> {
        let input = &scope.input;
        let notes = fixed.remove(&notes_path(input));
        let stories = match input {
            InputFile::Stories(path) => {
                let gone = || {
                    format!(
                        "{} is missing; put it back, or start a new run",
                        root.join(path).display()
                    )
                };
                Some(TaskFile::parse_as(
                    path,
                    fixed.remove(path).with_context(gone)?,
                    &scope.layout,
                )?)
            }
            InputFile::Planned(workspace) => plan_files::take_stories(workspace, &mut fixed),
            InputFile::Task(_) | InputFile::None => None,
        };
        Ok(Self {
            root: root.to_owned(),
            scope: scope.clone(),
            fixed,
            stories,
            notes,
        })
    }

    fn files(&self) -> BTreeMap<PathBuf, &[u8]> {
        let stories = self
            .scope
            .input
            .path()
            .zip(self.stories.as_ref())
            .map(|(path, file)| (path.clone(), file.bytes()));
        let notes = self
            .notes
            .as_ref()
            .map(|notes| (notes_path(&self.scope.input), notes.as_slice()));
        self.fixed
            .iter()
            .map(|(path, bytes)| (path.clone(), bytes.as_slice()))
            .chain(stories)
            .chain(notes)
            .collect()
    }

    /// Stores it for the commit `base`, and forgets the copies for all other commits but `previous`.
    pub fn save(&self, dir: &Path, base: &Oid, previous: Option<&Oid>) -> Result<()> {
        storage::save(dir, base, previous, &self.files())
            .with_context(|| format!("cannot write to {}", dir.display()))
    }

    /// Makes the project's files what they should be.
    pub fn write(&self) -> Result<()> {
        storage::write_all(&self.root, &self.scope.paths(), &self.files())
    }

    /// The same files, for another working tree.
    pub fn rooted_at(self, root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            ..self
        }
    }

    pub fn stories(&self) -> Option<&TaskFile> {
        self.stories.as_ref()
    }

    pub fn edit_stories(&mut self, edit: impl FnOnce(&mut TaskFile) -> Result<()>) -> Result<()> {
        self.stories.as_mut().map_or(Ok(()), edit)
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.stories.as_ref().map(TaskFile::plan)
    }

    pub fn mark(&mut self, story: &StoryId, done: bool) -> Result<()> {
        self.edit_stories(|file| Ok(file.mark(story, done)?))
    }

    /// The notes as `treeish` has them.
    pub fn notes_in(&self, repo: &Repo, treeish: &Oid) -> Result<Option<Vec<u8>>> {
        committed(repo, treeish, &notes_path(&self.scope.input))
    }

    /// The files that go into a checkpoint. The configuration is a person's to commit.
    pub fn committed_paths(&self) -> Vec<PathBuf> {
        let ours = self
            .files()
            .into_keys()
            .filter(|path| !self.fixed.contains_key(path));
        // A plan's files count even when they are missing, so that one which has been archived leaves git too.
        let planned = self
            .scope
            .input
            .workspace()
            .into_iter()
            .flat_map(plan_files::of);
        ours.chain(planned)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Looks at the project's files, changing nothing. `own` is the story that the turn was about.
    pub fn inspect(&self, own: Option<&StoryId>) -> Inspection {
        let mut found = storage::read_all(&self.root, &self.scope.paths());
        let mut inspection = Inspection {
            amended: None,
            marked_done: false,
            undone: Vec::new(),
        };

        let notes_path = notes_path(&self.scope.input);
        let found_notes = found.remove(&notes_path);
        if found_notes != self.notes {
            let (notes, restored) =
                progress::reconcile(self.notes.as_deref(), found_notes.as_deref());
            inspection.undone.extend(
                restored.then(|| format!("earlier notes were lost from {}", notes_path.display())),
            );
            inspection.amended.get_or_insert_with(|| self.clone()).notes = notes;
        }
        if let Some((path, stories)) = self.scope.input.path().zip(self.stories.as_ref()) {
            let found = found.remove(path);
            if found.as_deref() != Some(stories.bytes()) {
                let reconciled = stories.reconcile(found.as_deref(), own);
                inspection.marked_done = reconciled.claimed;
                inspection.undone.extend(reconciled.undone);
                let laid_out =
                    found.and_then(|found| formatting::of_stories(&reconciled.file, path, &found));
                inspection
                    .amended
                    .get_or_insert_with(|| self.clone())
                    .stories = laid_out.or(Some(reconciled.file));
            }
        }
        if let Some((path, text)) = self.formatted_task(&found) {
            inspection
                .amended
                .get_or_insert_with(|| self.clone())
                .fixed
                .insert(path, text);
        }
        inspection.undone.extend(
            inspection
                .amended
                .as_ref()
                .unwrap_or(self)
                .differences(&found),
        );
        inspection
    }

    /// The file of a single task as it was `found`, if it has the same words in another layout.
    fn formatted_task(&self, found: &BTreeMap<PathBuf, Vec<u8>>) -> Option<(PathBuf, Vec<u8>)> {
        let InputFile::Task(path) = &self.scope.input else {
            return None;
        };
        let ours = self.fixed.get(path)?;
        let theirs = found.get(path)?;
        let is_layout = ours != theirs
            && ralph_tasks::has_same_wording(
                str::from_utf8(ours).ok()?,
                str::from_utf8(theirs).ok()?,
            );
        is_layout.then(|| (path.clone(), theirs.clone()))
    }

    /// The guard with the task file and the notes as a formatter has laid them out, if one has.
    pub fn as_formatted(&self) -> Option<Self> {
        let found = storage::read_all(&self.root, &self.scope.paths());
        let mut formatted = self.clone();
        formatted.fixed.extend(self.formatted_task(&found));
        if let Some((path, ours)) = self.scope.input.path().zip(self.stories.as_ref())
            && let Some(found) = found.get(path).filter(|found| *found != ours.bytes())
        {
            formatted.stories = formatting::of_stories(ours, path, found).or(formatted.stories);
        }
        let notes = found.get(&notes_path(&self.scope.input));
        if let Some((ours, theirs)) = formatted.notes.as_mut().zip(notes)
            && let (Ok(our_text), Ok(their_text)) = (decode(ours), decode(theirs))
            && formatting::has_same_words(&our_text, &their_text)
        {
            ours.clone_from(theirs);
        }
        (formatted.files() != self.files()).then_some(formatted)
    }

    /// Whether the configuration in the project is what it should be.
    pub fn is_untouched(&self) -> bool {
        self.differences(&self.fixed_as_found()).next().is_none()
    }

    /// Takes the configuration in the project for the truth.
    pub fn with_found_configuration(&self) -> Self {
        Self {
            fixed: self.fixed_as_found(),
            ..self.clone()
        }
    }

    fn fixed_as_found(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut found = storage::read_all(&self.root, &self.scope.paths());
        found.remove(&notes_path(&self.scope.input));
        if let Some(path) = self.scope.input.path().filter(|_| self.stories.is_some()) {
            found.remove(path);
        }
        found
    }

    fn differences<'a>(
        &'a self,
        found: &'a BTreeMap<PathBuf, Vec<u8>>,
    ) -> impl Iterator<Item = String> + 'a {
        let added = found
            .keys()
            .filter(|path| !self.fixed.contains_key(*path))
            .map(|path| (path, "added"));
        let altered = self
            .fixed
            .iter()
            .filter_map(|(path, kept)| match found.get(path) {
                None => Some((path, "deleted")),
                Some(bytes) => (bytes != kept).then_some((path, "changed")),
            });
        altered
            .chain(added)
            .map(|(path, how)| format!("{} was {how}", path.display()))
    }
}
