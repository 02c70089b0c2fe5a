//! The files of hidden gates, which only those gates may see. All of this blocks.

use std::path::{Path, PathBuf};

use ralph_model::Env;
use ralph_model::sandbox::{Mount, Sandbox, place};
use ralph_model::settings::Gate;
use ralph_process::real_path;

/// Returns the files and folders outside the project that a hidden `gate` names, other than programs and outputs.
pub fn of(gate: &Gate, project: &Path, env: &Env) -> Vec<PathBuf> {
    const SYSTEM: [&str; 7] = ["/bin", "/dev", "/etc", "/lib", "/proc", "/sys", "/usr"];
    let words = shlex::split(&gate.command)
        .unwrap_or_else(|| gate.command.split_whitespace().map(Into::into).collect());
    let previous = [""].into_iter().chain(words.iter().map(String::as_str));
    let read = previous
        .zip(&words)
        .filter(|(before, word)| !before.ends_with('>') && !word.contains('>'));
    let values = read.filter_map(|(_, word)| {
        word.trim_end_matches(';')
            .rsplit('=')
            .next()?
            .split("::")
            .next()
    });
    let paths = values.filter_map(|value| place(&value.replace("${HOME}", "~"), env));
    let paths = paths
        .filter(|path| path.is_absolute() || path.starts_with(".."))
        .map(|it| real_path(&project.join(it)));
    let home = place("~", env).map(|it| real_path(&it));
    let is_checks = |path: &PathBuf| {
        let is_program = path.parent().is_some_and(|it| it.ends_with("bin"));
        let is_shared =
            project.starts_with(path) || home.as_ref().is_some_and(|it| it.starts_with(path));
        path.exists()
            && !is_program
            && !is_shared
            && !path.starts_with(project)
            && !SYSTEM.iter().any(|it| path.starts_with(it))
    };
    paths.filter(is_checks).collect()
}

fn all(gates: &[Gate], project: &Path, env: &Env) -> Vec<PathBuf> {
    let hidden = gates.iter().filter(|gate| gate.hidden);
    hidden.flat_map(|gate| of(gate, project, env)).collect()
}

/// Keeps the hidden gates' files from a step, even where the user has allowed the folder around them.
pub fn hide(sandbox: &mut Sandbox, gates: &[Gate], project: &Path, env: &Env) {
    let mut files = all(gates, project, env);
    files.retain(|path| !path.is_dir() || !sandbox.grants_write(path));
    sandbox.mounts.extend(files.into_iter().map(Mount::hidden));
}

/// Shows the hidden gates' files, each with its folder unless that holds the home folder or the project.
pub fn show(sandbox: &mut Sandbox, gates: &[Gate], project: &Path, env: &Env) {
    let home = place("~", env).map(|it| real_path(&it));
    let is_own = |folder: &&Path| {
        !project.starts_with(folder) && !home.as_ref().is_some_and(|it| it.starts_with(folder))
    };
    let shown = |path: PathBuf| {
        Mount::read(
            path.parent()
                .filter(|_| path.is_file())
                .filter(is_own)
                .unwrap_or(&path),
        )
    };
    sandbox.show(all(gates, project, env).into_iter().map(shown));
}
