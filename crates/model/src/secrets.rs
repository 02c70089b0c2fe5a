//! Which variables hold secrets. Whatever keeps a secret out of somewhere asks here.
use std::collections::BTreeSet;

/// How the variables begin that hold the secrets from a run's commands.
pub const SECRET_PREFIX: &str = "RALPH_SECRET_";
/// How the variables begin that hold the commands of hidden gates. Unlike secrets, those may occur in any text.
pub(crate) const HIDDEN_GATE_PREFIX: &str = "RALPH_SECRET_HIDDEN_GATE";
/// How the variables that hold addresses and tokens for `notify` begin.
pub const NOTIFY_PREFIX: &str = "RALPH_NOTIFY_";
pub(crate) const CHAT_PREFIX: &str = "RALPH_CHAT_";
/// The variable that holds a forge's token. Only Ralph itself gets it.
pub const FORGE_TOKEN: &str = "RALPH_FORGE_TOKEN";
/// How the variables begin that let Ralph itself into a fleet's server.
pub const FLEET_PREFIX: &str = "RALPH_FLEET_";

/// A word of a variable's name that ends in one of these, as `PGPASSWORD` and `APIKEY` do, marks a secret.
const ENDINGS: [&str; 9] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "COOKIE",
    "WEBHOOK",
];
/// These mark one only as whole words.
const WORDS: [&str; 6] = ["AUTH", "DSN", "PASS", "PAT", "PW", "PWD"];
/// A name that ends in one of these describes a secret and holds none, as `TOKEN_FILE` does.
const DESCRIPTIONS: &str = "ADDR ALGORITHM ARN CMD COMMAND DIR DOMAIN EMAIL ENDPOINT FILE HEADER HELPER HOST ID \
                            ISSUER METHOD MODE NAME PATH PREFIX PROVIDER SOCK TYPE URI URL USER USERNAME";
/// How widely used keys begin. They are secrets under any name.
const KEY_PREFIXES: [&str; 8] = [
    "sk-",
    "sk_live_",
    "ghp_",
    "gho_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
];

/// A value of this length does not turn up in a file by chance, whatever it is made of.
const LONG: usize = 16;
const SHORTEST: usize = 8;

/// One line of text that must stay private, and the variable that it comes from.
#[derive(Clone, derive_more::Debug, PartialEq, Eq)]
#[debug("the value of {name}")]
pub struct SecretValue {
    pub name: String,
    pub value: String,
}

/// Whether a variable's name says that it holds a key, a token or a password.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|it| !it.is_empty())
        .collect();
    let marks_a_secret = |word: &&str| {
        WORDS.contains(word)
            || ENDINGS
                .iter()
                .any(|end| word.strip_suffix('S').unwrap_or(word).ends_with(end))
    };
    match words[..] {
        ["PWD"] | ["GIT", "CONFIG", "KEY"] => false,
        _ if words
            .iter()
            .any(|word| matches!(*word, "PUBLIC" | "PUBLISHABLE")) =>
        {
            false
        }
        // Whoever has a webhook's address can post to it.
        [.., "WEBHOOK", "URL"] => true,
        [.., last] if DESCRIPTIONS.split_whitespace().any(|word| word == last) => false,
        _ => words.iter().any(marks_a_secret),
    }
}

/// The secrets in a variable, or in the value of a flag.
pub(crate) fn secrets_of(name: &str, value: &str) -> Vec<SecretValue> {
    if name.starts_with(HIDDEN_GATE_PREFIX) {
        return Vec::new();
    }
    let parts = secret_parts(name, value.trim())
        .into_iter()
        .filter(|part| is_distinctive(part));
    parts
        .map(|part| SecretValue {
            name: name.to_owned(),
            value: part.to_owned(),
        })
        .collect()
}

/// Whether a secret begins as many others do.
pub(crate) fn has_common_prefix(secret: &str) -> bool {
    KEY_PREFIXES
        .iter()
        .chain(&["http"])
        .any(|prefix| secret.starts_with(prefix))
}

fn secret_parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let is_known_key =
        value.len() > LONG && KEY_PREFIXES.iter().any(|prefix| value.starts_with(prefix));
    let mut parts = Vec::from_iter(url_password(value));
    let is_ralphs = name.starts_with(NOTIFY_PREFIX) || name.starts_with(SECRET_PREFIX);
    if !is_known_key && !is_ralphs && (!is_secret_name(name) || is_path(value)) {
        return parts;
    }
    if value.contains('\n') {
        // A file may hold the lines indented or escaped. The markers around a PEM block are in every one.
        parts.extend(
            value
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= LONG && !line.starts_with("--")),
        );
    } else {
        parts.push(value.strip_prefix("Bearer ").unwrap_or(value));
    }
    parts
}

