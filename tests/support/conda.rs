//! The servers that tests install from conda-forge.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Returns the program `name`, which is `gitea` or `temporal`, and installs it first if need be.
pub fn installed(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support/install-from-conda.sh");
    let status = Command::new(script).arg(name).arg(&folder).status();
    assert!(status.is_ok_and(|it| it.success()), "cannot install {name}");
    folder.join("env/bin").join(name)
}
