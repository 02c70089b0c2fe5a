//! Go modules. `./...` stops at a nested module, so each gets gates of its own.

use regex::regex;

use super::{Folder, Suggestions};
use crate::detect::{CheckKind, ci};

const GOLANGCI: [&str; 4] = [
    ".golangci.yml",
    ".golangci.yaml",
    ".golangci.toml",
    ".golangci.json",
];

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    // A nested module without tests is often only a list of tools, in which `go test` finds no package.
    if !folder.has("go.mod")
        || !folder.is_root() && !folder.files().any(|file| file.ends_with("_test.go"))
    {
        return None;
    }
    let mut found = Suggestions::default();
    let mut places = std::iter::once(folder.clone()).chain(folder.ancestors());
    if let Some(settings) = places.find_map(|place| Some(place.text(place.first(&GOLANGCI)?))) {
        let fixes = regex!(r#"\bfix"?\s*[:=]\s*true"#).is_match(&settings);
        // Without the flag it refuses to run while another worktree's does.
        let command = "golangci-lint run --allow-parallel-runners";
        found.add(
            CheckKind::Lint,
            format!("{command}{}", if fixes { " --fix=false" } else { "" }),
        );
    } else if folder.has("staticcheck.conf") || ci::runs(folder, "staticcheck") {
        found.add(CheckKind::Lint, "staticcheck ./...");
    } else if ci::runs(folder, "go vet") {
        found.add(CheckKind::Lint, "go vet ./...");
    }
    found.add(CheckKind::Test, "go test ./...");
    Some(found)
}
