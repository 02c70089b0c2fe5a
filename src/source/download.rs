//! Downloading a release with its ecosystem's client, which knows the user's mirrors and credentials.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use ralph_model::policy::Policy;
use ralph_model::{Env, text};
use ralph_process::Program;

use super::{Ecosystem, Error, Package};

const TIMEOUT: Duration = Duration::from_mins(10);

/// The archive of `package`. `project` is the folder that uses it, and `scratch` an empty one.
pub fn download(
    package: &Package,
    project: &Path,
    scratch: &Path,
    env: &Env,
) -> Result<PathBuf, Error> {
    let archive = match package.ecosystem() {
        Ecosystem::Cargo => {
            // cargo may hold it already, even if it has been yanked since.
            if crate_file(package, env).is_none() {
                let args = [
                    "info",
                    "--quiet",
                    "--registry",
                    "crates-io",
                    "--",
                    &package.to_string(),
                ];
                run(package, &["cargo"], scratch, env, |cargo| cargo.args(args))?;
            }
            crate_file(package, env)
        }
        Ecosystem::Npm => {
            // In the project, whose `.npmrc` may say where a scope is published.
            run(package, &["npm"], project, env, |npm| {
                npm.args([
                    "pack",
                    "--ignore-scripts",
                    "--no-dry-run",
                    "--loglevel=error",
                    "--pack-destination",
                ])
                .args([scratch])
                .args(["--", &package.to_string()])
            })?;
            files(scratch).find(|file| file.extension().is_some_and(|it| it == "tgz"))
        }
        Ecosystem::Pip => {
            // Only wheels: pip builds a source distribution just to learn its name.
            run(package, &["pip3", "pip"], scratch, env, |pip| {
                pip.args([
                    "download",
                    "--quiet",
                    "--no-input",
                    "--no-deps",
                    "--only-binary=:all:",
                ])
                .args(["--ignore-requires-python", "--dest=.", "--"])
                .args([format!("{}=={}", package.name(), package.version())])
            })?;
            files(scratch).find(|file| file.extension().is_some_and(|it| it == "whl"))
        }
    };
    let client = package.ecosystem().name();
    archive.ok_or_else(|| {
        Error::Refused(format!(
            "{client} left no archive of {package}; is it out of date?"
        ))
    })
}

/// Runs the first of `programs` that is installed.
fn run(
    package: &Package,
    programs: &[&str],
    dir: &Path,
    env: &Env,
    args: impl Fn(Program) -> Program,
) -> Result<(), Error> {
    let start = |program: &&str| {
        ralph_process::output(&args(Program::exec(
            [program],
            dir,
            Policy::tool(TIMEOUT),
            env,
        )))
    };
    let is_missing = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    let client = package.ecosystem().name();
    let cause = match programs
        .iter()
        .map(start)
        .find(|output| !output.as_ref().is_err_and(is_missing))
    {
        Some(Ok(output)) if output.status.success() => return Ok(()),
        Some(Ok(output)) => {
            let said = text::printable(&String::from_utf8_lossy(&output.stderr));
            let hint = match package.ecosystem() {
                Ecosystem::Pip => "check the name and version, and that the release has a wheel",
                Ecosystem::Cargo | Ecosystem::Npm => "check the name and version",
            };
            format!("{hint}. {client} said:\n{}", text::tail(said.trim(), 1500))
        }
        Some(Err(error)) => format!("{client} failed: {error}"),
        None => format!("`{client}` is not on PATH; install it"),
    };
    Err(Error::Refused(format!("cannot fetch {package}: {cause}")))
}

/// Where cargo keeps what it has downloaded.
fn crate_file(package: &Package, env: &Env) -> Option<PathBuf> {
    let var = |name| {
        env.get(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let home = var("CARGO_HOME").or_else(|| Some(var("HOME")?.join(".cargo")))?;
    let wanted = Ecosystem::Cargo.fold(&format!("{}-{}", package.name(), package.version()));
    let is_it = |file: &PathBuf| {
        let name = file
            .file_stem()
            .map(|name| Ecosystem::Cargo.fold(&name.to_string_lossy()));
        // A version may end in `+build`, which need not be asked for.
        name.is_some_and(|name| name == wanted || name.split('+').next() == Some(&wanted))
    };
    let registries = files(&home.join("registry/cache"));
    registries
        .flat_map(|registry| files(&registry))
        .filter(is_it)
        .max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok())
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
