//! Downloading a release with its ecosystem's client, which knows the user's mirrors and credentials.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ralph_model::policy::Policy;
use ralph_model::{Env, text};
use ralph_process::Program;

use super::{Ecosystem, Release, files_in};

const TIMEOUT: Duration = Duration::from_mins(10);

/// Downloads the archive of `package`. `project` is the folder that uses it, and `scratch` an empty one.
pub fn download(package: &Release, project: &Path, scratch: &Path, env: &Env) -> Result<PathBuf> {
    let release = package.to_string();
    let downloaded = |extension: &str| {
        files_in(scratch).find(|file| file.extension() == Some(extension.as_ref()))
    };
    let archive = match package.ecosystem() {
        Ecosystem::Cargo => {
            // cargo may hold it already, even if it has been yanked since.
            if crate_file(package, env).is_none() {
                let args = ["info", "--quiet", "--registry", "crates-io", "--", &release];
                run(package, &["cargo"], scratch, env, &args)?;
            }
            crate_file(package, env)
        }
        Ecosystem::Npm => {
            // In the project, whose `.npmrc` may say where a scope is published.
            let args = [
                "pack",
                "--ignore-scripts",
                "--no-dry-run",
                "--loglevel=error",
                "--pack-destination",
                &scratch.to_string_lossy(),
                "--",
                &release,
            ];
            run(package, &["npm"], project, env, &args)?;
            downloaded("tgz")
        }
        Ecosystem::Pip => {
            // Only wheels: pip builds a source distribution just to learn its name.
            let args = [
                "download",
                "--quiet",
                "--no-input",
                "--no-deps",
                "--only-binary=:all:",
                "--ignore-requires-python",
                "--dest=.",
                "--",
                &format!("{}=={}", package.name(), package.version()),
            ];
            run(package, &["pip3", "pip"], scratch, env, &args)?;
            downloaded("whl")
        }
    };
    let client = package.ecosystem().name();
    archive.with_context(|| format!("{client} left no archive of {package}; is it out of date?"))
}

/// Runs the first of `programs` that is installed.
fn run(package: &Release, programs: &[&str], dir: &Path, env: &Env, args: &[&str]) -> Result<()> {
    let start = |program: &&str| {
        let program = Program::exec([program], dir, Policy::tool(TIMEOUT), env);
        ralph_process::output(&program.args(args))
    };
    let is_missing = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    let client = package.ecosystem().name();
    let mut outputs = programs.iter().map(start);
    let cause = match outputs.find(|output| !output.as_ref().is_err_and(is_missing)) {
        Some(Ok(output)) if output.status.success() => return Ok(()),
        Some(Ok(output)) => {
            let stderr = text::printable(&String::from_utf8_lossy(&output.stderr));
            let hint = match package.ecosystem() {
                Ecosystem::Pip => "check the name and version, and that the release has a wheel",
                Ecosystem::Cargo | Ecosystem::Npm => "check the name and version",
            };
            format!(
                "{hint}. {client} said:\n{}",
                text::tail(stderr.trim(), 1500)
            )
        }
        Some(Err(error)) => format!("{client} failed: {error}"),
        None => format!("`{client}` is not on PATH; install it"),
    };
    bail!("cannot fetch {package}: {cause}")
}

/// Finds the package in cargo's cache of downloads.
fn crate_file(package: &Release, env: &Env) -> Option<PathBuf> {
    let var = |name| {
        env.get(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let home = var("CARGO_HOME").or_else(|| Some(var("HOME")?.join(".cargo")))?;
    let stem = Ecosystem::Cargo.normalise(&format!("{}-{}", package.name(), package.version()));
    let is_package = |file: &PathBuf| {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = Ecosystem::Cargo.normalise(&name);
        // A version may end in `+build`, which need not be asked for.
        name == stem || name.split('+').next() == Some(&stem)
    };
    let registries = files_in(&home.join("registry/cache"));
    registries
        .flat_map(|registry| files_in(&registry))
        .filter(is_package)
        .max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok())
}
