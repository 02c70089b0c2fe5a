//! Running a gate or a `setup` command, which may be a script of several lines.
//!
//! Such a script fails if any line does. `sh -e` sees to most of that, but it passes over a line such as
//! `cd web && npm test` or `! grep TODO`. So the status of each line outside a compound command is checked too.

use std::path::Path;

use ralph_model::Env;
use ralph_model::policy::Policy;

use crate::program::Program;

/// Exits if the command before it failed, unless `set +e` is in force. It leaves `$?` as it was.
const CHECK: &str = "ralph_status=$?; case $ralph_status,$- in 0,*) ;; *e*) exit $ralph_status;; \
                     *) (exit $ralph_status);; esac; ";

/// Stands for the inner bracket of `$((`, within which `<<` shifts and begins no here-document.
const ARITHMETIC: &str = "))";

impl Program {
    /// A user's script that stops at the first line that fails. A single line is run as it is.
    pub fn script(script: &str, dir: impl AsRef<Path>, policy: Policy, env: &Env) -> Self {
        Self::script_after("", script, dir, policy, env)
    }

    /// The same, after a `prelude` of commands that each end in `;`.
    pub fn script_after(
        prelude: &str,
        script: &str,
        dir: impl AsRef<Path>,
        policy: Policy,
        env: &Env,
    ) -> Self {
        if script
            .lines()
            .filter(|line| !line.trim().is_empty())
            .count()
            < 2
        {
            return Self::shell(&format!("{prelude}{script}"), dir, policy, env);
        }
        let checked = prelude.to_owned() + &with_checks(script);
        // Through `sh`, a shell that is not installed fails like any other missing program.
        let shell = named_shell(script).map_or_else(
            || vec!["/bin/sh"],
            |shell| [vec!["/bin/sh", "-c", r#"exec "$@""#, "sh"], shell].concat(),
        );
        Self::exec(
            shell.into_iter().chain(["-e", "-c", &checked]),
            dir,
            policy,
            env,
        )
        .merge_stderr()
    }
}

/// The words of a first line such as `#!/usr/bin/env bash`, if it names a Bourne shell.
fn named_shell(script: &str) -> Option<Vec<&str>> {
    let words: Vec<_> = script
        .strip_prefix("#!")?
        .lines()
        .next()?
        .split_whitespace()
        .collect();
    let is_shell = |word: &&str| {
        matches!(
            word.rsplit('/').next(),
            Some("sh" | "ash" | "bash" | "dash" | "ksh" | "zsh")
        )
    };
    words.iter().any(is_shell).then_some(words)
}

/// Puts [`CHECK`] before each line that begins a new command, so that line numbers stay the same.
fn with_checks(script: &str) -> String {
    let mut scanner = Scanner::default();
    let mut checked = String::new();
    for line in script.split_inclusive('\n') {
        if !checked.is_empty() && scanner.is_between_commands() {
            checked.push_str(CHECK);
        }
        checked.push_str(line);
        scanner.read(line.trim_end_matches('\n'));
    }
    checked
}

/// Follows a script just far enough to tell where a top-level command ends.
#[derive(Default)]
struct Scanner {
    /// What would close each open quote, bracket or compound command, innermost last.
    open: Vec<&'static str>,
    /// The delimiters of the here-documents that are still to be read.
    documents: Vec<String>,
    /// Whether the last line ended in a backslash or an operator, or in the head of a function.
    continues: bool,
}

impl Scanner {
    fn is_between_commands(&self) -> bool {
        self.open.is_empty() && self.documents.is_empty() && !self.continues
    }

    fn read(&mut self, line: &str) {
        if let Some(delimiter) = self.documents.first() {
            if line.trim_start_matches('\t') == delimiter {
                self.documents.remove(0);
            }
            return;
        }
        let mut rest = line;
        let mut starts_command = true;
        while !rest.is_empty() {
            let quote = self
                .open
                .last()
                .copied()
                .filter(|closer| matches!(*closer, "'" | "\"" | "`"));
            let follows_word =
                line[..line.len() - rest.len()].ends_with(|c| !" \t;&|(".contains(c));
            if quote.is_none() && rest.starts_with('#') && !follows_word {
                return;
            }
            let token = next_token(rest, quote);
            rest = &rest[token.len()..];
            if token.trim().is_empty() {
                continue;
            }
            self.continues = token == "\\" || matches!(token, "&&" | "||" | "|" | "|&" | "()");
            match (quote, token) {
                (Some(quote), _) if quote == token => drop(self.open.pop()),
                (None | Some("\""), "$(") => self.open.push(")"),
                (None | Some("\""), "$((") | (None, "((") => self.open.extend([")", ARITHMETIC]),
                (None | Some("\""), "`") => self.open.push("`"),
                (Some(_), _) => {}
                (None, ")") if self.open.last() == Some(&ARITHMETIC) => drop(self.open.pop()),
                (None, "<<" | "<<-") if self.open.contains(&ARITHMETIC) => {}
                (None, "<<" | "<<-") => self.documents.push(delimiter(rest)),
                (None, _) => self.nest(token, starts_command),
            }
            starts_command = token.ends_with([';', '&', '|', '(', ')'])
                || (starts_command
                    && matches!(token, "if" | "then" | "elif" | "else" | "while" | "until"))
                || matches!(token, "do" | "{" | "!" | "time");
        }
    }

    fn nest(&mut self, token: &str, starts_command: bool) {
        let closer = match token {
            "'" => "'",
            "\"" => "\"",
            "(" => ")",
            "{" => "}",
            "[[" => "]]",
            "if" if starts_command => "fi",
            "case" if starts_command => "esac",
            "for" | "while" | "until" | "select" if starts_command => "done",
            _ => {
                self.open.pop_if(|closer| {
                    *closer == token && (starts_command || matches!(token, ")" | "]]"))
                });
                return;
            }
        };
        self.open.push(closer);
    }
}

/// The operator, escaped character, word or single character that `text` begins with.
fn next_token<'a>(text: &'a str, quote: Option<&str>) -> &'a str {
    const OPERATORS: [&str; 10] = [
        "<<<", "<<-", "<<", "&&", "||", "|&", "()", "((", "$((", "$(",
    ];
    let end_of = |chars: usize| {
        text.char_indices()
            .nth(chars)
            .map_or(text.len(), |(at, _)| at)
    };
    let end = if text.starts_with('\\') && quote != Some("'") {
        end_of(2)
    } else if let Some(operator) = OPERATORS
        .iter()
        .find(|operator| text.starts_with(**operator))
    {
        operator.len()
    } else {
        let ends_word = |(at, c): &(usize, char)| {
            c.is_whitespace() || "\\'\"`;&|()<>".contains(*c) || text[*at..].starts_with("$(")
        };
        text.char_indices()
            .find(ends_word)
            .map_or(text.len(), |(at, _)| at.max(end_of(1)))
    };
    &text[..end]
}

