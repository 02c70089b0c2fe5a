//! The committer address that marks a turn's commits and moves of refs.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ralph_model::policy::TurnIdentity;
use ralph_model::text;

use crate::disk;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::reflog::TURN_DOMAIN;

/// Includes [`IDENTITY_FILE`] in the project's repository only, so that others keep the user's identity.
const SCOPE_FILE: &str = "turn.gitconfig";

const IDENTITY_FILE: &str = "turn-identity.gitconfig";

/// Returns the committer of the turns in the checkout that has this `state_dir`.
pub fn turn_identity(state_dir: &Path) -> TurnIdentity {
    TurnIdentity {
        settings_file: state_dir.join(SCOPE_FILE),
        address: turn_address(state_dir),
    }
}

/// Returns the checkout's own address, so that no lane undoes what another lane's turn is still working on.
pub fn turn_address(state_dir: &Path) -> String {
    let run_and_lane = state_dir.iter().rev().take(3);
    let run_and_lane: Vec<_> = run_and_lane.map(OsStrExt::as_bytes).collect();
    format!("{:016x}{TURN_DOMAIN}", text::digest(&run_and_lane.concat()))
}

/// Returns a pattern that matches `path`, for a quoted section name of git's configuration.
fn literal_pattern(path: &[u8]) -> Vec<u8> {
    let escaped = |byte: &u8| match byte {
        b'*' | b'?' | b'[' => vec![b'\\', b'\\', *byte],
        b'\\' => vec![b'\\'; 4],
        b'"' => vec![b'\\', b'"'],
        // A section's name cannot hold a line end.
        b'\n' => vec![b'?'],
        _ => vec![*byte],
    };
    path.iter().flat_map(escaped).collect()
}

/// Writes the settings that [`turn_identity`] names.
pub fn write_turn_identity(repo: &Repo, state_dir: &Path) -> Result<()> {
    // A turn's commits are not signed: they reach no checkpoint, and no key has that address.
    let identity = format!(
        "[committer]\nemail = {}\n[core]\nlogAllRefUpdates = true\n[commit]\ngpgSign = false\n",
        turn_address(state_dir)
    );
    let repository = literal_pattern(repo.common_dir.as_os_str().as_bytes());
    let mut scope = Vec::new();
    for below in ["", "/worktrees/*"] {
        let rest = format!("{below}\"]\npath = {IDENTITY_FILE}\n");
        scope.extend([b"[includeIf \"gitdir:", &repository[..], rest.as_bytes()].concat());
    }
    for (name, text) in [(IDENTITY_FILE, identity.into_bytes()), (SCOPE_FILE, scope)] {
        let file = state_dir.join(name);
        if disk::read_if_present(&file)?.as_ref() != Some(&text) {
            disk::write(&file, text)?;
        }
    }
    Ok(())
}
