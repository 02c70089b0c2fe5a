//! Giving a clone the files of its submodules. They get no repository, since a confined step could not read the objects.

use ralph_model::Oid;

use super::room::{Room, Size};
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, fields};
use crate::repo::Repo;
use crate::repo::submodules::Submodule;

impl Repo {
    /// Writes the submodules that are checked out here into `clone`, at the commits that `work` names. Returns their
    /// paths and their repositories in this working tree.
    pub(super) fn fill_submodules(
        &self,
        clone: &Self,
        work: &Oid,
        room: &mut Room,
        missing: &mut Vec<String>,
    ) -> Vec<(GitPath, Self)> {
        if !clone.has_submodules() {
            return Vec::new();
        }
        let all = self.submodules_within(work, &[GitPath::default()]);
        let all = all.unwrap_or_else(|error| {
            missing.push(format!("the submodules ({error})"));
            Vec::new()
        });
        let mut filled = Vec::new();
        for submodule in all {
            let Submodule { path, local, .. } = &submodule;
            let has_place = clone.is_folder(path) && clone.obstacle_above(path).is_none();
            if !has_place || !self.is_checked_out(path) {
                continue;
            }
            let own = Self::new(
                self.program.clone(),
                self.file(path),
                local.clone(),
                local.clone(),
            );
            match own.write_files(&submodule, clone, room) {
                Ok(()) => filled.push((submodule.path, own)),
                Err(error) => missing.push(format!("{path} ({error})")),
            }
        }
        filled
    }

    fn write_files(&self, submodule: &Submodule, clone: &Self, room: &mut Room) -> Result<()> {
        let Submodule { path, commit, .. } = submodule;
        let listed = self.git("ls-tree -r -l -z").oids([commit]).bytes()?;
        let mut size = Size::default();
        fields(&listed).for_each(|entry| size.add_file(size_in(entry).unwrap_or(0)));
        room.take(size).at(path.as_ref())?;
        let written = self.clone_tracked_files(&clone.file(path), commit, None);
        disk::remove_folder(&clone.file(path).join(".git"))?;
        written.map(drop)
    }
}

/// Returns the size in an entry of `ls-tree -l`. A submodule has none.
fn size_in(entry: &[u8]) -> Option<u64> {
    let entry = String::from_utf8_lossy(entry);
    entry.split_whitespace().nth(3)?.parse().ok()
}
