//! Escaping users' and agents' text in Markdown, so that it cannot format, link or mention.

/// Invisible, and enough to keep a forge from finding a mention, an issue, an emoji or an address.
const JOINER: char = '\u{2060}';

/// Escapes one printable line as plain text, fit for a table's cell or the start of a paragraph.
pub fn text(line: &str) -> String {
    let mut inert = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let before = &line[..at];
        let after = &line[at + c.len_utf8()..];
        let follows = |word: &str| {
            before
                .get(at.saturating_sub(word.len())..)
                .is_some_and(|end| end.eq_ignore_ascii_case(word))
        };
        if "\\`*_[]<>|~&#$".contains(c) {
            inert.push('\\');
        }
        inert.push(c);
        let is_magic = match c {
            '@' | '#' | '!' => true,
            ':' => !before.ends_with(|c: char| c.is_ascii_digit()) || after.starts_with('/'),
            '.' => follows("www"),
            '-' => follows("gh"),
            _ => false,
        };
        if is_magic && after.starts_with(|c: char| !c.is_whitespace()) {
            inert.push(JOINER);
        }
    }
    inert
}

/// Makes a list's item of escaped text, which could otherwise begin a list or a rule of its own.
pub fn item(escaped: &str) -> String {
    let after_number = escaped.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_marker = escaped.starts_with(['-', '+']) || after_number.starts_with(['.', ')']);
    format!(
        "- {}{escaped}",
        String::from_iter(is_marker.then_some(JOINER))
    )
}

/// Escapes one printable line as a code span, fit for a table's cell.
pub fn code_in_table(line: &str) -> String {
    code(line).replace('|', "\\|")
}

/// Escapes one printable line as a code span.
pub fn code(line: &str) -> String {
    let longest_run = line.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or_default() + 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    match line {
        "" => String::new(),
        code => format!("{fence}{pad}{code}{pad}{fence}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_formats_links_or_mentions() {
        let seen = |line| text(line).replace(JOINER, "^");
        assert_eq!(
            seen("<b>**a**</b> | [x](y)"),
            r"\<b\>\*\*a\*\*\</b\> \| \[x\](y)"
        );
        assert_eq!(
            seen("@all fixes #1, GH-2 :tada:"),
            r"@^all fixes \#^1, GH-^2 :^tada:"
        );
        assert_eq!(
            seen("https://a.example www.b.example"),
            "https:^//a.example www.^b.example"
        );
        assert_eq!(seen("US-1 at 07:59:00: done."), "US-1 at 07:59:00: done.");
    }

    #[test]
    fn code_cannot_close_its_span_or_its_cell() {
        assert_eq!(
            [code_in_table("a|b"), code("`a``"), code("")],
            [r"`a\|b`", "``` `a`` ```", ""]
        );
    }
}
