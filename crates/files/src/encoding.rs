//! Turning a file's bytes into text. A file is UTF-8, unless a byte order mark says that it is UTF-16.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use ralph_model::text;

/// Why bytes are not text. The message has the place, the cause and the remedy, and the caller adds the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} {cause}; save the file as UTF-8", line.map_or("it".into(), |line| format!("line {line}")))]
pub struct DecodeError {
    /// None if the line is unknown, as when only a part of the file was read.
    line: Option<usize>,
    cause: &'static str,
}

/// Returns the text without its byte order mark. Line ends stay as they are.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    check(&text, is_malformed)?;
    check_end(bytes)?;
    Ok(text)
}

/// Decodes a file that held the bytes `before` until another program edited it.
///
/// What was appended is decoded by itself, since a shell's `>>` writes UTF-8 even to a file in UTF-16.
pub fn decode_edited<'a>(before: &[u8], after: &'a [u8]) -> Result<Cow<'a, str>, DecodeError> {
    match (decode(before), after.strip_prefix(before).map(decode)) {
        (Ok(old), Some(Ok(appended))) => Ok((old.into_owned() + &appended).into()),
        _ => decode(after),
    }
}

/// Decodes with U+FFFD for malformed bytes. This is for files that Ralph only searches, such as source code.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Migrates Ralph's stored copy of a plan. Earlier releases accepted UTF-16 without a mark, and stray zero bytes.
pub fn migrate_stored(bytes: &mut Vec<u8>) {
    if decode(bytes).is_ok() {
        return;
    }
    let zeros = |start| {
        bytes
            .iter()
            .skip(start)
            .step_by(2)
            .filter(|byte| **byte == 0)
            .count()
    };
    if zeros(0).max(zeros(1)) * 8 < bytes.len() && str::from_utf8(bytes).is_ok() {
        return bytes.retain(|byte| *byte != 0);
    }
    let encoding = if zeros(0) > zeros(1) {
        UTF_16BE
    } else {
        UTF_16LE
    };
    if bytes.contains(&0)
        && let (text, _, false) = encoding.decode(bytes)
    {
        *bytes = text.into_owned().into_bytes();
    }
}

/// Returns `text` with `\n` for every line end.
pub fn normalize_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads at most the first `bytes` of a file's text.
pub fn read_head(path: &Path, bytes: usize) -> io::Result<String> {
    let mut head = Vec::new();
    File::open(path)?
        .take(window(bytes))
        .read_to_end(&mut head)?;
    excerpt(&head, |whole| text::head(whole, bytes))
}

/// Reads at most the last `bytes` of a file's text.
pub fn read_tail(path: &Path, bytes: usize) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut tail = Vec::new();
    // An even offset keeps UTF-16 in step, and the file's first two bytes may be its mark.
    let start = file.metadata()?.len().saturating_sub(window(bytes)) & !1;
    (&mut file).take(start.min(2)).read_to_end(&mut tail)?;
    file.seek(SeekFrom::Start(start))?;
    file.take(window(bytes) + 1).read_to_end(&mut tail)?;
    check_end(&tail).map_err(io::Error::other)?;
    excerpt(&tail, |whole| text::tail(whole, bytes))
}

/// Returns how much of a file makes more than `bytes` of text, so that a character split at its edge is cut off.
fn window(bytes: usize) -> u64 {
    2 * bytes as u64 + 16
}

/// Decodes a part of a file. Only the text that `cut` keeps has to be valid.
fn excerpt(part: &[u8], cut: impl Fn(&str) -> Cow<'_, str>) -> io::Result<String> {
    let (text, _, is_malformed) = UTF_8.decode(part);
    let kept = cut(&text);
    check(&kept, is_malformed).map_err(|error| {
        io::Error::other(DecodeError {
            line: None,
            ..error
        })
    })?;
    Ok(kept.into_owned())
}

fn check(text: &str, is_malformed: bool) -> Result<(), DecodeError> {
    // UTF-16 without a mark can be valid UTF-8, with a zero byte beside each ASCII character.
    let (offset, cause) = if let Some(offset) = text.find('\0') {
        (
            offset,
            "has a zero byte, as UTF-16 without a byte order mark does",
        )
    } else if is_malformed && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        (offset, "is not UTF-8 text")
    } else {
        return Ok(());
    };
    let line = Some(text[..offset].matches('\n').count() + 1);
    Err(DecodeError { line, cause })
}

