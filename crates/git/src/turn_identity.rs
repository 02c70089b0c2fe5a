//! The committer address that marks a turn's commits and moves of refs.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ralph_model::policy::TurnIdentity;
use ralph_model::text;

use crate::repo::reflog::TURN_DOMAIN;

/// Says in which repository the other file applies.
pub(crate) const SCOPE_FILE: &str = "turn.gitconfig";

pub(crate) const IDENTITY_FILE: &str = "turn-identity.gitconfig";

/// The committer of the turns in the checkout that has this `state_dir`.
pub fn turn_identity(state_dir: &Path) -> TurnIdentity {
    TurnIdentity {
        settings_file: state_dir.join(SCOPE_FILE),
        address: turn_address(state_dir),
    }
}

/// Each checkout has its own, so that no lane undoes what another's turn is still working on.
pub(crate) fn turn_address(state_dir: &Path) -> String {
    let run_and_lane: Vec<_> = state_dir
        .iter()
        .rev()
        .take(3)
        .map(OsStrExt::as_bytes)
        .collect();
    format!("{:016x}{TURN_DOMAIN}", text::digest(&run_and_lane.concat()))
}

/// `path` as a pattern that matches it, inside a quoted section name of git's configuration.
pub(crate) fn literal_pattern(path: &[u8]) -> Vec<u8> {
    let escaped = |byte: &u8| match byte {
        b'*' | b'?' | b'[' => vec![b'\\', b'\\', *byte],
        b'\\' => vec![b'\\'; 4],
        b'"' => vec![b'\\', b'"'],
        // A section's name cannot hold one.
        b'\n' => vec![b'?'],
        _ => vec![*byte],
    };
    path.iter().flat_map(escaped).collect()
}
