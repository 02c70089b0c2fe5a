//! Keeps a step's log here in step with the worker's: from heartbeats while it runs, and whole at the end.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::messages::LogTail;

/// The copy of one try's log. Its methods block.
pub struct LogCopy {
    path: PathBuf,
    /// The length of the file before the try's first byte, once that is written.
    start: Option<u64>,
    /// How far into the worker's log the copy reaches.
    copied: u64,
    has_gaps: bool,
}

impl LogCopy {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            start: None,
            copied: 0,
            has_gaps: false,
        }
    }

    pub fn lacks(&self, tail: &LogTail) -> bool {
        tail.offset.saturating_add(tail.bytes.len() as u64) > self.copied
    }

    pub fn extend(&mut self, tail: &LogTail) -> io::Result<()> {
        if !self.lacks(tail) {
            return Ok(());
        }
        let mut file = self.open()?;
        if tail.offset > self.copied {
            self.has_gaps = true;
            writeln!(
                file,
                "\n[... {} bytes follow when the step ends ...]",
                tail.offset - self.copied
            )?;
        }
        let known = self.copied.saturating_sub(tail.offset) as usize;
        self.copied = tail.offset.saturating_add(tail.bytes.len() as u64);
        file.write_all(&tail.bytes[known..])
    }

    pub fn complete(&mut self, whole: Vec<u8>) -> io::Result<()> {
        if let Some(start) = self.start.filter(|_| self.has_gaps) {
            self.open()?.set_len(start)?;
            self.copied = 0;
        }
        self.extend(&LogTail {
            offset: 0,
            bytes: whole,
        })
    }

    /// Adds a line of Ralph's own.
    pub fn remark(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.open()?, "\n[{text}]")
    }

    fn open(&mut self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&self.path)?;
        self.start.get_or_insert(file.metadata()?.len());
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_ends_whole_whichever_heartbeats_were_missed() {
        const LOG: &[u8] = b"one \xff two three";
        for heard in [
            &[(0, 4), (2, 9), (2, 9)][..],
            &[(0, 2), (6, 9)],
            &[(6, 15)],
            &[],
        ] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("1.log");
            fs::write(&path, "earlier\n").unwrap();
            let mut copy = LogCopy::new(path.clone());
            for &(from, to) in heard {
                let bytes = LOG[from..to].to_vec();
                copy.extend(&LogTail {
                    offset: from as u64,
                    bytes,
                })
                .unwrap();
                assert!(fs::read(&path).unwrap().ends_with(&LOG[from..to]));
            }
            copy.complete(LOG.to_vec()).unwrap();
            assert_eq!(
                fs::read(&path).unwrap(),
                [b"earlier\n", LOG].concat(),
                "{heard:?}"
            );
        }
    }
}
