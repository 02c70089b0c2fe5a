//! Text files as editors and shells save them.
//!
//! [`Text`] reads anything, and writes back what it could not be sure of byte for byte. It is for notes, which
//! many hands write. [`decode`] takes only sound UTF-8 and UTF-16. It is for files that tell Ralph what to do.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use ralph_model::text;

const BOM: char = '\u{feff}';

/// How a file's text was stored, so that an edit can be stored the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    form: Form,
    bom: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// Without a mark, UTF-16 shows in the zero half of each ASCII character: UTF-8 text has no zeros.
    fn of(bytes: &[u8]) -> Self {
        if let Some((marked, _)) = encoding_rs::Encoding::for_bom(bytes) {
            let wide = [(UTF_16LE, Form::Utf16Le), (UTF_16BE, Form::Utf16Be)];
            let form = wide
                .into_iter()
                .find(|(it, _)| *it == marked)
                .map_or(Form::Utf8, |(_, form)| form);
            return Self { form, bom: true };
        }
        let Some(first) = memchr::memchr(0, bytes) else {
            return Self::default();
        };
        let start = &bytes[..first.saturating_sub(1)];
        let zeros = |skip| {
            bytes
                .iter()
                .skip(skip)
                .step_by(2)
                .filter(|byte| **byte == 0)
                .count()
        };
        let form = match (zeros(0), zeros(1)) {
            // In UTF-16, a line end or a space would have brought a zero with it.
            _ if start.contains(&b'\n') && start.contains(&b' ') => Form::Utf8,
            // A stray zero does not make valid UTF-8 something else.
            (even, odd) if even.max(odd) * 8 < bytes.len() && str::from_utf8(bytes).is_ok() => {
                Form::Utf8
            }
            (even, odd) if even > odd => Form::Utf16Be,
            _ => Form::Utf16Le,
        };
        Self { form, bom: false }
    }

    /// The inverse of [`decode`], byte for byte.
    pub fn encode(&self, text: &str) -> Vec<u8> {
        let text = if self.bom {
            format!("{BOM}{text}")
        } else {
            text.to_owned()
        };
        match self.form {
            Form::Utf8 => text.into_bytes(),
            Form::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Form::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// The text of a file without its byte order mark. Line ends stay as they are.
///
/// The error names the line and the remedy; the caller adds the file.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding), String> {
    let encoding = Encoding::of(bytes);
    if let (Form::Utf8, Ok(text)) = (encoding.form, str::from_utf8(bytes)) {
        return Ok((text.strip_prefix(BOM).unwrap_or(text).to_owned(), encoding));
    }
    let Text { text, encoding, .. } = Text::decode(bytes);
    let sound = encoding.encode(&text);
    if sound == bytes {
        return Ok((text, encoding));
    }
    let agreed = sound
        .iter()
        .zip(bytes)
        .take_while(|(one, other)| one == other)
        .count();
    let line = Text::decode(&bytes[..agreed]).text.matches('\n').count() + 1;
    Err(format!(
        "line {line} is neither UTF-8 nor UTF-16 text; save the file as UTF-8"
    ))
}

/// A file's bytes, and what they say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    text: String,
    encoding: Encoding,
    /// None if they are the text's own.
    bytes: Option<Vec<u8>>,
}

impl Text {
    /// Reads UTF-16, with any UTF-8 that was appended to it; or else UTF-8, in which other bytes count as
    /// Windows-1252.
    pub fn decode(bytes: &[u8]) -> Self {
        let found = Encoding::of(bytes);
        let body = &bytes[encoding_rs::Encoding::for_bom(bytes).map_or(0, |(_, length)| length)..];
        let wide = match found.form {
            Form::Utf8 => None,
            Form::Utf16Le => utf16(body, UTF_16LE),
            Form::Utf16Be => utf16(body, UTF_16BE),
        };
        let (text, encoding) = match wide {
            Some(text) => (text, found),
            None => (
                eight_bit(body),
                Encoding {
                    form: Form::Utf8,
                    bom: found.bom && found.form == Form::Utf8,
                },
            ),
        };
        let bytes = (bytes != text.as_bytes()).then(|| bytes.to_vec());
        Self {
            text,
            encoding,
            bytes,
        }
    }

