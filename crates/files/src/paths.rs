//! The parts of a path as git writes it: relative to the root, with forward slashes.

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Returns the name without its last extension.
pub fn stem(path: &str) -> &str {
    name(path)
        .rsplit_once('.')
        .map_or(name(path), |(stem, _)| stem)
}

pub fn extension(path: &str) -> &str {
    name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

/// Whether any folder above `path` has one of these names.
pub fn is_under(path: &str, folders: &[&str]) -> bool {
    parent(path)
        .split('/')
        .any(|folder| folders.contains(&folder))
}

/// Returns the path from the root of `path`, which is relative to `folder`, unless it leaves the project.
pub fn join(folder: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '~']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// Whether one of the words that make up `name` is among `words`: `run-tests` has one, `contest` none.
pub fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(|c: char| !c.is_ascii_alphabetic())
        .any(|word| words.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// Whether the file says which packages a project installs.
pub fn lists_dependencies(path: &str) -> bool {
    const MANIFESTS: [&str; 9] = [
        ".gitmodules",
        "Gemfile",
        "Pipfile",
        "composer.json",
        "npm-shrinkwrap.json",
        "package.json",
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
    ];
    let name = name(path);
    MANIFESTS.contains(&name)
        || [".lock", ".lockb", "-lock.json", "-lock.yaml"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || (path.contains("requirements") && name.ends_with(".txt"))
}