/// The password in `scheme://user:password@host`.
fn url_password(value: &str) -> Option<&str> {
    let authority = value
        .split_once("://")?
        .1
        .split(['/', '?', '#', '\n'])
        .next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// A key in base64 may begin with a slash too.
fn is_path(value: &str) -> bool {
    let is_base64 = value.len() >= 2 * LONG
        && value.contains(|c: char| c.is_ascii_uppercase())
        && value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    ["/", "~/", "./", "../"]
        .iter()
        .any(|start| value.starts_with(start))
        && !is_base64
}

/// Whether a file that holds `value` must have it from the variable, unlike `postgres` or `test-key`.
fn is_distinctive(value: &str) -> bool {
    const FEWEST_DIFFERENT: usize = 5;
    let kinds: [fn(char) -> bool; 4] = [
        char::is_lowercase,
        char::is_uppercase,
        char::is_numeric,
        |c| !c.is_alphanumeric() && !"-_. ".contains(c),
    ];
    // Any word may begin with a capital.
    let is_mixed = kinds
        .into_iter()
        .filter(|is_kind| value.chars().skip(1).any(is_kind))
        .count()
        > 1;
    value.len() >= if is_mixed { SHORTEST } else { LONG }
        && value.chars().collect::<BTreeSet<_>>().len() >= FEWEST_DIFFERENT
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(name: &str, value: &str) -> Vec<String> {
        secrets_of(name, value)
            .into_iter()
            .map(|secret| secret.value)
            .collect()
    }

    #[test]
    fn a_name_says_whether_it_holds_a_secret_or_only_describes_one() {
        let secret = "SHOP_API_KEY GH_TOKEN PGPASSWORD MYSQL_PWD AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE DB_PASS \
                      npm_config__authToken SLACK_WEBHOOK_URL SENTRY_DSN API_KEYS KEY2 AZURE_CREDENTIALS";
        let plain = "PWD OLDPWD PATH SSH_AUTH_SOCK GIT_AUTHOR_NAME TOKEN_FILE AUTH_URL GIT_CONFIG_KEY_0 \
                     STRIPE_PUBLISHABLE_KEY KEYBOARD TOKENIZERS_PARALLELISM GIT_ASKPASS KMS_KEY_ID _";
        secret
            .split_whitespace()
            .for_each(|name| assert!(is_secret_name(name), "{name}"));
        plain
            .split_whitespace()
            .for_each(|name| assert!(!is_secret_name(name), "{name}"));
    }

    #[test]
    fn a_value_that_any_file_might_hold_is_no_secret() {
        let trivial = [
            "",
            "1",
            "a1b2c3",
            "postgres",
            "Password",
            "test-key",
            "12345678",
            "xxxxxxxxxxxxxxxxxxxx",
        ];
        for value in trivial
            .into_iter()
            .chain(["/home/Ada/.config/shop/key2.json", "~/keys/shop-2"])
        {
            assert_eq!(secrets("API_KEY", value), [""; 0], "{value}");
        }
        for value in [
            "hunter42",
            "kJhGfDsA",
            "correct horse battery",
            "/madeUp0123456789+madeUp0123456789/x",
        ] {
            assert_eq!(secrets("API_KEY", value), [value]);
        }
    }

    #[test]
    fn only_the_private_part_of_a_value_counts() {
        assert_eq!(
            secrets("DATABASE_URL", "postgres://ada:made-up-42@db:5432/shop"),
            ["made-up-42"]
        );
        assert_eq!(
            secrets("DATABASE_URL", "postgres://postgres:postgres@db/shop"),
            [""; 0]
        );
        assert_eq!(
            secrets("SITE", "https://example.com:8443/users/a1@b2"),
            [""; 0]
        );
        assert_eq!(secrets("AUTH", "Bearer made-up-42\n"), ["made-up-42"]);
        assert_eq!(
            secrets("SHOP", "sk-made-up-0123456789"),
            ["sk-made-up-0123456789"]
        );
        let pem = "-----BEGIN MADE UP-----\r\n  madeUp0123456789\r\nab==\r\n-----END MADE UP-----";
        assert_eq!(secrets("SIGNING_KEY", pem), ["madeUp0123456789"]);
    }
}
