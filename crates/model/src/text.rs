//! Keeping users' and agents' text bounded and inert wherever it is written.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

/// Marks where a text was cut. Masking knows a part of a secret by it.
pub const ELLIPSIS: &str = "…";

/// The start of `text` in at most `bytes` bytes, marked if it was cut.
pub fn head(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub(ELLIPSIS.len()));
    format!("{}{ELLIPSIS}", &text[..end]).into()
}

/// The end of `text` in at most `bytes` bytes, marked if it was cut.
pub fn tail(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = text.ceil_char_boundary(text.len() - bytes.saturating_sub(ELLIPSIS.len()));
    format!("{ELLIPSIS}{}", &text[start..]).into()
}

/// `text` without escape sequences, or control characters other than newline and tab.
pub fn printable(text: &str) -> String {
    // These reorder the text around them on screen.
    let is_bidi = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // Line by line, so that a sequence with no end hides only the rest of its line.
    let lines = text.split('\n').map(|line| {
        anstream::adapter::strip_str(line)
            .flat_map(str::chars)
            .filter(|&c| c == '\t' || !(c.is_control() || is_bidi(c)))
            .collect::<String>()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// `text` as one printable line of at most `bytes` bytes.
pub fn line(text: &str, bytes: usize) -> String {
    let words = printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    head(&words, bytes).into_owned()
}

/// A short name that is safe as a file name and in a git ref. Different texts may share one.
pub fn slug(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug = words
        .take(8)
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_lowercase();
    if slug.len() > 40 {
        slug.truncate(slug[..=40].rfind('-').unwrap_or(40));
    }
    match slug.trim_end_matches('-') {
        "" => "work".to_owned(),
        slug => slug.to_owned(),
    }
}

/// FNV-1a, for names that are stored: unlike the standard library's hash, it is the same in every version.
pub fn digest(bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// The 32-bit form of [`digest`], which story ids and file names were made with.
pub fn digest32(bytes: &[u8]) -> u32 {
    let step = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
    bytes.iter().fold(0x811c_9dc5, step)
}

/// A duration in its two largest units: `500ms`, `42s`, `3m 5s`, `2h`.
pub fn duration(span: Duration) -> String {
    let seconds = span.as_secs();
    let pair = |large: u64, unit: &str, small: u64, subunit: &str| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{subunit}"),
    };
    match seconds {
        0 => format!("{}ms", span.as_millis()),
        1..60 => format!("{seconds}s"),
        60..3600 => pair(seconds / 60, "m", seconds % 60, "s"),
        3600..86_400 => pair(seconds / 3600, "h", seconds % 3600 / 60, "m"),
        _ => pair(seconds / 86_400, "d", seconds % 86_400 / 3600, "h"),
    }
}

/// `1 story`, `2 stories`.
pub fn count(n: usize, one: &str, many: &str) -> String {
    format!("{n} {}", if n == 1 { one } else { many })
}

/// The first few of `items`, and how many more there are.
pub fn first_few(items: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown = items
        .iter()
        .take(SHOWN)
        .map(|item| line(item.as_ref(), 200))
        .collect::<Vec<_>>()
        .join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The one of `all` that is called `name`, in any case. The error lists every `kind` that there is.
pub(crate) fn parse_name<T: Copy + Display>(
    name: &str,
    all: &[T],
    kind: &str,
) -> Result<T, String> {
    let names: Vec<_> = all.iter().map(T::to_string).collect();
    let found = names.iter().position(|it| it.eq_ignore_ascii_case(name));
    let unknown = || format!("`{name}` is no {kind}; they are {}", names.join(", "));
    found.map(|index| all[index]).ok_or_else(unknown)
}

/// A user's words as part of a message.
pub fn shown(words: &str) -> String {
    format!("`{}`", line(words, 80))
}

/// Whether two texts differ at most in their white space.
pub fn has_same_words(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

/// Whether an id, which an agent may have chosen, is too plain to say anything in a sentence or a command.
pub fn is_plain_id(id: &str) -> bool {
    id.len() <= 40
        && id
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.#/".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_characters_and_within_the_bound() {
        assert_eq!(head("任務完成", 10), "任務…");
        assert_eq!(tail("任務完成", 10), "…完成");
        assert_eq!(head("short", 10), "short");
    }

    #[test]
    fn terminal_commands_are_removed() {
        assert_eq!(
            printable("\x1b[31mred\x1b[0m\x1b]0;title\x07\r\0 text\n"),
            "red text\n"
        );
        assert_eq!(line("a\n\nRalph-Story: b", 80), "a Ralph-Story: b");
        assert_eq!(
            printable("\x1b]0;endless\n任\u{202e}務\u{9b}\tb"),
            "\n任務\tb"
        );
    }

    #[test]
    fn any_text_makes_a_safe_slug() {
        assert_eq!(slug("../US 1.lock"), "us-1-lock");
        assert_eq!(slug("任務"), "work");
        assert_eq!(
            slug("A command-line notebook with tags and search"),
            "a-command-line-notebook-with-tags-and"
        );
    }

    #[test]
    fn digests_match_the_published_vectors() {
        assert_eq!(digest(b"foobar"), 0x8594_4171_f739_67e8);
        assert_eq!(digest32(b"foobar"), 0xbf9c_f968);
    }

    #[test]
    fn durations_show_two_units() {
        let shown = [500, 42_000, 185_000, 7_200_000].map(|ms| duration(Duration::from_millis(ms)));
        assert_eq!(shown, ["500ms", "42s", "3m 5s", "2h"]);
    }
}
