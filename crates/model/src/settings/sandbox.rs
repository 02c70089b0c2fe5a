//! How a run's programs are confined, and how much they may use.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::hosts::HostPattern;

/// What confines a run, as status names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SandboxKind {
    Bubblewrap,
}

/// The `sandbox` key: what the user allows beyond the defaults. Paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub env: Vec<String>,
    /// `None` leaves the network open.
    pub hosts: Option<Vec<HostPattern>>,
}

/// The most that a program's whole process tree may use. A tree that goes beyond is killed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ResourceLimits {
    /// In bytes.
    pub memory: Option<u64>,
    pub processes: Option<u32>,
}
