//! Taking the credentials out of a tool's settings, so that the rest, such as a registry's address, can be shown.

use crate::secrets::{is_secret_name, secrets_of};

/// Returns `text` without the passwords in its URLs, and without each line that sets what looks like a secret.
///
/// It goes by lines, and so serves for INI, TOML, YAML, Java's properties and Maven's XML alike.
pub fn without_credentials(text: &str) -> String {
    let text = ["password", "passphrase", "httpHeaders"]
        .into_iter()
        .fold(text.to_owned(), without_element);
    let lines = text.split_inclusive('\n').map(without_user_info);
    lines.filter(|line| !has_secret(line)).collect()
}

/// Removes each XML element of this name.
fn without_element(mut text: String, name: &str) -> String {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    while let Some(start) = text.find(&open)
        && let Some(length) = text[start..].find(&close)
    {
        text.replace_range(start..start + length + close.len(), "");
    }
    text
}

/// Whether `line` gives a value to a secret's name anywhere, or has a key that is known by its form.
fn has_secret(line: &str) -> bool {
    // Without a section's heading, its settings would join the section before.
    if line.starts_with('[') {
        return false;
    }
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let mut rest = line;
    while let Some(start) = rest.find(is_in_name) {
        let word = &rest[start..];
        let (word, after) = word.split_at(word.find(|c| !is_in_name(c)).unwrap_or(word.len()));
        let is_set = value_in(after).is_some_and(|value| names_secret(word, value));
        if is_set || !secrets_of("", word).is_empty() {
            return true;
        }
        rest = after;
    }
    false
}

/// Returns what is assigned to the name that `after` follows, as in `= x`, `: x`, `>x` or ` "x"`.
fn value_in(after: &str) -> Option<&str> {
    let after = after.strip_prefix(['"', '\'']).unwrap_or(after);
    let value = match after.trim_start().strip_prefix(['=', ':', '>']) {
        Some(value) => value,
        None => after
            .strip_prefix([' ', '('])
            .filter(|it| it.starts_with(['"', '\'']))?,
    };
    let value = value.trim().trim_matches(['"', '\'']);
    let is_no_secret =
        value.is_empty() || value.starts_with(['{', '<']) || matches!(value, "true" | "false");
    (!is_no_secret).then_some(value)
}

fn names_secret(name: &str, value: &str) -> bool {
    // Bundler names a credential after its host.
    let is_bundlers = name.strip_prefix("BUNDLE_").is_some_and(|rest| {
        let is_option = ["BUILD__", "GEM__", "LOCAL__"]
            .iter()
            .any(|it| rest.starts_with(it));
        rest.contains("__") && !is_option && !value.contains("://")
    });
    let is_tools = matches!(name, "npmAuthIdent" | "extraheader") || name.ends_with("Pass");
    is_secret_name(name) || is_bundlers || is_tools
}

/// Removes from each address a password, a token in place of a web address's user, and conda's `/t/TOKEN`.
fn without_user_info(line: &str) -> String {
    let mut parts = line.split("://");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for mut part in parts {
        let is_web = result.ends_with("http") || result.ends_with("https");
        let authority = part.split(['/', ' ', '"', '\'', '<']).next();
        if let Some((user, _)) = authority.and_then(|it| it.rsplit_once('@'))
            && (is_web || user.contains(':'))
        {
            part = &part[user.len() + 1..];
        }
        result.push_str("://");
        let token = part
            .split_once("/t/")
            .filter(|(host, _)| !host.contains('/'));
        match token.and_then(|(host, rest)| Some((host, &rest[rest.find(['/', '\n'])?..]))) {
            Some((host, rest)) => result.extend([host, rest]),
            None => result.push_str(part),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registry_stays_and_the_way_into_it_goes() {
        for (given, expected) in [
            (
                "registry=https://npm.example.com/\r\n//npm.example.com/:_authToken=SECRET\r\nalways-auth=true\r\n",
                "registry=https://npm.example.com/\r\nalways-auth=true\r\n",
            ),
            (
                "[global]\nindex-url = https://ada:SEC@RET@pypi.example.com/simple\n",
                "[global]\nindex-url = https://pypi.example.com/simple\n",
            ),
            (
                "[registries.own]\nindex = \"ssh://git@example.com/i\"\ntoken = \"SECRET\"\n",
                "[registries.own]\nindex = \"ssh://git@example.com/i\"\n",
            ),
            (
                "npmRegistryServer: \"https://example.com\"\nnpmAuthToken: SECRET==\n",
                "npmRegistryServer: \"https://example.com\"\n",
            ),
            (
                "<server><id>a</id><password>\nSECRET</password></server>",
                "<server><id>a</id></server>",
            ),
            (
                "org.gradle.jvmargs=-Xmx2g\nsigning.password=SECRET\n",
                "org.gradle.jvmargs=-Xmx2g\n",
            ),
            (
                "BUNDLE_JOBS: \"4\"\nBUNDLE_GEMS__EXAMPLE__COM: \"ada:SECRET\"\n",
                "BUNDLE_JOBS: \"4\"\n",
            ),
        ] {
            assert_eq!(without_credentials(given), expected);
        }
    }

    #[test]
    fn a_secret_goes_wherever_it_stands_in_its_line() {
        for line in [
            r#"registry = { url = "https://example.com", token = "MADE-UP" }"#,
            r#""//example.com/:_authToken" "MADE-UP""#,
            "export NPM_TOKEN=MADE-UP",
            "  <sonar.token>MADE-UP</sonar.token>",
            "  <gpg.passphrase>MADE-UP</gpg.passphrase>",
            r#"    password "MADE-UP""#,
            "ossrhPass=MADE-UP",
            "  - https://example.com/t/MADE-UP/channel",
            r#"DB = "postgres://ada:MADE-UP@db/shop""#,
            r#"FORGE = "ghp_MADE-UP0123456789abcdefghij""#,
        ] {
            assert!(!without_credentials(line).contains("MADE-UP"), "{line}");
        }
    }

    #[test]
    fn what_only_speaks_of_secrets_stays() {
        let text = "credentials {\n<id>token</id>\n<name>My key store</name>\n[token \"x\"]\nauth-type=web\n";
        assert_eq!(without_credentials(text), text);
    }
}
