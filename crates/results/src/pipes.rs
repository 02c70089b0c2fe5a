//! Named pipes that stand for report files. A runner replaces its file each time, and a gate may start it many times.

use std::io;
use std::path::Path;

use nix::sys::stat::Mode;
use tokio::net::unix::pipe;

use crate::report_files::MAX_BYTES;

pub struct ReportPipe {
    receiver: pipe::Receiver,
    /// What has been written, up to a little over [`MAX_BYTES`].
    bytes: Vec<u8>,
}

impl ReportPipe {
    pub fn create(path: &Path) -> io::Result<Self> {
        nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // With a writer of its own, the pipe does not end when a runner closes it.
        let receiver = pipe::OpenOptions::new()
            .read_write(true)
            .open_receiver(path)?;
        Ok(Self {
            receiver,
            bytes: Vec::new(),
        })
    }

    /// Takes what is written, so that no runner has to wait. It returns only with an error.
    pub async fn drain(&mut self) -> io::Error {
        let mut chunk = vec![0; 64 << 10];
        loop {
            let read = self.receiver.readable().await;
            match read.and_then(|()| self.receiver.try_read(&mut chunk)) {
                Ok(length) => self.keep(&chunk[..length]),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => return error,
            }
            tokio::task::yield_now().await;
        }
    }

    /// Returns all that was written, once every writer has gone.
    pub fn finish(mut self) -> Vec<u8> {
        let mut chunk = vec![0; 64 << 10];
        // Bypasses tokio, which may not know yet that there is more. The pipe does not block.
        while let Ok(length @ 1..) = nix::unistd::read(&self.receiver, &mut chunk) {
            self.keep(&chunk[..length]);
        }
        self.bytes
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.bytes.len() <= MAX_BYTES {
            self.bytes.extend(bytes);
        }
    }
}
