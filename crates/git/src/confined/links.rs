//! Keeping a step from leading Ralph out of the working tree.
//!
//! Ralph reads and writes its own files, such as the notes and the memory, from outside the sandbox. Through a link in
//! place of one, a step could have it read or write any file of the user's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ralph_process::real_path;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::error::Result;
use crate::path::summary;
use crate::repo::Repo;

/// Where Ralph and its hats keep files, whatever the run.
const OWN_FOLDERS: [&str; 2] = [".ralph", ".agent"];

#[derive(Serialize, Deserialize)]
pub struct OwnFiles {
    /// Files and folders, from the top of the working tree.
    paths: Vec<PathBuf>,
    /// Those that led out of it before the step, which is the user's doing, and where to.
    led_out: BTreeMap<String, String>,
}

impl OwnFiles {
    pub fn before_step(repo: &Repo, guarded: &[PathBuf]) -> Self {
        let paths = [guarded, &OWN_FOLDERS.map(PathBuf::from)].concat();
        let led_out = leading_out(repo, &paths).into_iter();
        let led_out = led_out.map(|(path, to)| (path.display().to_string(), to));
        Self {
            led_out: led_out.collect(),
            paths,
        }
    }

    /// Removes the links by which any of the files has come to lead out, and returns a note about that.
    pub fn remove_new_links(&self, repo: &Repo) -> Result<Option<String>> {
        let mut removed = Vec::new();
        for (path, to) in leading_out(repo, &self.paths) {
            let is_known = self.led_out.get(&path.display().to_string()) == Some(&to);
            let own = repo.path_of(&path).filter(|_| !is_known);
            let link = own.map(|own| repo.obstacle_above(&own).unwrap_or(own));
            if let Some(link) = link.filter(|it| repo.file(it).is_symlink()) {
                disk::remove(&repo.file(&link))?;
                removed.push(link);
            }
        }
        Ok((!removed.is_empty()).then(|| {
            let links = summary(&removed);
            format!("A step made {links} a link that could lead Ralph out of the project. The link is removed.")
        }))
    }
}

/// Returns each path at or below `paths` that leads out of the working tree or into its git folder, and where to.
fn leading_out(repo: &Repo, paths: &[PathBuf]) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(paths.iter().map(|path| repo.file(path)));
    pending.retain(|path| path.starts_with(&repo.root));
    while let Some(path) = pending.pop() {
        let real = real_path(&path);
        // What is in a linked folder is not looked at, so such a link must be the user's too.
        let is_linked_folder = path.is_symlink() && real.is_dir();
        if is_linked_folder || !real.starts_with(&repo.root) || real.starts_with(repo.file(".git"))
        {
            found.push((path, real.display().to_string()));
        } else if disk::is_folder(&path) {
            pending.extend(disk::entries(&path).unwrap_or_default());
        }
    }
    found
}
