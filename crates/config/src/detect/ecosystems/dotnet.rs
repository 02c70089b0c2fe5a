//! .NET. A solution lists its projects wherever they are, so all of it is found from the root.

use ralph_files::paths;
use ralph_shell::quote;
use regex::regex;

use super::{CheckKind, Folder, Suggestions};

pub fn detect(folder: &Folder) -> Option<Suggestions> {
    if !folder.is_root() {
        return None;
    }
    let files = folder
        .files()
        .filter(|file| regex!(r"\.(slnx?|(cs|fs|vb)proj)$").is_match(file));
    let (mut solutions, projects): (Vec<_>, Vec<_>) =
        files.partition(|file| !file.ends_with("proj"));
    solutions.sort_by_key(|file| (file.matches('/').count(), file.len()));
    let is_test = |file: &&String| {
        regex!(r"(?i)Test\.Sdk|xunit|nunit|mstest|\btunit").is_match(&folder.text(file))
    };

    // Solutions often overlap, so one is taken only for a project that no earlier one has.
    let mut unlisted: Vec<_> = projects.iter().collect();
    let mut targets = Vec::new();
    for solution in &solutions {
        let text = folder.text(solution);
        let (listed, rest): (Vec<_>, _) = unlisted
            .into_iter()
            .partition(|it| text.contains(paths::name(it)));
        unlisted = rest;
        if targets.is_empty() || listed.iter().any(is_test) {
            targets.push(("--solution ", solution));
        }
    }
    if targets.is_empty() {
        targets.extend(
            projects
                .iter()
                .filter(is_test)
                .map(|project| ("--project ", project)),
        );
    }

    // The newer test runner takes its target only as an option.
    let needs_option = folder.json("global.json")["test"]["runner"] == "Microsoft.Testing.Platform";
    let mut found = Suggestions::default();
    for (option, target) in &targets {
        let option = if needs_option { option } else { "" };
        found.add(
            CheckKind::Test,
            format!("dotnet test {option}{}", quote(target)),
        );
    }
    if let ([], [project]) = (&targets[..], &projects[..]) {
        found.add(CheckKind::Types, format!("dotnet build {}", quote(project)));
    }
    Some(found)
}
