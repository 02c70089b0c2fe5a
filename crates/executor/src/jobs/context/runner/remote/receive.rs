//! Makes a worker's changes in the lane's folder. It blocks, and is safe to repeat.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ralph_files::shared_file;
use ralph_fleet::messages::{RemoteResult, RemoteStep};
use ralph_fleet::{Contents, Files, Returned, side_files};
use ralph_git::{Clashes, Exchange};
use ralph_ipc::request::SharedFileKind;
use ralph_model::step::{StepEnding, StepResult};
use ralph_model::{Oid, text};

use crate::guarded_files::is_under;
use crate::jobs::context::{Runner, Workdir};

impl Runner {
    pub(super) fn receive(&self, exchange: &Exchange, returned: Returned) -> Result<StepResult> {
        let RemoteResult {
            mut result,
            sent,
            sent_tree,
            removed_side_files,
            saved,
        } = returned.message;
        if sent_tree != returned.tree {
            let receive =
                |it: &mut Workdir| Ok(it.checkout.receive(exchange, &sent_tree, &returned.tree)?);
            let clashes = self.with_open_workdir(receive)?;
            note_clashes(&mut result, &clashes);
        }
        for (theirs, commit) in saved {
            let name = self.run.rescue_name("git", &self.step.id.to_string());
            let ours = exchange.save_in(&self.handle.project_repo()?, &commit, &name)?;
            for notice in &mut result.notices {
                *notice = notice
                    .replace(&format!("{theirs}."), &format!("{ours}."))
                    .replace(&format!("{theirs},"), &format!("{ours},"));
            }
        }
        if !returned.files.is_empty() || !removed_side_files.is_empty() {
            self.receive_side_files(exchange, &sent, returned.files, removed_side_files)?;
        }
        Ok(result)
    }

    fn receive_side_files(
        &self,
        exchange: &Exchange,
        sent: &Oid,
        written: Files,
        removed: Vec<PathBuf>,
    ) -> Result<()> {
        let before = Contents::<RemoteStep>::unpack(exchange, sent)?.files;
        let allowed = self.side_paths(true);
        let now = side_files::read(&self.dir, &allowed)?;
        let written = written
            .into_iter()
            .map(|(path, content)| (path, Some(content)));
        for (path, content) in written.chain(removed.into_iter().map(|path| (path, None))) {
            ensure!(
                is_under(&allowed, &path),
                "a worker has returned {}, which it was not to",
                path.display()
            );
            let shared = SharedFileKind::ALL
                .into_iter()
                .find(|it| Path::new(it.path()) == path);
            match (shared, content) {
                (Some(kind), Some(theirs)) => {
                    let fork = before.get(&path).map_or(&[][..], Vec::as_slice);
                    self.merge_shared(kind, exchange, fork, &theirs)?;
                }
                // As on one machine, a turn cannot remove the memory.
                (Some(_), None) => {}
                // A person's edit outranks the agent's.
                (None, _) if now.get(&path) != before.get(&path) => {}
                (None, content) => side_files::write(&self.dir, &path, content.as_deref())?,
            }
        }
        Ok(())
    }

    /// Adds a step's changes to one of the files that all lanes share.
    fn merge_shared(
        &self,
        kind: SharedFileKind,
        exchange: &Exchange,
        fork: &[u8],
        theirs: &[u8],
    ) -> Result<()> {
        let run = &self.run;
        let file = kind.of(&run.home, &run.id, &run.origin.project);
        // This makes its folder, unless a link leads that out of the project.
        file.write_relayed(&run.origin.project, None)?;
        let text = |bytes| String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        Ok(file.update(|ours| {
            let merged = exchange.merge_lines(
                text(fork).as_bytes(),
                ours.as_bytes(),
                text(theirs).as_bytes(),
            );
            let merged = merged.map_err(|error| shared_file::Error::Refused(error.to_string()))?;
            *ours = String::from_utf8_lossy(&merged).into_owned();
            Ok(())
        })?)
    }
}

/// Work that has not arrived whole is no claim.
fn note_clashes(
    result: &mut StepResult,
    Clashes {
        edited,
        users,
        saved,
    }: &Clashes,
) {
    let saved = saved.as_ref().map_or(String::new(), |it| {
        format!(" The worker's versions are in {}.", it.display())
    });
    if !edited.is_empty() {
        let files = text::first_few(edited);
        result.notices.push(format!("A worker's changes to {files} were not made, since someone has changed that here too.{saved}"));
        result.ending = StepEnding::Cancelled;
    } else if !users.is_empty() {
        let files = text::first_few(users);
        result.notices.push(format!(
            "A worker has made {files}, where you have untracked files. Yours are unchanged.{saved}"
        ));
        // A command has no message, and what it generates is no part of the work.
        if matches!(&result.ending, StepEnding::Finished { message } if !message.is_empty()) {
            result.ending = StepEnding::failed(format!(
                "made {files}, where the owner has untracked files; use other names"
            ));
        }
    }
}
