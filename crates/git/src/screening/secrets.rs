//! Finding secrets and private keys in text.

use std::collections::BTreeMap;
use std::io::{self, Read};

use memchr::memmem;
use ralph_model::Env;
use ralph_model::mask::{Found, Mask, placeholder};

use super::reason::Reason;

/// How much of a file is in memory at once.
pub(super) const CHUNK: u64 = 1 << 20;
/// How much of a chunk is searched again with the next. No key is longer.
const OVERLAP: usize = 32 << 10;
/// A shorter run of base64 is taken for a word or a shortened example.
const SHORTEST_KEY_LINE: usize = 40;
/// The most bytes of headers, quotes and indentation before a line of a key.
const LONGEST_GAP: usize = 200;

/// One line of text that must not be committed. It has no `Debug`, so that no log can show it.
pub(super) struct Finding {
    pub text: String,
    pub reason: Reason,
}

pub(super) struct Scanner {
    secrets: Mask,
}

impl Scanner {
    pub fn new(env: &Env) -> Self {
        let secrets = env.mask();
        Self { secrets }
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<Finding> {
        let found = self.secrets.find(bytes).into_iter();
        let distinct: BTreeMap<_, _> = found
            .map(|Found { span, name }| (&bytes[span], name))
            .collect();
        // In this order, a secret is replaced before one that is only its start.
        let secrets = distinct.into_iter().rev().map(|(text, name)| Finding {
            text: String::from_utf8_lossy(text).into_owned(),
            reason: Reason::Secret(name.to_owned()),
        });
        let key = |line| {
            Some(Finding {
                text: str::from_utf8(line).ok()?.to_owned(),
                reason: Reason::PrivateKey,
            })
        };
        secrets
            .chain(key_lines(bytes).into_iter().filter_map(key))
            .collect()
    }

    pub fn scan(&self, mut input: impl Read) -> io::Result<Vec<Finding>> {
        let mut window = Vec::new();
        let mut findings = Vec::new();
        loop {
            let read = input.by_ref().take(CHUNK).read_to_end(&mut window)?;
            findings.extend(self.find(&window));
            if (read as u64) < CHUNK {
                return Ok(findings);
            }
            window.drain(..window.len() - OVERLAP);
        }
    }
}

/// Returns `bytes` with a placeholder for each finding. A placeholder needs no quoting in JSON, YAML or Markdown.
pub(super) fn redact(bytes: &[u8], findings: &[Finding]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for Finding { text, reason } in findings {
        let word = match reason {
            Reason::Secret(name) => placeholder(name),
            _ => placeholder("PRIVATE_KEY"),
        };
        let mut redacted = Vec::new();
        let mut done = 0;
        for at in memmem::find_iter(&bytes, text.as_bytes()) {
            redacted.extend([&bytes[done..at], word.as_bytes()].concat());
            done = at + text.len();
        }
        bytes = [&redacted, &bytes[done..]].concat();
    }
    bytes
}

/// Returns the lines of the private keys in `bytes`: PEM, OpenSSH, PGP, PuTTY and age.
fn key_lines(bytes: &[u8]) -> Vec<&[u8]> {
    const AGE_KEY: usize = 58;
    let after = |mark: &'static str| {
        memmem::find_iter(bytes, mark).map(move |at| &bytes[at + mark.len()..])
    };
    let mut lines: Vec<_> = after("Private-Lines: ").flat_map(base64_lines).collect();
    let age_keys = after("AGE-SECRET-KEY-1").filter_map(|rest| rest.get(..AGE_KEY));
    lines.extend(age_keys.filter(|key| {
        key.iter().all(u8::is_ascii_alphanumeric) && key.iter().any(u8::is_ascii_digit)
    }));
    for rest in after("-BEGIN ").chain(after("- BEGIN ")) {
        let Some(body) = private_key_body(rest) else {
            continue;
        };
        let found = base64_lines(body);
        // A file that is nothing but a key counts as one, however short its lines are.
        if found.is_empty() && bytes.len() - rest.len() <= "\u{feff}-----BEGIN ".len() {
            let mut rows = body
                .split(|&byte| byte == b'\n')
                .skip(1)
                .map(<[u8]>::trim_ascii);
            let is_key =
                |row: &&[u8]| !row.is_empty() && !row.starts_with(b"-") && !row.contains(&0);
            lines.extend(rows.find(is_key));
        }
        lines.extend(found);
    }
    lines
}

/// Given what follows `BEGIN `, returns the text up to the block's end, if the block is a private key.
fn private_key_body(rest: &[u8]) -> Option<&[u8]> {
    let is_of_label =
        |byte: &&u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || **byte == b' ';
    let (label, body) = rest.split_at(rest.iter().take_while(is_of_label).count());
    memmem::find(label, b"PRIVATE KEY")?;
    let body = &body[..body.len().min(OVERLAP)];
    Some(&body[..memmem::find(body, b"END ").unwrap_or(body.len())])
}

