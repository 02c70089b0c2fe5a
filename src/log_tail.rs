//! Reading a log while it is being written.

pub mod piece;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use ralph_model::text;

pub struct LogTail {
    path: PathBuf,
    offset: u64,
}

impl LogTail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    /// Returns the new whole lines within the last `budget` bytes, made printable, and skips what is
    /// before them. If the log is `complete`, its last line needs no line break.
    pub fn read(&mut self, budget: u64, complete: bool) -> io::Result<String> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
            opened => opened?,
        };
        let length = file.metadata()?.len();
        if length < self.offset {
            // A daemon's log has been rotated.
            self.offset = 0;
        }
        let start = self.offset.max(length.saturating_sub(budget));
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.take(budget).read_to_end(&mut bytes)?;

        let is_break = |byte: &u8| *byte == b'\n';
        let end = if complete {
            bytes.len()
        } else {
            bytes.iter().rposition(is_break).map_or(0, |at| at + 1)
        };
        let begin = if start > self.offset {
            bytes.iter().position(is_break).map_or(end, |at| at + 1)
        } else {
            0
        };
        if end > 0 {
            self.offset = start + end as u64;
        }
        let mut lines = as_shown(&bytes[begin..end]);
        if !lines.is_empty() && !lines.ends_with('\n') {
            lines.push('\n');
        }
        Ok(lines)
    }
}

/// Makes output printable. Of a line that was written over after a `\r`, as a progress bar is, the last stays.
fn as_shown(bytes: &[u8]) -> String {
    let last_written = |line: &str| {
        let mut versions = line.rsplit('\r').map(text::printable);
        versions.find(|it| !it.is_empty()).unwrap_or_default()
    };
    let text = String::from_utf8_lossy(bytes);
    Vec::from_iter(text.split('\n').map(last_written)).join("\n")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn lines_come_once_whole_and_printable() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log");
        let mut tail = LogTail::new(path.clone());
        assert_eq!(tail.read(100, false).unwrap(), "");
        fs::write(&path, "\x1b[31mone\ntw").unwrap();
        assert_eq!(tail.read(100, false).unwrap(), "one\n");
        fs::write(&path, "\x1b[31mone\ntwo\nthree").unwrap();
        assert_eq!(tail.read(100, true).unwrap(), "two\nthree\n");
        assert_eq!(tail.read(100, true).unwrap(), "");
    }

    #[test]
    fn a_line_that_was_written_over_is_shown_as_it_was_left() {
        let output = b"10%\r50%\r\x1b[K100%\r\x1b[0m\nwindows\r\n\n";
        assert_eq!(as_shown(output), "100%\nwindows\n\n");
    }

    #[test]
    fn a_flood_is_skipped() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "flood\n".repeat(1000) + "last\n").unwrap();
        assert_eq!(
            LogTail::new(file.path().into()).read(14, false).unwrap(),
            "flood\nlast\n"
        );
    }
}
