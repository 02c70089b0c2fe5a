//! Parsing the command line: the implied `run`, and suggestions for mistyped commands.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{CommandFactory, Parser};

use super::Command;
use crate::exit::UsageError;

/// Runs an AI coding agent in a loop until a plan is done, under a committee that votes on every intervention
#[derive(Parser)]
#[command(
    name = "ralph",
    version,
    override_usage = "ralph [run] [OPTIONS] [TEXT|FILE]\n       ralph <COMMAND> [OPTIONS]",
    after_help = "New here? `ralph demo` shows a whole run and needs no key. `ralph init` sets up a project."
)]
pub struct Cli {
    /// Act as if started in this folder
    #[arg(
        short = 'd',
        long,
        global = true,
        value_name = "DIR",
        display_order = 100
    )]
    pub working_dir: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

pub fn parse(mut argv: Vec<OsString>) -> Result<Cli> {
    // To ralph-orchestrator the configuration is a global option: `ralph -c hats.yml run`.
    if matches!(argv.as_slice(), [_, flag, _, run, ..] if (flag == "-c" || flag == "--config") && run == "run")
    {
        argv.remove(3);
    }
    let (at, dir) = skip_working_dir(&argv);
    match argv.get(at).and_then(|first| first.to_str()) {
        Some("help" | "-h" | "--help" | "-V" | "--version") => {}
        Some(name) if Cli::command().find_subcommand(name).is_some() => {}
        Some(word)
            if is_word(word) && nearest_command(word).is_some() && !dir.join(word).is_file() =>
        {
            return Err(mistyped(word).into());
        }
        _ => argv.insert(at.min(argv.len()), "run".into()),
    }
    Ok(Cli::try_parse_from(argv)?)
}

/// Returns the index where the command's name would be, after a leading `-d DIR`, and that folder.
fn skip_working_dir(argv: &[OsString]) -> (usize, &Path) {
    let first = argv.get(1).and_then(|first| first.to_str());
    match (first.unwrap_or_default(), argv.get(2)) {
        ("-d" | "--working-dir", Some(dir)) => (3, Path::new(dir)),
        (flag, _) if let Some(dir) = flag.strip_prefix("--working-dir=") => (2, Path::new(dir)),
        _ => (1, Path::new(".")),
    }
}

/// Whether `text` has the shape of a command's name. A task in a language without spaces does not.
pub fn is_word(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
}

/// Returns the command that `word` may be a typo of.
pub fn nearest_command(word: &str) -> Option<String> {
    let similarity = |name: &str| strsim::jaro_winkler(&word.to_ascii_lowercase(), name);
    Cli::command()
        .get_subcommands()
        .map(clap::Command::get_name)
        .filter(|name| similarity(name) > 0.8)
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        .map(str::to_owned)
}

pub fn mistyped(word: &str) -> UsageError {
    let advice = match nearest_command(word) {
        Some(name) => format!("did you mean `ralph {name}`?"),
        None => "`ralph --help` lists the commands.".to_owned(),
    };
    UsageError(format!(
        "`{word}` is neither a command nor a file; {advice}\n\
         A task is a sentence in quotes: ralph run \"Fix the failing tests\""
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Cli> {
        parse(
            shlex::split(line)
                .unwrap()
                .into_iter()
                .map(OsString::from)
                .collect(),
        )
    }

    #[test]
    fn the_definitions_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn run_is_implied() {
        for line in [
            "ralph",
            "ralph prd.json",
            "ralph -m 3 'Fix it'",
            "ralph -d x",
            "ralph 修复测试",
        ] {
            assert!(
                matches!(parsed(line).unwrap().command, Command::Run(_)),
                "{line}"
            );
        }
    }

    #[test]
    fn the_folder_may_come_before_or_after_the_command() {
        for line in [
            "ralph -d x status",
            "ralph --working-dir=x status",
            "ralph status -d x",
        ] {
            let cli = parsed(line).unwrap();
            assert!(matches!(cli.command, Command::Status(_)), "{line}");
            assert_eq!(cli.working_dir.unwrap(), Path::new("x"));
        }
    }

    #[test]
    fn a_mistyped_command_gets_a_suggestion() {
        let error = parsed("ralph stauts --json").err().unwrap();
        assert!(
            error.is::<UsageError>() && error.to_string().contains("`ralph status`?"),
            "{error}"
        );
        assert!(mistyped("xyzzy").to_string().contains("--help"));
    }

    #[test]
    fn contradictions_are_refused() {
        for line in [
            "ralph rollback",
            "ralph rollback --attempt --to US-1",
            "ralph run --json",
            "ralph run --dry-run --detach",
            "ralph run a.md --checklist b.md",
            "ralph run -m 0",
            "ralph votes --all --run r-1",
            "ralph guide ' '",
            "ralph answer --story US-1 'YOUR ANSWER'",
            "ralph resume --reason 'YOUR ANSWER'",
            "ralph committee propose kill",
        ] {
            assert!(parsed(line).err().unwrap().is::<clap::Error>(), "{line}");
        }
    }
}
