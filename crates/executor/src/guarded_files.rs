//! The files in a project that agents may not freely change: configuration, prompts, the task file and the notes.
//!
//! Ralph keeps their true contents outside the project, and puts them back after every turn.

mod formatting;
mod plan_files;
mod storage;
mod user_changes;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ralph_files::encoding::decode;
use ralph_git::Repo;
use ralph_model::plan::{Plan, Story};
use ralph_model::{Oid, StoryId};
use ralph_tasks::{TaskFile, progress};

use crate::run::{GuardedPaths, InputFile};

/// Files' contents, by path from the project's root.
type Files = BTreeMap<PathBuf, Vec<u8>>;

impl GuardedPaths {
    /// Returns every guarded file and folder, relative to the project.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from(ralph_config::FILES.map(PathBuf::from));
        paths.push(ralph_config::PROMPTS_DIR.into());
        paths.extend(self.config.clone().filter(|file| !paths.contains(file)));
        paths.extend(self.plan_paths());
        paths.push(notes_path(&self.input));
        paths
    }

    /// Returns the task file, and the documents of a plan that has any.
    pub fn plan_paths(&self) -> Vec<PathBuf> {
        let documents = self
            .input
            .workspace()
            .into_iter()
            .flat_map(plan_files::paths);
        documents.chain(self.input.path().cloned()).collect()
    }
}

/// Whether `file` is one of `paths`, or in one of them.
pub fn is_under(paths: &[PathBuf], file: impl AsRef<Path>) -> bool {
    paths.iter().any(|path| file.as_ref().starts_with(path))
}

pub fn notes_path(input: &InputFile) -> PathBuf {
    ralph_files::state_files::progress_beside(input.path().map(PathBuf::as_path))
}

/// Reads a guarded file as `treeish` has it. Notes may be larger than the files that [`Repo::blob`] reads.
pub fn committed(repo: &Repo, treeish: &Oid, path: &Path) -> Result<Option<Vec<u8>>> {
    Ok(repo.blob_up_to(treeish, &path.to_string_lossy(), storage::LARGEST_KEPT)?)
}

/// The true contents of the guarded files, and the working tree that should have them.
#[derive(Clone)]
pub struct GuardedFiles {
    root: PathBuf,
    scope: GuardedPaths,
    /// What no agent may change at all.
    fixed: Files,
    stories: Option<TaskFile>,
    pub notes: Option<Vec<u8>>,
}

/// What a turn did to the guarded files.
pub struct Inspection {
    /// The files with the changes that are allowed, if there were any.
    pub amended: Option<GuardedFiles>,
    /// Whether the turn marked its own story as done.
    pub marked_done: bool,
    /// A sentence for each change that is not allowed.
    pub undone: Vec<String>,
}

impl GuardedFiles {
    /// Takes the files under `root` as they are for the true contents.
    pub fn read(root: &Path, scope: &GuardedPaths) -> Result<Self> {
        Self::from_files(root, scope, storage::read_every(root, &scope.paths())?)
    }

    /// Loads the copy that was saved in `dir` for the commit `base`.
    pub fn load(dir: &Path, base: &Oid, root: &Path, scope: &GuardedPaths) -> Result<Self> {
        let mut files = storage::load(dir, base)
            .with_context(|| format!("cannot read Ralph's copies in {}", dir.display()))?;
        if let Some(plan) = scope.input.path().and_then(|path| files.get_mut(path)) {
            ralph_files::encoding::migrate_stored(plan);
        }
        Self::from_files(root, scope, files)
    }

