//! Commands and flags.

use std::collections::BTreeSet;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory};

use super::assert_none;
use super::page::{Page, Section, words};
use crate::commands::command_line::{self, Cli};

/// The pages on which a flag by itself may be another program's.
const OTHERS_PAGES: [&str; 2] = ["agents.md", "from-snarktank-ralph.md"];

fn cli() -> Command {
    let mut cli = Cli::command();
    cli.build();
    cli
}

/// `command` and all below it that people are shown.
fn visible_commands(command: &Command) -> Vec<&Command> {
    let shown = command
        .get_subcommands()
        .filter(|sub| !sub.is_hide_set() && sub.get_name() != "help");
    [command]
        .into_iter()
        .chain(shown.flat_map(visible_commands))
        .collect()
}

/// Such as `ralph committee wake`.
fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or("ralph")
}

fn takes(command: &Command, flag: &str) -> bool {
    command.get_arguments().any(|arg| {
        let longs = arg
            .get_long()
            .into_iter()
            .chain(arg.get_all_aliases().unwrap_or_default());
        let shorts = arg
            .get_short()
            .into_iter()
            .chain(arg.get_all_short_aliases().unwrap_or_default());
        longs
            .map(|long| format!("--{long}"))
            .chain(shorts.map(|short| format!("-{short}")))
            .any(|own| own == flag)
    })
}

fn flags_in(code: &str) -> impl Iterator<Item = &str> {
    words(code).filter(|word| word.starts_with('-') && word.contains(char::is_alphabetic))
}

/// The commands that a synopsis such as `ralph service install|show [--user]` is about.
fn commands_of<'a>(cli: &'a Command, synopsis: &str) -> Result<Vec<&'a Command>, String> {
    let mut commands = vec![cli];
    for word in synopsis
        .split_whitespace()
        .skip(1)
        .map(|word| word.trim_matches(['[', ']']))
    {
        let is_name =
            word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.contains(['.', '/']);
        let [parent] = commands[..] else { break };
        if !is_name || !parent.has_subcommands() {
            break;
        }
        let find = |name| {
            parent
                .find_subcommand(name)
                .ok_or(format!("`{}` has no `{name}`", full_name(parent)))
        };
        commands = word.split('|').map(find).collect::<Result<_, _>>()?;
    }
    Ok(commands)
}

fn synopses(page: &Page) -> impl Iterator<Item = &String> {
    page.spans().filter(|span| span.starts_with("ralph "))
}

