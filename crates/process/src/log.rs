//! A file of a program's output that stays small however much it prints, and holds no known secret.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ralph_model::mask::{Mask, MaskedStream};
use tokio::io::AsyncWriteExt;

use crate::blocking;

const HEAD_BYTES: usize = 4 << 20;
const TAIL_BYTES: usize = 256 << 10;

/// Writes the first 4 MiB as they come, and the last 256 KiB on [`close`](Self::close).
///
/// Output is not worth a failed step, so what the disk will not take is dropped.
pub struct Log {
    file: tokio::fs::File,
    masked: MaskedStream,
    /// How much more may be written at once.
    room: usize,
    tail: VecDeque<u8>,
    left_out: u64,
}

impl Log {
    /// Appends to `path`, making it and its folders if need be.
    pub async fn open(path: &Path, mask: &Mask) -> io::Result<Self> {
        let path = path.to_owned();
        let file = blocking(move || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)
        });
        Ok(Self {
            file: file.await?.into(),
            masked: mask.stream(),
            room: HEAD_BYTES,
            tail: VecDeque::new(),
            left_out: 0,
        })
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        let masked = self.masked.push(bytes);
        self.write_masked(&masked).await;
    }

    async fn write_masked(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.room));
        self.room -= head.len();
        if let Err(cause) = self.file.write_all(head).await {
            self.stop_writing(&cause);
            return self.keep_in_tail(bytes);
        }
        self.keep_in_tail(rest);
    }

    pub async fn close(mut self) {
        let rest = self.masked.flush();
        self.write_masked(&rest).await;
        let mut end = match self.left_out {
            0 => Vec::new(),
            bytes => format!("\n[... {bytes} bytes left out ...]\n").into_bytes(),
        };
        end.extend(&self.tail);
        if let Err(cause) = self.file.write_all(&end).await {
            self.stop_writing(&cause);
        }
        self.flush().await;
    }

    /// Waits until readers can see what has been written so far.
    pub(crate) async fn flush(&mut self) {
        if let Err(cause) = self.file.flush().await {
            self.stop_writing(&cause);
        }
    }

    fn keep_in_tail(&mut self, bytes: &[u8]) {
        let excess = (self.tail.len() + bytes.len()).saturating_sub(TAIL_BYTES);
        let old = excess.min(self.tail.len());
        self.tail.drain(..old);
        self.tail.extend(&bytes[excess - old..]);
        self.left_out += excess as u64;
    }

    fn stop_writing(&mut self, cause: &io::Error) {
        tracing::warn!(%cause, "some output is missing from a log");
        self.room = 0;
    }
}

/// The last `bytes` of a file, as text. It blocks.
pub fn log_tail(path: &Path, bytes: usize) -> io::Result<String> {
    let mut file = fs::File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(bytes as u64);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.take(bytes as u64).read_to_end(&mut tail)?;
    let is_mid_character = |byte: &&u8| start > 0 && **byte & 0xc0 == 0x80;
    let cut = tail.iter().take(3).take_while(is_mid_character).count();
    Ok(String::from_utf8_lossy(&tail[cut..]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn logged(bytes: &[u8], at_a_time: usize) -> Vec<u8> {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("new/log");
        let mut log = Log::open(
            &path,
            &ralph_model::Env::from_iter([("SHOP_KEY", "made-up-0123")]).mask(),
        )
        .await
        .unwrap();
        for chunk in bytes.chunks(at_a_time) {
            log.write(chunk).await;
        }
        log.close().await;
        fs::read(path).unwrap()
    }

    #[tokio::test]
    async fn only_the_middle_is_left_out() {
        let bytes = Vec::from_iter((0..=250).cycle().take(HEAD_BYTES + 999 + TAIL_BYTES));
        let head = &bytes[..HEAD_BYTES];
        let tail = &bytes[HEAD_BYTES + 999..];
        for at_a_time in [70_001, usize::MAX] {
            assert!(
                logged(&bytes, at_a_time).await
                    == [head, b"\n[... 999 bytes left out ...]\n", tail].concat()
            );
            assert!(logged(&bytes[999..], at_a_time).await == bytes[999..]);
        }
    }

    #[tokio::test]
    async fn a_secret_is_masked_across_pieces_and_where_the_middle_is_left_out() {
        assert_eq!(
            logged(b"a made-up-0123 is made", 1).await,
            b"a REDACTED_SHOP_KEY is made"
        );
        let flood = [
            &vec![b'.'; HEAD_BYTES - 8][..],
            b"made-up-0123",
            &[b'.'; TAIL_BYTES * 2],
        ]
        .concat();
        assert!(logged(&flood, 70_001).await[HEAD_BYTES - 8..].starts_with(b"REDACTED\n[..."));
    }

    #[tokio::test]
    async fn a_full_disk_fails_nothing() {
        let mut log = Log::open("/dev/full".as_ref(), &Mask::default())
            .await
            .unwrap();
        for _ in 0..100 {
            log.write(&[0; 10_000]).await;
        }
        assert_eq!(log.tail.len(), TAIL_BYTES);
        log.close().await;
    }

    #[test]
    fn a_tail_starts_on_a_character() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "a€b").unwrap();
        assert_eq!(
            [0, 3, 4, 99].map(|bytes| log_tail(file.path(), bytes).unwrap()),
            ["", "b", "€b", "a€b"]
        );
    }
}
