//! The journal and the sockets carry text, so the paths and variables that a run depends on must be UTF-8.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use ralph_model::event::Launch;
use ralph_model::settings::RunInput;

/// Refuses `path` unless it is UTF-8, both as it is written and with its links followed.
pub fn require_utf8(path: &Path) -> Result<()> {
    let real = path
        .ancestors()
        .find_map(|existing| existing.canonicalize().ok());
    for path in [path].into_iter().chain(real.as_deref()) {
        ensure!(
            path.to_str().is_some(),
            "Ralph cannot record the path {path:?}, which is not UTF-8; rename it"
        );
    }
    Ok(())
}

pub fn require_utf8_paths(launch: &Launch) -> Result<()> {
    let Launch {
        project, options, ..
    } = launch;
    let named = match &options.input {
        RunInput::File(file) | RunInput::Prompt(file) | RunInput::Checklist(file) => {
            Some(file.as_path())
        }
        input => super::planning::source(input),
    };
    let given = named.into_iter().chain(options.config.as_deref());
    let mut paths = vec![project.clone(), options.dir.clone()];
    paths.extend(given.map(|file| options.dir.join(file)));
    paths.extend(launch.goal.file().map(|file| project.join(file)));
    paths.into_iter().try_for_each(|path| require_utf8(&path))
}

/// Returns the names of the `variables` that are not UTF-8, and so are not passed on. Fails if Ralph needs one.
pub fn non_utf8_variables(
    variables: impl Iterator<Item = (OsString, OsString)>,
) -> Result<Vec<String>> {
    const NEEDED: [&str; 5] = [
        "HOME",
        "PATH",
        "TMPDIR",
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
    ];
    // Shells keep these up to date by themselves.
    const UNIMPORTANT: [&str; 3] = ["PWD", "OLDPWD", "_"];
    let odd = variables.filter(|(name, value)| name.to_str().is_none() || value.to_str().is_none());
    let mut names: Vec<_> = odd
        .map(|(name, _)| name.to_string_lossy().into_owned())
        .collect();
    names.retain(|name| !UNIMPORTANT.contains(&name.as_str()));
    for name in &names {
        ensure!(
            !name.starts_with("RALPH_") && !NEEDED.contains(&name.as_str()),
            "Ralph goes by the variable {name}, which is not UTF-8; give it another value"
        );
    }
    Ok(names)
}
