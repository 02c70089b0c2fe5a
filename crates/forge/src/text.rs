//! Text on its way from a forge to a prompt, and from an agent to a forge.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};
use ralph_model::fit::{self, Keep};
use ralph_model::forge::without_references;
use ralph_model::mask::Mask;
use ralph_model::text;

/// What a comment to Ralph begins with.
pub const COMMAND: &str = "/ralph";
/// The most bytes of an issue, a comment or a review that are read.
pub const MAX_INCOMING: usize = 64 << 10;
/// GitHub takes 65,536 characters.
const MAX_OUTGOING: usize = 60_000;
const MAX_TITLE: usize = 1024;

/// Returns what a reader of `markdown` sees of it: no comments, unused link definitions or invisible characters.
pub fn visible(markdown: &str) -> String {
    // Parsing is bounded too, but more widely, since what is hidden does not count.
    let markdown = text::head(markdown, 16 * MAX_INCOMING);
    // The markup comes first. A fence that an invisible character spoils is none to the forge.
    let shown = plain(&without_hidden_markup(&markdown));
    fit::cut(shown.trim(), MAX_INCOMING, Keep::Start, "")
}

pub fn visible_title(title: &str) -> String {
    text::line(&plain(title), MAX_TITLE)
}

/// Returns `text` without the characters that show as nothing.
pub fn plain(text: &str) -> String {
    text::printable(text).replace(is_invisible, "")
}

/// Unicode's default ignorable code points, and the marks of annotations.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}'
        | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

fn without_hidden_markup(markdown: &str) -> String {
    // For each byte: whether it is part of something that is rendered, and whether that is code.
    let mut is_rendered = vec![false; markdown.len()];
    let mut is_code = is_rendered.clone();
    let mut events = Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter();
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(Tag::List(_) | Tag::Item | Tag::BlockQuote(_)) | Event::End(_) => continue,
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) => is_code[range.clone()].fill(true),
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => {
                if let Some(definition) = events.reference_definitions().get(&id) {
                    is_rendered[definition.span.clone()].fill(true);
                }
            }
            _ => {}
        }
        is_rendered[range].fill(true);
    }
    let mut is_hidden = vec![false; markdown.len()];
    let mut start = 0;
    for line in markdown.split_inclusive('\n') {
        let range = start..start + line.len();
        start = range.end;
        if line.contains(char::is_alphabetic) && !is_rendered[range.clone()].contains(&true) {
            is_hidden[range].fill(true);
        }
    }
    for comment in html_comments(markdown, &is_code) {
        is_hidden[comment].fill(true);
    }
    let shown = markdown.char_indices().filter(|&(at, _)| !is_hidden[at]);
    shown.map(|(_, c)| c).collect()
}

/// Finds the comments that begin outside code. One with no end hides all the rest.
fn html_comments(markdown: &str, is_code: &[bool]) -> Vec<Range<usize>> {
    let mut comments: Vec<Range<usize>> = Vec::new();
    for (start, open) in markdown.match_indices("<!--") {
        if !is_code[start] && comments.last().is_none_or(|it| it.end <= start) {
            let inside = start + open.len();
            let end = markdown[inside..].find("-->");
            comments.push(start..end.map_or(markdown.len(), |at| inside + at + "-->".len()));
        }
    }
    comments
}

/// Returns what follows [`COMMAND`], if `body` begins with it.
pub fn after_command(body: &str) -> Option<&str> {
    let rest = body.trim_start().strip_prefix(COMMAND)?;
    let rest = rest.strip_prefix([':', ',']).unwrap_or(rest);
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then_some(rest)
}

/// Returns a body or a comment that is safe to send.
pub fn outgoing(markdown: &str, mask: &Mask) -> String {
    fit::cut(&disarmed(markdown, mask), MAX_OUTGOING, Keep::Start, "")
}

/// Returns a title or a description of at most `bytes` that is safe to send.
pub fn outgoing_line(line: &str, bytes: usize, mask: &Mask) -> String {
    text::line(&disarmed(line, mask), bytes)
}

fn disarmed(text: &str, mask: &Mask) -> String {
    let safe = without_references(&mask.text(&text::printable(text)));
    match safe.trim_start().starts_with(COMMAND) {
        true => format!("\u{200b}{}", safe.trim_start()),
        false => safe,
    }
}

#[cfg(test)]
mod tests {
    use ralph_model::Env;

    use super::*;

    #[test]
    fn what_a_reader_cannot_see_is_left_out() {
        for (markdown, shown) in [
            ("Fix<!-- SECRET --> it\r\n<!--\nSECRET\n-->", "Fix it"),
            ("Fix it\n\n<!-- SECRET\n\nSECRET", "Fix it"),
            ("Fix\u{200b} it\u{e0053}\u{e0045}\u{202e}\u{fe01}", "Fix it"),
            (
                "Fix it\n\n[//]: # (SECRET)\n> [a]: <> 'SECRET\n> SECRET'",
                "Fix it",
            ),
            ("\u{200b}```\n<!-- SECRET -->", "```"),
            ("<div>\n`<!-- SECRET -->`", "<div>\n``"),
            ("[a]\n\n[a]: /docs\n[a]: SECRET", "[a]\n\n[a]: /docs"),
        ] {
            assert_eq!(visible(markdown), shown);
        }
    }

    #[test]
    fn code_and_lists_are_kept_as_they_are() {
        let markdown = "# 任務\n\n- Drop `<!-- a -->`\n  1. from\n\n> here:\n\n```html\n<!-- b -->\n```\n\n|a|\n|-|\n|b|";
        assert_eq!(visible(markdown), markdown);
    }

    #[test]
    fn long_text_is_cut_with_a_note() {
        let long = "@a 任務\n".repeat(20_000);
        for (text, limit) in [
            (visible(&long), MAX_INCOMING),
            (outgoing(&long, &Mask::default()), MAX_OUTGOING),
        ] {
            assert!(text.len() <= limit && text.ends_with("left out here.]"));
        }
    }

    #[test]
    fn only_the_whole_word_at_the_start_is_a_command() {
        let bodies = [
            " /ralph go",
            "/ralph: go",
            "/ralph",
            "/ralphs",
            "> /ralph go",
            "/ralph/a",
        ];
        let expected = [Some(" go"), Some(" go"), Some(""), None, None, None];
        assert_eq!(bodies.map(after_command), expected);
    }

    #[test]
    fn what_goes_out_has_no_command_mention_or_secret() {
        let mask = Env::from_iter([("A_KEY", "made-up-0123")]).mask();
        assert_eq!(
            outgoing("\n/ral\0ph @\u{1}ada made-up\u{7}-0123", &mask),
            "\u{200b}/ralph @\u{200b}ada REDACTED_A_KEY"
        );
    }
}
