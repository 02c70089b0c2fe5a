//! Taking secrets and private keys out of the files that Ralph keeps. Those that the repository has already stay.

use std::io;
use std::path::Path;

use ralph_files::encoding::Text;
use ralph_files::shared_file::SharedFile;
use ralph_files::state_files;

use super::checkout::Checkout;
use super::error::{At, Result};
use super::path::GitPath;

impl Checkout {
    /// Redacts `text`, which the operator knows as `what`.
    pub fn redact_text(&mut self, what: &str, text: &mut String) -> Result<()> {
        if let Some(redacted) = self.redact(what, text.as_bytes())? {
            *text = String::from_utf8_lossy(&redacted).into_owned();
        }
        Ok(())
    }

    /// What `file` must hold in place of `bytes`, if they will not do.
    pub fn redact_file(&mut self, file: &Path, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        let text = Text::decode(bytes);
        if !self.needs_redacting(file, text.as_str().as_bytes())? {
            return Ok(None);
        }
        let mut redacted = text.as_str().to_owned();
        self.redact_text(&file.to_string_lossy(), &mut redacted)?;
        Ok((redacted != text.as_str()).then(|| text.with_text(&redacted).bytes().to_vec()))
    }

    /// Redacts a file under `root` that other processes write too, such as the memory.
    pub fn redact_shared(&mut self, root: &Path, file: &Path) -> Result<()> {
        let path = root.join(file);
        let shared = SharedFile::at(root.join(file));
        // It is looked at first, so that a clean file costs no lock.
        if !self.needs_redacting(
            file,
            Text::decode(&std::fs::read(&path).at(&path)?)
                .as_str()
                .as_bytes(),
        )? {
            return Ok(());
        }
        let redacted = shared.update(|text| Ok(self.redact_text(&file.to_string_lossy(), text)));
        redacted.map_err(io::Error::other).at(&path)?
    }

    /// An allowed file may hold anything. So may an ignored one, unless it is the notes or the memory.
    fn needs_redacting(&self, file: &Path, bytes: &[u8]) -> Result<bool> {
        let is_allowed =
            GitPath::inside(&self.repo.root, file).is_some_and(|it| self.screen.allows(&it, false));
        let is_ralphs =
            state_files::include(file) || file == state_files::progress_beside(Some(file));
        Ok(!is_allowed
            && !self.screen.is_clean(bytes)
            && (is_ralphs || !self.repo.ignores(file)?))
    }

    fn redact(&mut self, what: &str, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        let index = &self.index;
        let known = &self.known.tree;
        let committed = || known.clone().map_or_else(|| index.write_tree(), Ok);
        let Some((redacted, reason)) = self.screen.redact(&self.repo, bytes, &committed)? else {
            return Ok(None);
        };
        self.state
            .screened
            .notes
            .push(format!("Took {reason} out of {what}."));
        Ok(Some(redacted))
    }
}
