//! Secrets that are written out in a run's commands, such as a key among an agent's arguments.
//!
//! Settings go into the journal, so each such value is moved to a variable of the run's environment, which no
//! program gets. The journal has a placeholder, and the value is put back when the command is started.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Env;
use crate::mask::{self, Mask, PLACEHOLDER_PREFIX, placeholder};
use crate::secrets::{HIDDEN_GATE_PREFIX, SECRET_PREFIX, SecretValue, is_secret_name, secrets_of};
use crate::settings::RunOptions;
use crate::{Event, Settings, text};

impl Settings {
    /// The secrets that are written out in the commands of its agents, gates and hooks.
    pub fn secrets(&self) -> Vec<SecretValue> {
        let mut found: Vec<_> = self
            .uses()
            .flat_map(|(_, agent)| in_command(agent.words()))
            .collect();
        found.extend(in_command(
            self.gates
                .iter()
                .map(|gate| &gate.command)
                .chain(&self.setup),
        ));
        for hook in &self.hooks {
            found.extend(in_command(&hook.command));
            found.extend(
                hook.env
                    .iter()
                    .flat_map(|(name, value)| secrets_of(name, value)),
            );
        }
        found
    }
}

impl RunOptions {
    /// The secrets in the agent's command, if that was given on the command line.
    pub fn secrets(&self) -> Vec<SecretValue> {
        in_command(self.command.iter().chain(&self.command_args))
    }
}

impl Event {
    /// The secrets in the settings that it holds. Only a record that an earlier release stored has any.
    #[expect(
        clippy::wildcard_enum_match_arm,
        reason = "no new event stores a secret"
    )]
    pub fn secrets(&self) -> Vec<SecretValue> {
        match self {
            Self::RunCreated(launch) => {
                [launch.settings.secrets(), launch.options.secrets()].concat()
            }
            Self::RunConfigured { settings } => settings.secrets(),
            _ => Vec::new(),
        }
    }
}

/// Any of the `arguments` may itself be a command line, or JSON.
pub(crate) fn in_command<'a>(arguments: impl IntoIterator<Item = &'a String>) -> Vec<SecretValue> {
    let arguments: Vec<_> = arguments.into_iter().map(String::as_str).collect();
    let is_separator = |c: char| c.is_whitespace() || "\"'{}[],;".contains(c);
    let words = arguments
        .iter()
        .flat_map(|argument| argument.split(is_separator));
    let words: Vec<_> = words
        .filter(|word| !["", ":", "\\"].contains(word))
        .collect();

    let flags = arguments
        .windows(2)
        .filter(|pair| pair[0].starts_with('-') && !pair[0].contains([' ', '=']));
    let mut named: Vec<_> = flags.map(|pair| (pair[0], pair[1])).collect();
    for (word, next) in words.iter().zip(words.iter().skip(1).chain([&""])) {
        named.push(("ARGUMENT", word));
        // The name in `--env=API_KEY=…` is the second.
        let names = word
            .match_indices('=')
            .map(|(at, _)| (&word[..at], &word[at + 1..]));
        named.extend(
            names.map(|(name, value)| (name, if value.is_empty() { *next } else { value })),
        );
        let is_quoted_key = || {
            arguments
                .iter()
                .any(|argument| argument.contains(&format!("\"{word}\":")))
        };
        if word.eq_ignore_ascii_case("bearer") {
            named.push(("BEARER_TOKEN", next));
        } else if (word.starts_with('-') && !word.contains('='))
            || word.ends_with(':')
            || is_quoted_key()
        {
            named.push((word, next));
        }
    }
    let found = named
        .into_iter()
        .filter(|(name, _)| !is_switch(name))
        .flat_map(|(name, value)| secrets_of(name.rsplit('=').next().unwrap_or(name), value));
    found
        .filter(|secret| !is_reference(&secret.value))
        .collect()
}

/// Whether `name` is a flag that takes no value, so that the word after it is the command's own.
fn is_switch(name: &str) -> bool {
    name.starts_with('-')
        && name
            .split('-')
            .any(|word| ["no", "skip", "without", "disable"].contains(&word))
}

/// Whether a word is another flag, or only says where the secret is: in a variable, a file or a command's output.
fn is_reference(word: &str) -> bool {
    let is_variable = is_secret_name(word)
        && word
            .chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let is_file = word.rsplit_once('.').is_some_and(|(_, extension)| {
        (2..=4).contains(&extension.len()) && extension.chars().all(|c| c.is_ascii_lowercase())
    });
    is_variable
        || (is_file && !word.contains("://"))
        || word.starts_with(['$', '`', '@', '-'])
        || word.contains(PLACEHOLDER_PREFIX)
}

