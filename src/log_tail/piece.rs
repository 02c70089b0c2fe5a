//! Reading any part of a log, for a reader who goes back as well as forward.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde::Serialize;

use super::as_shown;

#[derive(Clone, Copy)]
pub enum Place {
    End,
    /// An earlier piece's `to`.
    After(u64),
    /// An earlier piece's `from`.
    Before(u64),
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Piece {
    /// The bytes that `lines` stand for.
    pub from: u64,
    pub to: u64,
    /// Whole lines, unless one is longer than a piece.
    pub lines: String,
    /// The log's last line, if it has no end yet. The next piece has it again.
    pub unfinished: String,
    /// Whether the log goes on after this.
    pub has_more: bool,
    pub exists: bool,
}

impl Piece {
    /// Reads at most `budget` bytes. It blocks.
    pub fn read(path: &Path, place: Place, budget: u64) -> io::Result<Self> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::default()),
            opened => opened?,
        };
        let length = file.metadata()?.len();
        let (start, end) = match place {
            Place::End => (length.saturating_sub(budget), length),
            Place::After(offset) => (offset.min(length), offset.saturating_add(budget)),
            Place::Before(offset) => (offset.min(length).saturating_sub(budget), offset),
        };
        let end = end.min(length);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.take(end - start).read_to_end(&mut bytes)?;

        let is_mid_line = start > 0 && !matches!(place, Place::After(_));
        let first = if is_mid_line { first_start(&bytes) } else { 0 };
        let last = match place {
            Place::Before(_) => bytes.len(),
            _ => first + last_start(&bytes[first..], end < length),
        };
        let unfinished = if end < length { &[] } else { &bytes[last..] };
        Ok(Self {
            from: start + first as u64,
            to: start + last as u64,
            lines: as_shown(&bytes[first..last]),
            // Its last character may be half written.
            unfinished: as_shown(unfinished).trim_end_matches('\u{fffd}').to_owned(),
            has_more: end < length,
            exists: true,
        })
    }
}

fn starts_character(byte: &u8) -> bool {
    byte & 0xc0 != 0x80
}

/// Returns where the first whole line starts or, in one long line, the first whole character.
fn first_start(bytes: &[u8]) -> usize {
    let line = bytes.iter().position(|&byte| byte == b'\n');
    let line = line.map(|at| at + 1).filter(|&at| at < bytes.len());
    let character = || bytes.iter().take(4).position(starts_character);
    line.or_else(character).unwrap_or(0)
}

/// Returns where the last line starts. If the log `goes_on`, that is never 0, so that its reader gets further.
fn last_start(bytes: &[u8], goes_on: bool) -> usize {
    match bytes.iter().rposition(|&byte| byte == b'\n') {
        Some(at) => at + 1,
        None if goes_on => {
            let character = bytes.iter().rposition(starts_character);
            character.filter(|&at| at > 0).unwrap_or(bytes.len())
        }
        None => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(text: impl AsRef<[u8]>) -> impl Fn(Place) -> Piece {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        move |place| Piece::read(file.path(), place, 16).unwrap()
    }

    #[test]
    fn pieces_in_either_direction_make_up_the_whole_log() {
        let text = format!("one\ntwo\n\n{}\nthree\nfour\nfive\nlast", "任務".repeat(9));
        let read = log(&text);
        let end = read(Place::End);
        let (mut from, mut backward) = (end.from, end.lines + &end.unfinished);
        while from > 0 {
            let piece = read(Place::Before(from));
            (from, backward) = (piece.from, piece.lines + &backward);
        }
        let mut piece = read(Place::After(0));
        let mut forward = piece.lines.clone();
        while piece.has_more {
            piece = read(Place::After(piece.to));
            forward += &piece.lines;
        }
        assert_eq!([backward, forward + &piece.unfinished], [text.as_str(); 2]);
    }

    #[test]
    fn an_unfinished_line_is_read_again() {
        let piece = log(b"a\n10%\r20%\xe4\xbb")(Place::After(0));
        assert_eq!((piece.to, piece.unfinished.as_str()), (2, "20%"));
    }

    #[test]
    fn an_offset_past_the_end_gives_nothing() {
        assert_eq!(log("a\n")(Place::After(u64::MAX)).lines, "");
        assert_eq!(log("a\n")(Place::Before(u64::MAX)).lines, "a\n");
    }
}
