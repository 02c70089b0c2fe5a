//! The key file, `keys.env`: variables for every run, kept out of shells and of the daemons' own environments.

use std::path::Path;
use std::{fs, io};

use ralph_files::encoding;
use ralph_model::Env;

#[derive(Debug, Default)]
pub struct KeyFile {
    pub variables: Env,
    /// What was left out, and why. Never the text of a line, which may be a key.
    pub mistakes: Vec<String>,
}

impl KeyFile {
    /// Reads the file, which has no keys if it is missing. Blocking.
    pub fn read(path: &Path) -> Self {
        match fs::read(path) {
            Ok(bytes) => Self::parse(path, &bytes),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            Err(error) => Self {
                mistakes: vec![format!("cannot read {}: {error}", path.display())],
                ..Self::default()
            },
        }
    }

    fn parse(path: &Path, bytes: &[u8]) -> Self {
        let mut keys = Self::default();
        let text = encoding::decode(bytes).unwrap_or_else(|error| {
            keys.mistakes
                .push(format!("{}: ignored, as {error}", path.display()));
            "".into()
        });
        for (line, number) in text.lines().map(str::trim_ascii).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            match assignment(line) {
                Ok((name, value)) => keys.variables.set(name, value),
                Err(why) => keys
                    .mistakes
                    .push(format!("{}:{number}: ignored, as {why}", path.display())),
            }
        }
        keys
    }

    /// Adds these variables to the operator's, which win. A secret that is overridden is still masked.
    pub fn under(&self, operator: &Env) -> Env {
        let mut env: Env = self.variables.iter().chain(operator.iter()).collect();
        for secret in self.variables.secrets() {
            if env.get(&secret.name) != self.variables.get(&secret.name) {
                env.add_secret(&secret.name, &secret.value);
            }
        }
        env
    }
}

fn assignment(line: &str) -> Result<(&str, &str), &'static str> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, value) = line
        .split_once('=')
        .ok_or("it has no `=`; write NAME=value")?;
    let name = name.trim();
    if !name.starts_with(|c: char| !c.is_ascii_digit())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        return Err("what is before its `=` is no variable's name; write NAME=value");
    }
    Ok((name, unquoted(value)?))
}

/// A value without its quotes and any comment after it. Nothing in it is expanded.
fn unquoted(value: &str) -> Result<&str, &'static str> {
    let Some(quote) = value
        .trim_start()
        .chars()
        .next()
        .filter(|first| matches!(first, '"' | '\''))
    else {
        return Ok(value
            .split_once(" #")
            .map_or(value, |(value, _comment)| value)
            .trim());
    };
    match value.trim_start()[1..].split_once(quote) {
        Some((value, rest)) if rest.is_empty() || rest.trim_start().starts_with('#') => Ok(value),
        _ => Err("its quotes do not enclose the whole value on one line"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &[u8]) -> KeyFile {
        KeyFile::parse(Path::new("keys.env"), text)
    }

    #[test]
    fn values_are_taken_as_written() {
        let keys = parse(
            b"\xef\xbb\xbf# A=no\r\n\nexport A=1=2 # why\r\n B = ' $A # \"' # why\nC=\"\"\nD=x#y\n",
        );
        let expected = [("A", "1=2"), ("B", " $A # \""), ("C", ""), ("D", "x#y")];
        assert_eq!(
            (keys.variables.iter().collect::<Vec<_>>(), keys.mistakes),
            (expected.into(), vec![])
        );
    }

    #[test]
    fn a_mistake_is_placed_but_not_quoted_and_costs_only_its_line() {
        let keys = parse(b"secret\nA='secret\n1A=secret\n=secret\nA='secret'x\nB=2");
        assert_eq!(keys.variables.iter().collect::<Vec<_>>(), [("B", "2")]);
        assert_eq!(keys.mistakes.len(), 5);
        for (mistake, number) in keys.mistakes.iter().zip(1..) {
            assert!(
                mistake.starts_with(&format!("keys.env:{number}: ")) && !mistake.contains("secret")
            );
        }
    }

    #[test]
    fn a_file_is_decoded_whole_or_not_used() {
        assert_eq!(parse(b"\xff\xfeA\0=\x001\0").variables.get("A"), Some("1"));
        let keys = parse(b"A=1\nB=secret\xff");
        assert_eq!(keys.variables.get("A"), None);
        assert_eq!(
            keys.mistakes,
            ["keys.env: ignored, as line 2 is not UTF-8 text; save the file as UTF-8"]
        );
    }

    #[test]
    fn the_operator_has_the_last_word() {
        let env = parse(b"A=file\nB=file").under(&[("B", "shell")].into_iter().collect());
        assert_eq!(
            env.iter().collect::<Vec<_>>(),
            [("A", "file"), ("B", "shell")]
        );
    }

    #[test]
    fn a_key_that_the_operator_overrides_is_still_masked() {
        let env = parse(b"SHOP_KEY=made-up-1").under(&Env::from_iter([("SHOP_KEY", "made-up-2")]));
        assert_eq!(
            env.mask().text("made-up-1 made-up-2"),
            "REDACTED_RALPH_SECRET_SHOP_KEY REDACTED_SHOP_KEY"
        );
    }
}