/// Refuses UTF-16 that ends with a one-byte line end, as after a shell's `>>`. Those lines would read as other letters.
/// The rare file that really ends with such a letter looks the same, and is refused too.
fn check_end(bytes: &[u8]) -> Result<(), DecodeError> {
    match bytes {
        [0xff, 0xfe, .., 1..=255, b'\n'] | [0xfe, 0xff, .., 1..=255, b'\n'] => Err(DecodeError {
            line: None,
            cause: "begins as UTF-16 and ends as UTF-8",
        }),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const NOTES: &str = "## Patterns\r\n- Привет, 任務 🥇 café\r\n";

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    fn supported_forms(text: &str) -> [Vec<u8>; 4] {
        let marked = format!("\u{feff}{text}");
        [
            text.into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            marked.into(),
        ]
    }

    #[test]
    fn a_byte_order_mark_is_honoured_and_dropped() {
        for text in [NOTES, "", "a real \u{fffd}"] {
            for bytes in supported_forms(text) {
                assert_eq!(decode(&bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn other_bytes_are_refused_with_their_line_and_cause() {
        let unmarked = "line 1 has a zero byte, as UTF-16 without a byte order mark does";
        for (bytes, cause) in [
            (&b"a\ncaf\xe9\n"[..], "line 2 is not UTF-8 text"),
            (b"\xff\xfea\0\n\0b", "line 2 is not UTF-8 text"),
            (&utf16("plain\n", u16::to_le_bytes), unmarked),
            (&utf16(NOTES, u16::to_be_bytes), unmarked),
        ] {
            let message = decode(bytes).unwrap_err().to_string();
            assert_eq!(message, format!("{cause}; save the file as UTF-8"));
        }
    }

    #[test]
    fn text_that_is_appended_as_utf8_or_in_the_files_encoding_is_read() {
        for added in ["- odd é\n", "- even é\n"] {
            let whole = format!("{NOTES}{added}");
            for (before, after) in supported_forms(NOTES).iter().zip(supported_forms(&whole)) {
                let mixed = [before, added.as_bytes()].concat();
                assert_eq!(decode_edited(before, &mixed).unwrap(), whole);
                assert_eq!(decode_edited(before, &after).unwrap(), whole);
            }
        }
    }

    #[test]
    fn either_end_of_a_long_file_is_read_or_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let long = NOTES.repeat(100);
        for saved in supported_forms(&long) {
            fs::write(&file, saved).unwrap();
            for bytes in (100..140).chain([10_000]) {
                assert_eq!(
                    read_head(file.path(), bytes).unwrap(),
                    text::head(&long, bytes)
                );
                assert_eq!(
                    read_tail(file.path(), bytes).unwrap(),
                    text::tail(&long, bytes)
                );
            }
        }
        for saved in [b"caf\xe9\n".repeat(100), utf16(&long, u16::to_le_bytes)] {
            fs::write(&file, saved).unwrap();
            for read in [read_head, read_tail] {
                let message = read(file.path(), 100).unwrap_err().to_string();
                assert!(message.starts_with("it ") && message.ends_with("as UTF-8"));
            }
        }
    }

    #[test]
    fn utf16_that_already_has_utf8_appended_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for before in &supported_forms(NOTES)[1..3] {
            for added in ["- odd\n", "- even\n"] {
                let mixed = [before, added.as_bytes()].concat();
                fs::write(&file, &mixed).unwrap();
                assert!(decode(&mixed).is_err());
                assert!(read_tail(file.path(), 100).is_err());
            }
        }
    }

    #[test]
    fn a_copy_that_an_earlier_release_stored_becomes_text() {
        let stray = format!("{NOTES}\0").into_bytes();
        for mut bytes in [
            utf16(NOTES, u16::to_le_bytes),
            utf16(NOTES, u16::to_be_bytes),
            stray,
            NOTES.into(),
        ] {
            migrate_stored(&mut bytes);
            assert_eq!(bytes, NOTES.as_bytes());
        }
    }
}
