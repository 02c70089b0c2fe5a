//! A page of the manual, taken apart.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub struct Page {
    pub path: PathBuf,
    pub sections: Vec<Section>,
    pub links: Vec<String>,
}

/// From one heading to the next.
#[derive(Default)]
pub struct Section {
    pub heading: String,
    /// What stands in backticks.
    pub spans: Vec<String>,
    /// Each fenced block's language and text.
    pub blocks: Vec<(String, String)>,
    /// Each span in a table's first column, after that column's title.
    pub listed: Vec<(String, String)>,
}

impl Page {
    pub fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let files = [root.to_owned(), root.join("docs")]
            .into_iter()
            .flat_map(|dir| fs::read_dir(dir).unwrap());
        let mut paths: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    pub fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let mut sections = Vec::new();
        let mut section = Section::default();
        let mut links = Vec::new();
        let mut open = Vec::new();
        let mut column = 0;
        let mut title = String::new();
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            match &event {
                Event::Start(Tag::Heading { .. }) => sections.push(std::mem::take(&mut section)),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    section.blocks.push((language.to_string(), String::new()));
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    section.blocks.push(Default::default())
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    links.push(dest_url.to_string())
                }
                Event::Start(Tag::TableHead) => (column, title) = (0, String::new()),
                Event::Start(Tag::TableRow) => column = 0,
                Event::End(TagEnd::TableCell) => column += 1,
                Event::Text(words) | Event::Code(words) => {
                    let is_span = matches!(event, Event::Code(_));
                    section.spans.extend(is_span.then(|| words.to_string()));
                    match open.as_slice() {
                        [TagEnd::Heading(_), ..] => section.heading += words,
                        [.., TagEnd::CodeBlock] => section.blocks.last_mut().unwrap().1 += words,
                        [TagEnd::Table, TagEnd::TableHead, ..] if column == 0 => title += words,
                        [TagEnd::Table, ..] if column == 0 && is_span => {
                            section.listed.push((title.clone(), words.to_string()))
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
            match event {
                Event::Start(tag) => open.push(tag.to_end()),
                Event::End(_) => drop(open.pop()),
                _ => {}
            }
        }
        sections.push(section);
        // Nothing stands before a page's title.
        sections.retain(|section| !section.heading.is_empty());
        Self {
            path,
            sections,
            links,
        }
    }

    pub fn is(&self, name: &str) -> bool {
        self.path.ends_with(name)
    }

    pub fn spans(&self) -> impl Iterator<Item = &String> {
        self.sections.iter().flat_map(|section| &section.spans)
    }

    pub fn blocks_in(&self, languages: &[&str]) -> impl Iterator<Item = &String> {
        let blocks = self.sections.iter().flat_map(|section| &section.blocks);
        blocks
            .filter(|(language, _)| languages.contains(&language.as_str()))
            .map(|(_, text)| text)
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path
            .strip_prefix(env!("CARGO_MANIFEST_DIR"))
            .unwrap_or(&self.path)
            .display()
            .fmt(f)
    }
}

impl Section {
    /// As GitHub makes it.
    pub fn anchor(&self) -> String {
        self.heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !(c.is_alphanumeric() || "-_".contains(c)), "")
    }

    /// Whether a span or a block has `word`, and not just as a part of a longer one.
    pub fn names(&self, word: &str) -> bool {
        let code = self
            .spans
            .iter()
            .chain(self.blocks.iter().map(|(_, text)| text));
        code.flat_map(|code| words(code)).any(|found| found == word)
    }
}

/// The names and flags in `code`.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c)))
        .filter(|word| !word.is_empty())
}