/// Returns the long runs of base64 that `body` begins with, on lines of their own or in strings.
fn base64_lines(body: &[u8]) -> Vec<&[u8]> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let mut lines = Vec::new();
    let mut at = 0;
    let mut last_end = 0;
    while at < body.len() && at - last_end <= LONGEST_GAP {
        let length = body[at..].iter().take_while(|byte| is_base64(byte)).count();
        let run = &body[at..at + length];
        let is_mixed =
            run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase);
        at += length;
        if length >= SHORTEST_KEY_LINE && is_mixed {
            lines.push(run);
            last_end = at;
        }
        // The `n` of an escaped line end is no part of the next line.
        at += if body[at..].starts_with(b"\\n") { 2 } else { 1 };
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "madeUp0123456789madeUp0123456789madeUp0123456789madeUp0123456789";

    fn scanner() -> Scanner {
        Scanner::new(&Env::from_iter([("SHOP_KEY", "made-up-0123")]))
    }

    fn found(text: &str) -> Vec<String> {
        scanner()
            .find(text.as_bytes())
            .into_iter()
            .map(|finding| finding.text)
            .collect()
    }

    fn block(label: &str, body: &str) -> String {
        format!("-----BEGIN {label}-----{body}-----END {label}-----\n")
    }

    #[test]
    fn a_private_key_is_found_however_it_is_embedded() {
        let bodies = [
            format!("\n{LINE}\n"),
            format!(
                "\r\nProc-Type: 4,ENCRYPTED\r\nDEK-Info: AES-128-CBC,00FF\r\n\r\n{LINE}\r\nab==\r\n"
            ),
            format!("\\n{LINE}\\n"),
            format!("\\n\" +\n    \"{LINE}\\n\" +\n    \""),
        ];
        for label in [
            "PRIVATE KEY",
            "RSA PRIVATE KEY",
            "OPENSSH PRIVATE KEY",
            "PGP PRIVATE KEY BLOCK",
        ] {
            for body in &bodies {
                assert_eq!(
                    found(&format!("key = \"{}\"", block(label, body))),
                    [LINE],
                    "{label} {body}"
                );
            }
        }
        assert_eq!(
            found(&format!(
                "Public-Lines: 1\n{LINE}x\nPrivate-Lines: 1\n{LINE}\n"
            )),
            [LINE]
        );
        assert_eq!(
            found(&format!("AGE-SECRET-KEY-1{}\n", "A2".repeat(29))),
            ["A2".repeat(29)]
        );
        assert_eq!(
            found(&format!(
                "\u{feff}{}",
                block("PRIVATE KEY", "\r\nshort\r\n")
            )),
            ["short"]
        );
    }

    #[test]
    fn what_only_mentions_a_private_key_is_none() {
        let texts = [
            block("CERTIFICATE", &format!("\n{LINE}\n")),
            block("PUBLIC KEY", &format!("\n{LINE}\n")),
            format!(
                "Paste it:\n{}",
                block("PRIVATE KEY", "\nMIIEvQIBADANBgkq...\n")
            ),
            format!(
                "Paste it:\n{}",
                block("PRIVATE KEY", &format!("\n{}\n", "X".repeat(64)))
            ),
            format!(
                "markers = '{}'\nhash = '{LINE}'",
                block("PRIVATE KEY", "', '")
            ),
            block("PRIVATE KEY", "\n"),
            "-----BEGIN ".to_owned(),
        ];
        texts
            .iter()
            .for_each(|text| assert_eq!(found(text), [""; 0], "{text}"));
    }

    #[test]
    fn a_secret_is_found_across_two_chunks() {
        let input = io::repeat(0).take(CHUNK - 5).chain(&b"made-up-0123"[..]);
        assert_eq!(
            scanner().scan(input).unwrap()[0].reason,
            Reason::Secret("SHOP_KEY".into())
        );
    }

    #[test]
    fn a_secret_that_json_has_escaped_is_redacted() {
        let scanner = Scanner::new(&Env::from_iter([("DB_PASSWORD", r#"made"up\0123"#)]));
        let json = br#"{"notes": "made\"up\\0123"}"#;
        assert_eq!(
            redact(json, &scanner.find(json)),
            br#"{"notes": "REDACTED_DB_PASSWORD"}"#
        );
    }

    #[test]
    fn redacting_keeps_all_else() {
        let text = format!(
            "a made-up-0123 b made-up-0123\n{}",
            block("PRIVATE KEY", &format!("\n{LINE}\n"))
        );
        let redacted = redact(text.as_bytes(), &scanner().find(text.as_bytes()));
        let key = block("PRIVATE KEY", "\nREDACTED_PRIVATE_KEY\n");
        assert_eq!(
            String::from_utf8(redacted).unwrap(),
            format!("a REDACTED_SHOP_KEY b REDACTED_SHOP_KEY\n{key}")
        );
    }

    #[test]
    fn a_short_key_is_found_after_a_blank_line_with_crlf() {
        let key = b"-----BEGIN PGP PRIVATE KEY BLOCK-----\r\n\r\nabcd\r\n";
        assert_eq!(key_lines(key), [b"abcd"]);
    }
}
