//! Decides which files to put back, wholly or in part, before the gates run a second time.

pub mod gates;
pub mod rust_inline;
pub mod suite;

use std::collections::BTreeMap;

/// What the second run has in place of the attempt's files. `None` removes a file.
pub type Restore = BTreeMap<String, Option<Vec<u8>>>;
