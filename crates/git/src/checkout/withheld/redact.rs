//! Taking secrets and private keys out of the files that Ralph keeps. Those that the repository has already stay.

use std::path::Path;
use std::{fs, io};

use ralph_files::encoding::decode;
use ralph_files::shared_file::SharedFile;
use ralph_files::state_files;

use crate::checkout::Checkout;
use crate::disk;
use crate::error::{At, Result};
use crate::path::GitPath;
use crate::screening::reason::Reason;

impl Checkout {
    /// Redacts `text`, which notes for the user call `what`.
    pub fn redact_text(&mut self, what: &str, text: &mut String) -> Result<()> {
        if let Some((redacted, reason)) = self.redacted(text.as_bytes())? {
            self.notes.push(format!("Took {reason} out of {what}."));
            *text = String::from_utf8_lossy(&redacted).into_owned();
        }
        Ok(())
    }

    /// Returns what `file` must hold in place of `bytes`, if they have a secret.
    /// Bytes that cannot be decoded are left to [`Self::withhold_undecodable`].
    pub fn redact_file(&mut self, file: &Path, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        match decode(bytes) {
            Ok(text) if self.needs_redacting(file, text.as_bytes())? => {
                let mut redacted = text.to_string();
                self.redact_text(&file.to_string_lossy(), &mut redacted)?;
                Ok((redacted != *text).then(|| redacted.into_bytes()))
            }
            _ => Ok(None),
        }
    }

    /// Takes out of `files` those that have a secret but cannot be redacted, since they cannot be decoded.
    pub(crate) fn withhold_undecodable(&mut self, files: &mut Vec<GitPath>) -> Result<()> {
        for file in files.clone() {
            let path = self.repo.file(&file);
            if !disk::metadata(&path).is_some_and(|meta| meta.is_file()) {
                continue;
            }
            let mut bytes = fs::read(&path).at(&path)?;
            let Err(error) = decode(&bytes) else {
                continue;
            };
            // Without its zero bytes, UTF-16 shows a secret too.
            bytes.retain(|byte| *byte != 0);
            if !self.needs_redacting(file.as_ref(), &bytes)? {
                continue;
            }
            if let Some((_, reason)) = self.redacted(&bytes)? {
                let note = format!(
                    "Left {file} out of the commit, as Ralph cannot take {reason} out of it: {error}."
                );
                self.notes.push(note);
                files.retain(|other| *other != file);
            }
        }
        Ok(())
    }

    /// Redacts a file under `root` that other processes write too, such as the memory.
    pub fn redact_shared(&mut self, root: &Path, file: &Path) -> Result<()> {
        let path = root.join(file);
        let shared = SharedFile::at(path.clone());
        // The file is read first, so that a clean file costs no lock.
        let bytes = fs::read(&path).at(&path)?;
        match decode(&bytes) {
            Ok(text) if self.needs_redacting(file, text.as_bytes())? => {}
            _ => return Ok(()),
        }
        let redacted = shared.update(|text| Ok(self.redact_text(&file.to_string_lossy(), text)));
        redacted.map_err(io::Error::other).at(&path)?
    }

    /// Whether `file` may not hold `bytes`. An allowed file may hold anything, and so may an ignored one, unless it
    /// is the notes or the memory.
    fn needs_redacting(&self, file: &Path, bytes: &[u8]) -> Result<bool> {
        let is_allowed = self
            .repo
            .path_of(file)
            .is_some_and(|it| self.screen.allows(&it, false));
        let is_ralphs =
            state_files::include(file) || file == state_files::progress_beside(Some(file));
        Ok(!is_allowed
            && !self.screen.is_clean(bytes)
            && (is_ralphs || !self.repo.ignores(file)?))
    }

    fn redacted(&mut self, bytes: &[u8]) -> Result<Option<(Vec<u8>, Reason)>> {
        let committed = || self.cache.tree_in(&self.index);
        self.screen.redact(&self.repo, bytes, &committed)
    }
}