    fn from_files(root: &Path, scope: &GuardedPaths, mut fixed: Files) -> Result<Self> {
        let input = &scope.input;
        let notes = fixed.remove(&notes_path(input));
        let stories = match input {
            InputFile::Stories(path) => {
                let bytes = fixed.remove(path).with_context(|| {
                    let file = root.join(path).display().to_string();
                    format!("{file} is missing; put it back, or start a new run")
                })?;
                Some(TaskFile::parse_as(path, bytes, &scope.layout)?)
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
        let fixed = self.fixed.iter();
        let mut files: BTreeMap<_, _> = fixed.map(|(path, it)| (path.clone(), &it[..])).collect();
        if let Some((path, file)) = self.stories_at() {
            files.insert(path.clone(), file.bytes());
        }
        if let Some(notes) = &self.notes {
            files.insert(notes_path(&self.scope.input), notes);
        }
        files
    }

    /// Returns the task file with its path, if there is one.
    fn stories_at(&self) -> Option<(&PathBuf, &TaskFile)> {
        self.scope.input.path().zip(self.stories.as_ref())
    }

    fn found(&self) -> Files {
        storage::read_all(&self.root, &self.scope.paths())
    }

    /// Stores a copy for the commit `base`, and removes the copies for all other commits but `previous`.
    pub fn save(&self, dir: &Path, base: &Oid, previous: Option<&Oid>) -> Result<()> {
        storage::save(dir, base, previous, &self.files())
            .with_context(|| format!("cannot write to {}", dir.display()))
    }

    /// Gives the files in the working tree their true contents.
    pub fn write(&self) -> Result<()> {
        storage::write_all(&self.root, &self.scope.paths(), &self.files())
    }

    /// Writes the task file and the plan's documents, and leaves all other files as they are.
    pub fn write_plan(&self) -> Result<()> {
        let plan = self.scope.plan_paths();
        let mut files = self.files();
        files.retain(|path, _| is_under(&plan, path));
        storage::write_all(&self.root, &[], &files)
    }

    /// Returns the same files, for another working tree.
    pub fn rooted_at(self, root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            ..self
        }
    }

    pub fn stories(&self) -> &[Story] {
        self.plan().map_or(&[], |plan| &plan.stories)
    }

    pub fn task_file(&self) -> Option<&TaskFile> {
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

    /// Reads the notes as `treeish` has them.
    pub fn notes_in(&self, repo: &Repo, treeish: &Oid) -> Result<Option<Vec<u8>>> {
        committed(repo, treeish, &notes_path(&self.scope.input))
    }

    /// Returns the files that go into a checkpoint. The configuration is the user's to commit.
    pub fn committed_paths(&self) -> Vec<PathBuf> {
        let mut paths: BTreeSet<_> = self.files().into_keys().collect();
        paths.retain(|path| !self.fixed.contains_key(path));
        // A plan's files count even when they are missing, so that one which has been archived leaves git too.
        paths.extend(self.workspace().into_iter().flat_map(plan_files::paths));
        paths.into_iter().collect()
    }

    /// Compares the working tree with the true contents, changing nothing. `own` is the story that the turn was about.
    pub fn inspect(&self, own: Option<&StoryId>) -> Inspection {
        let mut found = self.found();
        let mut amended = None;
        let mut marked_done = false;
        let mut undone = Vec::new();

        let notes_path = notes_path(&self.scope.input);
        let found_notes = found.remove(&notes_path);
        if found_notes != self.notes {
            let (notes, restored) =
                progress::reconcile(self.notes.as_deref(), found_notes.as_deref());
            if restored {
                let file = notes_path.display();
                undone.push(format!("earlier notes were lost from {file}"));
            }
            amended.insert(self.clone()).notes = notes;
        }
        if let Some((path, stories)) = self.stories_at() {
            let found = found.remove(path);
            if found.as_deref() != Some(stories.bytes()) {
                let reconciled = stories.reconcile(found.as_deref(), own);
                marked_done = reconciled.claimed;
                undone.extend(reconciled.undone);
                let formatted =
                    found.and_then(|found| formatting::of_stories(&reconciled.file, path, &found));
                let amended = amended.get_or_insert_with(|| self.clone());
                amended.stories = formatted.or(Some(reconciled.file));
            }
        }
        if let Some((path, text)) = self.formatted_task(&found) {
            let amended = amended.get_or_insert_with(|| self.clone());
            amended.fixed.insert(path, text);
        }
        undone.extend(amended.as_ref().unwrap_or(self).differences(&found));
        Inspection {
            amended,
            marked_done,
            undone,
        }
    }

    /// Returns the file of a single task as it was `found`, if it has the same words in another layout.
    fn formatted_task(&self, found: &Files) -> Option<(PathBuf, Vec<u8>)> {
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

    /// Returns the files with the task file and the notes as a formatter has laid them out, if one has.
    pub fn as_formatted(&self) -> Option<Self> {
        let found = self.found();
        let mut formatted = self.clone();
        formatted.fixed.extend(self.formatted_task(&found));
        if let Some((path, ours)) = self.stories_at()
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

    /// Whether the configuration in the project is as Ralph last read it.
    pub fn has_same_configuration(&self) -> bool {
        self.fixed_as_found() == self.fixed
    }

    /// Returns the files with the configuration as it now is in the project.
    pub fn with_found_configuration(&self) -> Self {
        Self {
            fixed: self.fixed_as_found(),
            ..self.clone()
        }
    }

    fn fixed_as_found(&self) -> Files {
        let mut found = self.found();
        found.remove(&notes_path(&self.scope.input));
        if let Some((path, _)) = self.stories_at() {
            found.remove(path);
        }
        found
    }

    /// Returns a sentence for each way in which `found` differs from the files that no agent may change.
    fn differences(&self, found: &Files) -> Vec<String> {
        let mut differences = Vec::new();
        for (path, kept) in &self.fixed {
            let how = match found.get(path) {
                None => "deleted",
                Some(it) if it != kept => "changed",
                Some(_) => continue,
            };
            differences.push(format!("{} was {how}", path.display()));
        }
        let added = found.keys().filter(|path| !self.fixed.contains_key(*path));
        differences.extend(added.map(|path| format!("{} was added", path.display())));
        differences
    }
}
