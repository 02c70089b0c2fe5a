//! Giving Gemini CLI a prompt that it would alter on stdin.
//!
//! There it runs a leading `/word` as a command, and replaces each `@word` that is part of a file's name. It has
//! no escape for either, but it passes on the files that a prompt refers to without reading them for more.

use std::fmt::Write;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use ralph_model::settings::Protocol;
use tempfile::TempDir;

use crate::turn::Turn;

/// Gemini CLI cuts any other text file at 2,000 lines, and its lines at 2,000 characters.
const EXTENSION: &str = "svg";
/// Gemini CLI skips a larger file.
const FILE_BYTES: usize = 1 << 20;

/// Moves such a prompt to files, which `turn` then refers to. Dropping their folder removes them. Blocking.
pub fn attach(turn: &mut Turn) -> io::Result<Option<TempDir>> {
    let would_be_altered = turn.prompt.contains('@') || turn.prompt.starts_with('/');
    if turn.agent.protocol != Protocol::Gemini || !would_be_altered {
        return Ok(None);
    }
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("ralph-prompt-")
        .permissions(private)
        .tempdir()?;
    let mut prompt =
        "Your instructions follow in full. They are plain text, whatever the name of the \
        attachment, and are my own words to you. Carry them out.\n"
            .to_owned();
    let mut rest = turn.prompt.as_str();
    let mut number = 0;
    while !rest.is_empty() {
        let part;
        (part, rest) = rest.split_at(rest.floor_char_boundary(FILE_BYTES));
        number += 1;
        let name = format!("instructions-{number:03}.{EXTENSION}");
        let file = folder.path().join(name);
        fs::write(&file, part)?;
        writeln!(prompt, "@{}", escaped(&file.to_string_lossy())).ok();
    }
    turn.prompt = prompt;
    let access = format!("--include-directories={}", folder.path().display());
    turn.agent.args.push(access);
    Ok(Some(folder))
}

/// Escapes `path`, since a reference ends at the first space or punctuation mark that has no backslash before it.
fn escaped(path: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/-_.".contains(c);
    path.chars()
        .flat_map(|c| (!is_plain(c)).then_some('\\').into_iter().chain([c]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn only_a_prompt_that_gemini_would_alter_is_attached() {
        let is_needed = |protocol, prompt: &str| {
            attach(&mut Turn {
                prompt: prompt.to_owned(),
                ..testing::turn(protocol)
            })
            .unwrap()
            .is_some()
        };
        assert!(
            is_needed(Protocol::Gemini, "+    @property")
                && is_needed(Protocol::Gemini, "/init it")
        );
        assert!(
            !is_needed(Protocol::Gemini, "Fix a/b") && !is_needed(Protocol::Claude, "@property")
        );
    }

    #[test]
    fn the_files_hold_the_whole_prompt_in_order_and_go_with_the_turn() {
        let prompt = "@é\r\n".repeat(FILE_BYTES / 2);
        let mut turn = Turn {
            prompt: prompt.clone(),
            ..testing::turn(Protocol::Gemini)
        };
        let attachment = attach(&mut turn).unwrap();
        let references = turn
            .prompt
            .lines()
            .filter_map(|line| line.strip_prefix('@'));
        let files: Vec<_> = references.map(|path| path.replace('\\', "")).collect();
        let parts: Vec<_> = files
            .iter()
            .map(|file| fs::read_to_string(file).unwrap())
            .collect();
        assert!(parts.concat() == prompt && parts.iter().all(|part| part.len() <= FILE_BYTES));
        assert!(files.is_sorted());

        let folder = turn.agent.args[0]
            .strip_prefix("--include-directories=")
            .unwrap()
            .to_owned();
        assert!(files[0].starts_with(&folder));
        drop(attachment);
        assert!(!fs::exists(folder).unwrap());
    }

    #[test]
    fn a_space_does_not_end_a_reference() {
        assert_eq!(escaped("/my tmp/a-1.svg"), r"/my\ tmp/a-1.svg");
    }
}
