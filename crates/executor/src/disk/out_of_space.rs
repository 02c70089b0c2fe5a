//! Tells that a command failed for lack of disk space, even if it has cleared up after itself.

use std::convert::Infallible;
use std::path::PathBuf;
use std::time::Duration;

use ralph_model::failure::{Failure, FailureOwner};
use ralph_process::blocking;

use super::{Space, full};

const SAMPLE_EVERY: Duration = Duration::from_millis(200);
/// A disk with less than this may fill, and be cleared again, between two samples.
const LOW: u64 = 1 << 30;
/// The least that has to be freed before the command is worth another try.
const WORTH_A_TRY: u64 = 16 << 20;

/// A job's error: one of its commands ran out of space on the disk that holds `path`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a command ran out of space, so {}", full(&self.path))]
pub struct OutOfSpace {
    path: PathBuf,
    /// What was free once the command had ended, and so is too little.
    free: u64,
}

impl OutOfSpace {
    /// Whether there is markedly more room by now.
    pub fn is_over(&self) -> bool {
        let needed = self.free.saturating_add(self.free.max(WORTH_A_TRY));
        Space::at(&self.path).is_some_and(|space| space.free >= needed)
    }
}

/// Watches the disks that a command writes to.
pub struct DiskWatch {
    places: Vec<PathBuf>,
    /// The place that has had the least room, of those that have been low.
    lowest: Option<(u64, PathBuf)>,
}

impl DiskWatch {
    pub fn new(places: Vec<PathBuf>) -> Self {
        Self {
            places,
            lowest: None,
        }
    }

    pub async fn keep_sampling(&mut self) -> Infallible {
        loop {
            tokio::time::sleep(SAMPLE_EVERY).await;
            self.sample().await;
        }
    }

    /// Returns the lack of space that explains a failure whose output ended with `output`, if one does.
    pub async fn explain(mut self, output: &str) -> Option<OutOfSpace> {
        self.sample().await;
        // The C library's words for ENOSPC, which every runtime passes on.
        let reported = output
            .to_ascii_lowercase()
            .contains("no space left on device");
        let failure = Failure::Space {
            reported,
            disk_was_low: self.lowest.is_some(),
        };
        let (_, path) = self
            .lowest
            .filter(|_| failure.owner() != FailureOwner::Work)?;
        blocking(move || {
            Some(OutOfSpace {
                free: Space::at(&path)?.free,
                path,
            })
        })
        .await
    }

    async fn sample(&mut self) {
        let places = self.places.clone();
        let if_low = |place: PathBuf| {
            let space = Space::at(&place).filter(|space| space.free < LOW.min(space.size / 2))?;
            Some((space.free, place))
        };
        let low: Vec<_> = blocking(move || places.into_iter().filter_map(if_low).collect()).await;
        let all = self.lowest.take().into_iter().chain(low);
        self.lowest = all.min_by_key(|(free, _)| *free);
    }
}