    /// Without a byte order mark. Line ends are as in the file.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or(self.text.as_bytes())
    }

    /// Whether it has zero bytes that are no part of UTF-16.
    pub fn is_binary(&self) -> bool {
        self.encoding.form == Form::Utf8 && self.bytes().contains(&0)
    }

    /// The same file, saying `text`. A line that is not UTF-8 keeps its bytes, since Windows-1252 is only a
    /// guess, and gets them back if a tool has put replacement characters in their place.
    pub fn with_text(&self, text: &str) -> Self {
        let Some(old) = self
            .bytes
            .as_deref()
            .filter(|_| self.encoding.form == Form::Utf8)
        else {
            return Self::decode(&self.encoding.encode(text));
        };
        if let Some(added) = text.strip_prefix(&self.text) {
            return Self::decode(&[old, added.as_bytes()].concat());
        }
        let lines = old
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(old)
            .split(|byte| b"\r\n".contains(byte));
        let originals: HashMap<_, _> = lines
            .filter(|line| str::from_utf8(line).is_err())
            .flat_map(|line| {
                [
                    (eight_bit(line), line),
                    (String::from_utf8_lossy(line).into_owned(), line),
                ]
            })
            .collect();
        let mut bytes = self.encoding.encode("");
        for line in text.split_inclusive(['\r', '\n']) {
            let words = line.trim_end_matches(['\r', '\n']);
            bytes.extend(originals.get(words).copied().unwrap_or(words.as_bytes()));
            bytes.extend(&line.as_bytes()[words.len()..]);
        }
        Self::decode(&bytes)
    }

    /// The same file after another program, which may know only UTF-8, has left `bytes` in it.
    pub fn as_edited(&self, bytes: &[u8]) -> Self {
        let found = Self::decode(bytes);
        let is_appended = self.encoding.form == Form::Utf8 && bytes.starts_with(self.bytes());
        if self.bytes.is_none() || is_appended {
            found
        } else {
            self.with_text(&found.text)
        }
    }
}

/// At most the first `bytes` of a file's text.
pub fn read_head(path: &Path, bytes: usize) -> io::Result<String> {
    let mut head = Vec::new();
    File::open(path)?
        .take(window(bytes))
        .read_to_end(&mut head)?;
    Ok(text::head(Text::decode(&head).as_str(), bytes).into_owned())
}

/// At most the last `bytes` of a file's text.
pub fn read_tail(path: &Path, bytes: usize) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut tail = Vec::new();
    // An even offset keeps UTF-16 in step, and the file's start tells its encoding.
    let start = file.metadata()?.len().saturating_sub(window(bytes)) & !1;
    (&mut file).take(start.min(2)).read_to_end(&mut tail)?;
    file.seek(SeekFrom::Start(start))?;
    file.take(window(bytes) + 1).read_to_end(&mut tail)?;
    Ok(text::tail(Text::decode(&tail).as_str(), bytes).into_owned())
}

/// Enough of a file to make `bytes` of text, with room to spare for a character that the cut splits.
fn window(bytes: usize) -> u64 {
    2 * bytes as u64 + 16
}

/// None for what only looks like UTF-16, as UTF-32 and binary files do. Half a character is left out.
fn utf16(bytes: &[u8], encoding: &'static encoding_rs::Encoding) -> Option<String> {
    let last_zero = bytes.iter().rposition(|byte| *byte == 0);
    let (wide, rest) = bytes.split_at(last_zero.map_or(0, |at| (at + 2) & !1).min(bytes.len()));
    // A few Chinese characters can be plain text too, but then hardly a line or several words.
    let is_appended =
        is_plain(rest) && (rest.len() % 2 == 1 || rest.ends_with(b"\n") || rest.contains(&b' '));
    let (wide, appended) = if is_appended {
        (wide, rest)
    } else {
        (bytes, &[][..])
    };
    let (decoded, has_errors) = encoding.decode_without_bom_handling(wide);
    let text = if has_errors {
        decoded.replace(char::REPLACEMENT_CHARACTER, "")
    } else {
        decoded.into_owned()
    };
    (!text.contains('\0')).then(|| text + &eight_bit(appended))
}

fn eight_bit(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.extend(chunk.valid().split('\0'));
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}

/// Whether `bytes` are UTF-8 with no control character but white space.
fn is_plain(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| text.chars().all(|c| !c.is_control() || c.is_whitespace()))
}
