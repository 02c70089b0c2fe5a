//! Reads the file of sled 0.34.7 without sled, which cannot look at it and leave it unchanged.
//!
//! The file is a row of equal slots. Each holds one segment of a log, in no order: a header with the
//! segment's position in the log, then messages with checksums.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

pub(crate) const BYTES: u64 = 512 << 10;
const HEADER_BYTES: usize = 20;
/// No message begins closer than this to a segment's end.
const MARGIN: u64 = 32;

/// The kind of message that pads a segment out.
const CAP: u8 = 2;
/// The kinds of message whose content is in a file of its own.
const BLOBS: [u8; 3] = [7, 9, 11];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    Used(Segment),
    Blank,
    Garbled,
}

impl Slot {
    pub fn all(file: &File) -> io::Result<Vec<Self>> {
        (0..file.metadata()?.len())
            .step_by(BYTES as usize)
            .map(|offset| Self::read(file, offset))
            .collect()
    }

    pub fn read(file: &File, offset: u64) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        match file.read_exact_at(&mut header, offset) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Ok(Self::Blank),
            read => read?,
        }
        let (checksum, fields) = header.split_at(4);
        Ok(match fields.first_chunk() {
            Some(&start) if checksum == (!crc32fast::hash(fields)).to_le_bytes() => {
                Self::Used(Segment {
                    start: u64::from_le_bytes(start) ^ (u64::MAX >> 1),
                    offset,
                })
            }
            _ if header == [0; HEADER_BYTES] => Self::Blank,
            _ => Self::Garbled,
        })
    }

    pub fn segment(self) -> Option<Segment> {
        if let Self::Used(segment) = self {
            Some(segment)
        } else {
            None
        }
    }
}

/// Ordered by age, the oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    /// Its position in the log.
    pub start: u64,
    /// Its place in the file.
    pub offset: u64,
}

/// How far a segment's valid messages go.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub segment: Segment,
    /// The position in the log after the last of them, padding aside.
    pub end: u64,
    pub is_full: bool,
}

impl Extent {
    pub fn of(segment: Segment, file: &File) -> io::Result<Self> {
        let mut extent = Self {
            segment,
            end: segment.start + HEADER_BYTES as u64,
            is_full: false,
        };
        extent.advance(file)?;
        Ok(extent)
    }

    /// Reads the messages written since, and returns whether any of them is a blob.
    pub fn advance(&mut self, mut file: &File) -> io::Result<bool> {
        let Segment { start, offset } = self.segment;
        file.seek(SeekFrom::Start(offset + (self.end - start)))?;
        let mut rest = BufReader::new(file).take(start + BYTES - self.end);
        let mut blobs = false;
        while rest.limit() >= MARGIN {
            match read_message(&mut rest, start / BYTES) {
                Ok(Some(CAP)) => break,
                Ok(Some(kind)) => blobs |= BLOBS.contains(&kind),
                Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => return Err(cause),
                Ok(None) | Err(_) => return Ok(blobs),
            }
            self.end = start + BYTES - rest.limit();
        }
        self.is_full = true;
        Ok(blobs)
    }
}

/// Returns the kind of the next message, if it is valid and is no leftover of the slot's earlier use.
fn read_message(from: &mut impl Read, segment_number: u64) -> io::Result<Option<u8>> {
    let mut header = Vec::new();
    let [.., kind] = *take(from, 5, &mut header)? else {
        return Ok(None);
    };
    let length = read_number(from, &mut header)?;
    let number = read_number(from, &mut header)?;
    let _page = read_number(from, &mut header)?;
    if kind == 0 || length > BYTES || number != segment_number {
        return Ok(None);
    }
    let (checksum, fields) = header.split_at(4);
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(take(from, length as usize, &mut Vec::new())?);
    hasher.update(fields);
    Ok((checksum == (!hasher.finalize()).to_le_bytes()).then_some(kind))
}

/// Reads a number of variable length, whose first byte says how it goes on.
fn read_number(from: &mut impl Read, seen: &mut Vec<u8>) -> io::Result<u64> {
    let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
    let first = take(from, 1, seen)?.iter().fold(0, push);
    Ok(match first {
        ..=240 => first,
        241..=248 => 240 + take(from, 1, seen)?.iter().fold(first - 241, push),
        249 => 2288 + take(from, 2, seen)?.iter().fold(0, push),
        _ => take(from, first as usize - 247, seen)?
            .iter()
            .rfold(0, push),
    })
}

/// Reads `count` bytes onto the end of `seen`, and returns them.
fn take<'a>(from: &mut impl Read, count: usize, seen: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    let before = seen.len();
    seen.resize(before + count, 0);
    from.read_exact(&mut seen[before..])?;
    Ok(&seen[before..])
}
