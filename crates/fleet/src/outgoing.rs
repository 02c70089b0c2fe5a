//! A step on its way to a worker.

use std::path::PathBuf;
use std::sync::Arc;

use ralph_git::Exchange;
use ralph_model::Oid;
use ralph_process::JobControl;

use crate::{Fleet, StepName, Timing};

/// A step that is ready to be sent.
pub struct Outgoing {
    pub fleet: Arc<Fleet>,
    pub name: StepName,
    /// Has `parcel`, which is on top of `base`.
    pub exchange: Exchange,
    pub parcel: Oid,
    pub base: Oid,
    pub timing: Timing,
    /// Whether an earlier executor may have sent it already.
    pub may_be_out: bool,
    pub log: PathBuf,
    pub job_control: JobControl,
}
