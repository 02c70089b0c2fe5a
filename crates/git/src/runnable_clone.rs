//! Throwaway clones in which the gates can run: with submodules, installed packages and what builds have generated.
//!
//! All of that is copied, and the paths in it are changed to the clone's. A link to the original would let a step
//! write there, and an editable install would import the original's code.

mod choose;
mod python;
mod relocation;
mod room;
mod submodules;
mod transfer;

use std::path::Path;
use std::time::Duration;

use ralph_model::Oid;
use ralph_model::policy::CloneScope;

use self::choose::Chooser;
use self::room::Room;
use self::transfer::Transfer;
use crate::copy_untracked::Copies;
use crate::error::Result;
use crate::repo::Repo;

pub struct RunnableClone {
    pub scope: CloneScope,
    /// What the gates may need and the clone lacks, each as `PATH (WHY)`. The paths are not Ralph's text.
    pub missing: Vec<String>,
}

impl RunnableClone {
    /// The most time that is spent on copying.
    pub const TIME: Duration = Duration::from_mins(1);
}

impl Repo {
    /// Makes a [throwaway clone](Self::throwaway_clone) with only the tracked files, for an agent that runs elsewhere.
    pub fn plain_clone(
        &self,
        into: &Path,
        base: &Oid,
        tree: Option<&Oid>,
    ) -> Result<RunnableClone> {
        let clone = self.clone_tracked_files(into, base, tree)?;
        Ok(RunnableClone {
            scope: self.scope_of(&clone),
            missing: Vec::new(),
        })
    }

    fn scope_of(&self, clone: &Self) -> CloneScope {
        CloneScope {
            dir: clone.root.clone(),
            project: self.project().root.clone(),
            worktree: self.project.as_ref().map(|_| self.root.clone()),
            ..CloneScope::default()
        }
    }

    /// Makes a [throwaway clone](Self::throwaway_clone), and copies into it for at most `time` what the gates need
    /// from this working tree. What cannot be copied is listed as missing, and is no error.
    pub fn runnable_clone(
        &self,
        into: &Path,
        base: &Oid,
        tree: Option<&Oid>,
        copy: &[String],
        time: Duration,
    ) -> Result<RunnableClone> {
        let clone = self.clone_tracked_files(into, base, tree)?;
        let mut scope = self.scope_of(&clone);
        let mut room = Room::at(&clone.root, time)?;
        let mut missing = Vec::new();
        let submodules =
            self.fill_submodules(&clone, tree.unwrap_or(base), &mut room, &mut missing);

        let copies = Copies::find(self, copy)?;
        let chooser = Chooser::new(self, &clone, copies.patterns());
        match chooser.choose(&submodules) {
            Ok(items) => {
                let transfer = Transfer::new(self, &scope, &chooser);
                missing.extend(transfer.copy(items, &mut room));
            }
            Err(error) => missing.push(format!("all that git ignores ({error})")),
        }
        copies.complete(&clone)?;
        missing.extend(
            copies
                .too_large()
                .map(|it| format!("{it} ({})", room::FULL)),
        );
        python::prepare(self, &clone, &mut scope)?;
        Ok(RunnableClone { scope, missing })
    }
}