impl Env {
    /// Holds `value` in a variable that is named after `name`, unless one holds it already. Returns the variable.
    pub fn add_secret(&mut self, name: &str, value: &str) -> String {
        if let Some((variable, _)) = self.added_secrets().find(|(_, held)| *held == value) {
            return variable.to_owned();
        }
        let name = name.strip_prefix(SECRET_PREFIX).unwrap_or(name);
        let words: Vec<_> = name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|it| !it.is_empty())
            .collect();
        let stem = format!("{SECRET_PREFIX}{}", words.join("_").to_ascii_uppercase());
        let mut variable = stem.clone();
        let mut number = 1;
        while self.get(&variable).is_some() {
            number += 1;
            variable = format!("{stem}_{number}");
        }
        self.set(&variable, value);
        variable
    }

    /// The variables that [`Self::add_secret`] has made.
    pub fn added_secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter()
            .filter(|(name, _)| name.starts_with(SECRET_PREFIX))
    }

    /// `value` with a placeholder for each of the `secrets` in it. Their exact text is added to this environment.
    pub fn extract_secrets<T: Serialize + DeserializeOwned>(
        &mut self,
        secrets: &Mask,
        value: T,
    ) -> T {
        mask::rewrite(value, &[], |text| {
            secrets.replace(text, |name, secret| {
                placeholder(&self.add_secret(name, secret))
            })
        })
    }

    /// Puts a placeholder in place of the command of each hidden gate, and adds the command to this environment.
    pub fn extract_hidden_gates(&mut self, settings: &mut Settings) {
        for gate in settings.gates.iter_mut().filter(|gate| gate.hidden) {
            let command = self.restore_secrets(gate.command.clone());
            if missing_secret(&command).is_none() {
                // The name does not depend on earlier commands, so the configuration gives it again after a stop.
                let variable = format!(
                    "{HIDDEN_GATE_PREFIX}_{:016X}",
                    text::digest(command.as_bytes())
                );
                gate.command = placeholder(&variable);
                self.set(&variable, command);
            }
        }
    }

    /// Undoes [`Self::extract_secrets`] and [`Self::extract_hidden_gates`].
    pub fn restore_secrets<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        let mut added: Vec<_> = self
            .added_secrets()
            .map(|(name, secret)| (placeholder(name), secret))
            .collect();
        if added.is_empty() {
            return value;
        }
        // In this order, `KEY_2` comes before `KEY`.
        added.reverse();
        mask::rewrite(value, &[], |text| {
            added.iter().fold(
                Cow::Borrowed(text),
                |text, (placeholder, secret)| match text.contains(placeholder) {
                    true => text.replace(placeholder, secret).into(),
                    false => text,
                },
            )
        })
    }
}

/// The variable of the first placeholder in `text` that [`Env::extract_secrets`] has left.
pub fn missing_secret(text: &str) -> Option<&str> {
    let at = text.find(&placeholder(SECRET_PREFIX))? + PLACEHOLDER_PREFIX.len();
    text[at..]
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Gate;

    const KEY: &str = "made-up-0123";

    fn found(arguments: &[&str]) -> Vec<String> {
        let arguments: Vec<_> = arguments
            .iter()
            .map(|word| word.replace('%', KEY))
            .collect();
        let mut values: Vec<_> = in_command(&arguments)
            .into_iter()
            .map(|secret| secret.value)
            .collect();
        values.dedup();
        values
    }

    #[test]
    fn a_key_is_found_wherever_a_command_has_it() {
        let commands: [&[&str]; 11] = [
            &["--api-key", "%", "-v"],
            &["--token=%"],
            &["env", "SHOP_KEY=%", "agent"],
            &["--env=SHOP_KEY=%"],
            &["-c", r#"providers.shop.api_key="%""#],
            &["--header", "Authorization: Bearer %"],
            &["-H", "X-Api-Key: %"],
            &["--settings", r#"{"env":{"SHOP_KEY":"%"}}"#],
            &["--proxy", "http://ada:%@proxy:8080"],
            &["sh", "-c", "SHOP_KEY=% agent --fast"],
            &["agent --password '%'; echo"],
        ];
        commands
            .into_iter()
            .for_each(|command| assert_eq!(found(command), [KEY], "{command:?}"));
        assert_eq!(
            found(&["--password", "correct horse battery"]),
            ["correct horse battery"]
        );
        assert_eq!(found(&["-k", "sk-%-456789"]), [format!("sk-{KEY}-456789")]);
    }

    #[test]
    fn what_only_points_at_a_key_is_none() {
        let commands: [&[&str]; 9] = [
            &["playwright test --pass-with-no-tests tests/e2e"],
            &["pytest", "--skip-auth", "test_login2"],
            &["--max-tokens", "4096", "--model", "claude-opus-4-5"],
            &["--auth", "--output-format=json2"],
            &["--key", "certs/dev-2024.pem", "--token-file", "%"],
            &["-c", "env_key=OPENROUTER_API_KEY"],
            &["agent --api-key $ANTHROPIC_API_KEY"],
            &["--api-key", "REDACTED_RALPH_SECRET_DATABASE_URL"],
            &["cargo", "test", "auth", "login_works_2"],
        ];
        commands
            .into_iter()
            .for_each(|command| assert_eq!(found(command), [""; 0], "{command:?}"));
    }

    #[test]
    fn extracted_secrets_come_back_exactly() {
        let mut settings = Settings::default();
        settings.agent.args = ["--api-key", KEY, "--api-key=made-up-4567"]
            .map(str::to_owned)
            .into();
        settings.gates = vec![Gate::new("login pa$$w0rd…", r"login pa\$\$w0rd-1")];
        let mut env = Env::from_iter([("DB_PASSWORD", "pa$$w0rd-1")]);
        let secrets = env
            .secrets()
            .into_iter()
            .chain(settings.secrets())
            .collect();

        let stored = env.extract_secrets(&secrets, settings.clone());
        let text = format!("{stored:?}");
        assert!(
            !text.contains("made-up") && !text.contains("w0rd"),
            "{text}"
        );
        assert_eq!(
            missing_secret(&stored.agent.args[2]),
            Some("RALPH_SECRET_API_KEY_2")
        );
        assert_eq!(
            env.mask().text("made-up-4567"),
            "REDACTED_RALPH_SECRET_API_KEY_2"
        );
        assert_eq!(env.restore_secrets(stored), settings);
    }
}
