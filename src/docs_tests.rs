//! Tests that hold the manual against the binary. Each lists all that it finds wrong.

mod commands;
mod keys;
mod page;

use std::path::Path;

use self::page::Page;

#[track_caller]
fn assert_none(problems: impl IntoIterator<Item = String>) {
    let problems: Vec<_> = problems.into_iter().collect();
    assert!(
        problems.is_empty(),
        "the manual and the binary disagree:\n{}",
        problems.join("\n")
    );
}

#[test]
fn relative_links_lead_somewhere() {
    let leads_somewhere = |page: &Page, link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() {
            page.path.clone()
        } else {
            page.path.with_file_name(Path::new(file))
        };
        let has_anchor = || {
            Page::read(target.clone())
                .sections
                .iter()
                .any(|section| section.anchor() == anchor)
        };
        target.exists() && (anchor.is_empty() || has_anchor())
    };
    let pages = Page::all();
    assert_none(pages.iter().flat_map(|page| {
        let broken = page
            .links
            .iter()
            .filter(|link| !link.contains(':') && !leads_somewhere(page, link));
        broken.map(move |link| format!("{page}: the link to {link} leads nowhere"))
    }));
}