/// The word after `<<`, without its quotes.
fn delimiter(rest: &str) -> String {
    let word = rest
        .trim_start()
        .split([' ', '\t', ';', '&', '|', ')', '<', '>'])
        .next()
        .unwrap_or_default();
    word.replace(['\'', '"', '\\'], "")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The exit code, and the words that were written.
    fn run(script: &str) -> (i32, String) {
        let program = Program::script(
            script,
            ".",
            Policy::tool(Duration::MAX),
            &crate::current_env(),
        );
        let output = crate::output(&program).unwrap();
        let words = String::from_utf8(output.stdout)
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        (output.status.code().unwrap(), words)
    }

    #[test]
    fn any_line_that_fails_ends_the_script_with_its_status() {
        for line in [
            "false",
            "false && echo no",
            "! true",
            "false; true",
            "true | false",
            ": $(( (1 << 2) + 1 )) \"$((1<<2))\"\n! true",
            "false &&\n\n  # why\n  echo no",
            "for a in 1; do\n  false\n  true\ndone",
            "if true; then :; fi # it's\ncat <<-'E' >/dev/null\n\t\"\n\tE\n! true",
            "case a in\n a) : \"$(echo ')')\" ${#a} done;;\nesac\nf() { :; }\nfalse && true",
        ] {
            assert_eq!(
                run(&format!("echo first\n{line}\necho last\n")),
                (1, "first".into()),
                "{line}"
            );
        }
        assert_eq!(run("(exit 7) && true\n\ntrue").0, 7);
    }

    #[test]
    fn a_script_that_passes_does_what_it_would_without_the_checks() {
        for (script, expected) in [
            (
                "echo 'a\nb' \"c\n$(echo \"d\ne\")\" `echo f\necho g`\necho h",
                "a b c d e f g h",
            ),
            ("echo a \\\n b |\n cat\nfalse ||\n echo c\n", "a b c"),
            (
                "echo \"$(((1 + 1) * 2))\nb\" $((1 +\n2))\necho c",
                "4 b 3 c",
            ),
            ("cat <<A; cat <<'B'\na\nA\nb\nB\necho c", "a b c"),
            (
                "f()\n{\n false && echo no\n echo a\n}\nf\n(\necho b\n)",
                "a b",
            ),
            (
                "if false\nthen :\nelse\n echo fi\n echo a\nfi\necho b",
                "fi a b",
            ),
            (
                "for a in a b\ndo\ncase $a in\na) echo 1;;\n(b) echo 2;;\nesac\ndone",
                "1 2",
            ),
            (
                "set +e\n(exit 3)\necho $?\nset -e\necho \"#\" 'a\nb'",
                "3 # a b",
            ),
            ("echo ''#'a\nb'\necho \"a\"#\"b\nc\"", "#a b a#b c"),
        ] {
            assert_eq!(run(script), (0, expected.into()), "{script}");
        }
    }

    #[test]
    fn one_line_means_what_it_does_in_a_shell() {
        assert_eq!(run("false; echo a\n"), (0, "a".into()));
    }

    #[test]
    fn a_first_line_may_name_the_shell() {
        assert_eq!(
            run("#!/usr/bin/env bash\nset -o pipefail\necho a\nfalse | true\necho b"),
            (1, "a".into())
        );
        assert_eq!(run("#!/nowhere/bash\ntrue").0, 127);
    }
}
