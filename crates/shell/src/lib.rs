//! Splits a piece of shell into simple commands, as far as that is possible without running it.

pub mod makefile;

use std::iter::Peekable;
use std::str::Chars;

use regex::regex;
use serde_json::Value;

#[derive(Default)]
pub struct SimpleCommand {
    /// The program and its arguments. The brackets of a subshell are commands of their own.
    pub words: Vec<String>,
    /// Whether the output goes to a pipe or a file, where something else will check it.
    pub output_is_read: bool,
}

pub fn split(script: &str) -> Vec<SimpleCommand> {
    let script = script.replace("\\\n", " ") + "\n";
    let mut chars = script.chars().peekable();
    let mut commands = Vec::new();
    let mut command = SimpleCommand::default();
    let mut word = String::new();
    let mut is_redirection = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.extend(chars.next()),
            '\'' => word.extend(chars.by_ref().take_while(|&c| c != '\'')),
            '"' => double_quoted(&mut chars, &mut word),
            '$' if chars.peek() == Some(&'(') => substitution(&mut chars, &mut word),
            '#' if word.is_empty() => while chars.next_if(|&c| c != '\n').is_some() {},
            '<' | '>' => {
                if !word.chars().all(|c| c.is_ascii_digit()) {
                    command.words.push(word.clone());
                }
                word.clear();
                chars.next_if_eq(&'&');
                is_redirection = true;
            }
            ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' => {
                let ended = std::mem::take(&mut word);
                if !ended.is_empty() && std::mem::take(&mut is_redirection) {
                    command.output_is_read |= !matches!(ended.as_str(), "/dev/null" | "1" | "2")
                        && !ended.ends_with(".log");
                } else if !ended.is_empty() {
                    command.words.push(ended);
                }
                if !matches!(c, ' ' | '\t' | '\r') {
                    command.output_is_read |= c == '|' && chars.next_if_eq(&'|').is_none();
                    commands.push(std::mem::take(&mut command).without_wrappers());
                }
                if matches!(c, '(' | ')') {
                    commands.push(SimpleCommand {
                        words: vec![c.to_string()],
                        output_is_read: false,
                    });
                }
            }
            _ => word.push(c),
        }
    }
    commands
}

fn double_quoted(chars: &mut Peekable<Chars>, word: &mut String) {
    while let Some(c) = chars.next().filter(|&c| c != '"') {
        match c {
            '\\' => word.extend(chars.next()),
            '$' if chars.peek() == Some(&'(') => substitution(chars, word),
            _ => word.push(c),
        }
    }
}

/// Replaces `$(dirname "$0")` with `$HERE`, and any other `$(...)` with an unknown variable.
fn substitution(chars: &mut Peekable<Chars>, word: &mut String) {
    let mut depth = 0;
    let inside: String = chars
        .take_while(|&c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth > 0
        })
        .collect();
    word.push_str(if inside.contains("dirname") {
        "$HERE"
    } else {
        "$UNKNOWN"
    });
}

impl SimpleCommand {
    /// Removes the keywords, variables and programs that only start the real program.
    fn without_wrappers(mut self) -> Self {
        const WRAPPERS: &[&str] = &[
            "if",
            "then",
            "else",
            "elif",
            "while",
            "until",
            "do",
            "!",
            "{",
            "exec",
            "env",
            "time",
            "nice",
            "timeout",
            "command",
            "npx",
            "bunx",
            "uvx",
            "cross-env",
            "xvfb-run",
        ];
        /// The wrappers' options whose value is the next word.
        const WITH_VALUE: &[&str] = &[
            "--extra",
            "--group",
            "--only-group",
            "--package",
            "--project",
            "--python",
            "--with",
            "-p",
            "-u",
        ];
        loop {
            // Hatch takes the name of an environment before the program.
            if let [hatch, run, program, ..] = &mut self.words[..]
                && (hatch.as_str(), run.as_str()) == ("hatch", "run")
                && let Some(colon) = program.find(':')
            {
                program.drain(..=colon);
            }
            let words: Vec<_> = self.words.iter().take(2).map(String::as_str).collect();
            let skipped = match words[..] {
                ["uv" | "poetry" | "pipenv" | "pdm" | "hatch", "run"]
                | ["pnpm" | "npm" | "yarn" | "bundle" | "composer", "exec"] => 2,
                [option, _] if WITH_VALUE.contains(&option) => 2,
                [word, ..]
                    if WRAPPERS.contains(&word)
                        || regex!(r"^(-|\w+=|[0-9.]+[smh]?$)").is_match(word) =>
                {
                    1
                }
                _ => return self,
            };
            self.words.drain(..skipped);
        }
    }
}

/// Returns the value of the first of `options` among `words`.
pub fn option<'a>(words: &'a [String], options: &[&str]) -> Option<&'a str> {
    words
        .iter()
        .enumerate()
        .find_map(|(index, word)| match word.split_once('=') {
            Some((name, value)) => options.contains(&name).then_some(value),
            None => words
                .get(index + 1)
                .filter(|_| options.contains(&word.as_str()))
                .map(String::as_str),
        })
}

/// Returns the words that are neither options nor the values of `options`.
pub fn operands<'a>(words: &'a [String], options: &[&str]) -> Vec<&'a str> {
    let is_value = |index: usize| index > 0 && options.contains(&words[index - 1].as_str());
    words
        .iter()
        .enumerate()
        .filter(|(index, word)| !word.starts_with('-') && !is_value(*index))
        .map(|(_, word)| word.as_str())
        .collect()
}

/// Returns `word` as a shell must be given it. A zero byte, which no argument can hold, is dropped.
pub fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', ""))
        .map(String::from)
        .unwrap_or_default()
}

/// Returns the commands of a Composer script or a Deno task, with those that start the others that
/// it needs.
pub fn task_lines(task: &Value) -> Vec<String> {
    fn texts(value: &Value) -> impl Iterator<Item = &str> {
        let items = value.as_array().into_iter().flatten();
        std::iter::once(value)
            .chain(items)
            .filter_map(Value::as_str)
    }
    // In Composer, `@name` is PHP, Composer itself or another script.
    let own = texts(task)
        .chain(texts(&task["command"]))
        .map(|line| match line.strip_prefix('@') {
            Some(command) if command.starts_with("php ") || command.starts_with("composer ") => {
                command.to_owned()
            }
            Some(script) => format!("composer {script}"),
            None => line.to_owned(),
        });
    texts(&task["dependencies"])
        .map(|name| format!("deno task {name}"))
        .chain(own)
        .collect()
}

/// Whether `word` only tells npm or its like to run a script, and so is not the script's name.
pub fn is_package_verb(word: &str) -> bool {
    matches!(
        word,
        "run" | "run-script" | "workspace" | "workspaces" | "foreach"
    )
}

/// Returns the names of a package script and of the two that run before and after it, in order.
pub fn with_hooks(name: &str) -> [String; 3] {
    [format!("pre{name}"), name.to_owned(), format!("post{name}")]
}