/// Each `ralph …` in a page's shell examples, as arguments.
fn examples(page: &Page) -> Vec<Vec<String>> {
    let typed = |block: &String| {
        block
            .lines()
            .filter_map(|line| line.strip_prefix("$ "))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let scripts = page
        .blocks_in(&["sh", "bash"])
        .cloned()
        .chain(page.blocks_in(&["console"]).map(typed));
    let mut examples = Vec::new();
    for line in scripts
        .collect::<Vec<_>>()
        .join("\n")
        .replace("\\\n", " ")
        .lines()
    {
        let words =
            shlex::split(line).unwrap_or_else(|| panic!("{page}: a shell would not take `{line}`"));
        for command in words.split(|word| {
            ["|", "&&", "||", ";", "&", ">", ">>", "<", "2>&1"].contains(&word.as_str())
        }) {
            let is_prefix = |word: &&String| word.contains('=') || *word == "sudo";
            let argv: Vec<_> = command.iter().skip_while(is_prefix).cloned().collect();
            if argv
                .first()
                .is_some_and(|program| program == "ralph" || program == "$(command -v ralph)")
            {
                examples.push(argv);
            }
        }
    }
    examples
}

/// What is wrong with `argv`, unless it is one of the `allowed` kinds.
fn problem_in(argv: &[String], allowed: &[ErrorKind]) -> Option<String> {
    let error = command_line::parse(argv.iter().map(Into::into).collect()).err()?;
    let kind = error.downcast_ref::<clap::Error>().map(clap::Error::kind);
    let is_fine = |kind| {
        matches!(kind, ErrorKind::DisplayHelp | ErrorKind::DisplayVersion)
            || allowed.contains(&kind)
    };
    let cause = error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned();
    (!kind.is_some_and(is_fine)).then(|| format!("`{}`: {cause}", argv.join(" ")))
}

#[test]
fn every_example_parses() {
    let pages = Page::all();
    let all: Vec<_> = pages
        .iter()
        .flat_map(|page| examples(page).into_iter().map(move |argv| (page, argv)))
        .collect();
    assert!(all.len() > 10, "only {} examples were found", all.len());
    assert_none(
        all.iter()
            .filter_map(|(page, argv)| Some(format!("{page}: {}", problem_in(argv, &[])?))),
    );
}

#[test]
fn every_command_and_flag_that_is_named_exists() {
    let cli = cli();
    let mut problems = Vec::new();
    let run = cli.find_subcommand("run").unwrap();
    for page in Page::all() {
        for synopsis in synopses(&page) {
            let commands = commands_of(&cli, synopsis).unwrap_or_else(|problem| {
                problems.push(format!("{page}: `{synopsis}`: {problem}"));
                Vec::new()
            });
            let is_taken = |flag: &&str| {
                commands.iter().any(|command| {
                    takes(command, flag) || (command.get_name() == "ralph" && takes(run, flag))
                })
            };
            let unknown = flags_in(synopsis).filter(|flag| !is_taken(flag));
            problems.extend(unknown.map(|flag| format!("{page}: `{synopsis}` takes no {flag}")));

            // In a sentence, a command may be named without the arguments that it needs.
            let is_literal =
                !synopsis.contains(|c: char| c.is_ascii_uppercase() || "[|…".contains(c));
            let lacking = [
                ErrorKind::MissingRequiredArgument,
                ErrorKind::MissingSubcommand,
                ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
            ];
            let argv = shlex::split(synopsis)
                .filter(|argv| is_literal && !argv[argv.len() - 1].starts_with('-'));
            problems.extend(
                argv.and_then(|argv| problem_in(&argv, &lacking))
                    .map(|problem| format!("{page}: {problem}")),
            );
        }
        let lone = page
            .spans()
            .filter(|span| span.starts_with('-') && !OTHERS_PAGES.iter().any(|name| page.is(name)));
        let unknown = lone.flat_map(|span| flags_in(span)).filter(|flag| {
            !visible_commands(&cli)
                .iter()
                .any(|command| takes(command, flag))
        });
        problems.extend(unknown.map(|flag| format!("{page}: no command takes {flag}")));
    }
    assert_none(problems);
}

#[test]
fn every_command_and_flag_is_documented() {
    let cli = cli();
    let pages = Page::all();
    let mut problems = Vec::new();
    let shown = |page| {
        synopses(page).cloned().chain(
            examples(page)
                .into_iter()
                .map(|argv| format!("ralph {}", argv[1..].join(" "))),
        )
    };
    let named = pages
        .iter()
        .flat_map(shown)
        .flat_map(|line| commands_of(&cli, &line).unwrap_or_default());
    let named: BTreeSet<_> = named.map(full_name).collect();
    // What many commands share is explained once, at the top of the list of commands.
    let shared = &pages
        .iter()
        .find(|page| page.is("commands.md"))
        .unwrap()
        .sections[0];

    // `ralph tools memory` is documented as `ralph memory`.
    for command in visible_commands(&cli)
        .into_iter()
        .filter(|command| !full_name(command).starts_with("ralph tools memory "))
    {
        let name = full_name(command);
        if !command.has_subcommands() && !named.contains(name) {
            problems.push(format!("no page has `{name}`"));
        }
        // A page whose first section names the command is about it throughout.
        let is_about = |section: &Section| section.names(command.get_name());
        let places = pages.iter().flat_map(|page| {
            page.sections
                .iter()
                .filter(|section| is_about(section) || is_about(&page.sections[0]))
        });
        let places: Vec<_> = places.chain([shared]).collect();
        for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
            let flags = arg.get_long().map(|long| format!("--{long}"));
            let missing = flags.filter(|flag| !places.iter().any(|section| section.names(flag)));
            problems.extend(missing.map(|flag| format!("no section on `{name}` has {flag}")));
        }
    }
    assert_none(problems);
}
