//! Moving a step's files between an executor's checkout and a worker's.

use std::path::PathBuf;

use ralph_model::Oid;

use super::Checkout;
use crate::command::Git;
use crate::disk;
use crate::error::Result;
use crate::exchange::Exchange;
use crate::path::{GitPath, joined, names};
use crate::repo::index::CHECK_OUT;
use crate::repo::trees::Edit;

/// The changes from a worker that were not made here.
#[derive(Debug, Default)]
pub struct Clashes {
    /// Files that someone has changed here meanwhile.
    pub edited: Vec<String>,
    /// New files in whose place the user has an untracked one.
    pub users: Vec<String>,
    /// The folder with the worker's versions of both.
    pub saved: Option<PathBuf>,
}

impl Checkout {
    /// Puts the branch at `base`, with `tree` as the work. What was there is dropped, so this is only for a worker.
    pub fn load(&mut self, base: &Oid, tree: &Oid) -> Result<()> {
        self.return_to(base)?;
        self.discard_for(tree)
    }

    /// Has `git diff` show the new files of the work `tree` too, as it does in a reviewer's clone.
    pub fn show_new_files(&self, tree: &Oid) -> Result<()> {
        self.repo.index().read(tree)?;
        self.repo.git("reset -q -N").run()
    }

    /// Makes the changes that a worker has made from the tree `sent` to the tree `received`, which `exchange` has. It
    /// overwrites only what `sent` holds.
    pub fn receive(&mut self, exchange: &Exchange, sent: &Oid, received: &Oid) -> Result<Clashes> {
        let mut edits = file_edits(exchange, sent, received)?;
        let changed_here = exchange.repo().new_entries(sent, &self.snapshot()?)?;
        // A crash may have cut an earlier try short.
        edits.retain(|edit| changed_here.get(&edit.path) != Some(&edit.new));
        let edited = Vec::from_iter(edits.extract_if(.., |it| changed_here.contains_key(&it.path)));

        self.make_writable(&paths_of(&edits))?;
        for edit in edits.extract_if(.., |edit| edit.new.is_none()) {
            self.repo.remove_and_prune(&edit.path)?;
        }
        let is_taken =
            |edit: &mut Edit| edit.old.is_none() && self.repo.occupant(&edit.path).is_some();
        let mut users = Vec::from_iter(edits.extract_if(.., is_taken));
        // No commit would get a file that is ignored here.
        users.retain(|edit| {
            let occupant = self.repo.occupant(&edit.path);
            occupant.is_some_and(|it| {
                self.is_user_file(&it) || self.repo.is_folder(&it) || it != edit.path
            })
        });

        if !edits.is_empty() {
            let files = self.repo.files(&paths_of(&edits));
            disk::rewrite(&files, || {
                self.checking_out(exchange, CHECK_OUT, &edits)?.run()
            })?;
            disk::persist(&files)?;
        }
        self.save_clashes(exchange, &edited, &users)
    }

    fn save_clashes(
        &self,
        exchange: &Exchange,
        edited: &[Edit],
        users: &[Edit],
    ) -> Result<Clashes> {
        let mut written = [edited, users].concat();
        written.retain(|edit| edit.new.is_some());
        let mut saved = None;
        if !written.is_empty() {
            let folder = saved.insert(self.repo.new_quarantine_folder()?);
            let git =
                self.checking_out(exchange, "checkout-index -f -z --stdin --prefix", &written)?;
            git.arg(folder.join("")).run()?;
        }
        Ok(Clashes {
            edited: names(&paths_of(edited)),
            users: names(&paths_of(users)),
            saved,
        })
    }

    /// Prepares a `checkout-index` of the new files of `edits`. Their objects stay out of this repository, so that a
    /// snapshot screens them first.
    fn checking_out(
        &self,
        exchange: &Exchange,
        words: &'static str,
        edits: &[Edit],
    ) -> Result<Git> {
        let index = self.scratch_index()?;
        index.apply(edits)?;
        let objects = exchange.repo().common_dir.join("objects");
        let git = index
            .git(words)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
        Ok(git.input(joined(&paths_of(edits))))
    }
}

/// Submodules do not travel.
fn file_edits(exchange: &Exchange, sent: &Oid, received: &Oid) -> Result<Vec<Edit>> {
    let mut edits = exchange.repo().edits(sent, received)?;
    edits.retain(|edit| !edit.is_submodule() && !edit.was_submodule());
    Ok(edits)
}

fn paths_of(edits: &[Edit]) -> Vec<GitPath> {
    edits.iter().map(|edit| edit.path.clone()).collect()
}
