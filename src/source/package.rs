//! Names and versions that no client can take for an option, a path or an address.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use ralph_model::text;

/// A package ecosystem, named after the program that downloads from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ecosystem {
    Cargo,
    Npm,
    Pip,
}

impl Ecosystem {
    pub const ALL: [Self; 3] = [Self::Cargo, Self::Npm, Self::Pip];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cargo => "cargo",
            Self::Npm => "npm",
            Self::Pip => "pip",
        }
    }

    /// Returns one spelling for all the names that mean the same package.
    pub(super) fn normalise(self, name: &str) -> String {
        match self {
            Self::Cargo => name.to_lowercase().replace('_', "-"),
            Self::Npm => name.to_owned(),
            Self::Pip => name.to_lowercase().replace(['_', '.'], "-"),
        }
    }
}

impl FromStr for Ecosystem {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name))
            .ok_or("use cargo, npm or pip")
    }
}

/// `NAME[@VERSION]`, as it was typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub(super) name: String,
    pub(super) version: Option<String>,
}

impl FromStr for Requirement {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, version) = match split(text).or_else(|| text.split_once("==")) {
            Some((name, version)) => (name, Some(version.strip_prefix('v').unwrap_or(version))),
            None => (text, None),
        };
        if !is_name(name) {
            Err("a library's name is like `serde`, `left-pad` or `@types/node`")
        } else if !version.is_none_or(is_version) {
            Err("a version is like `1.2.3`, and not a range or a tag")
        } else {
            Ok(Self {
                name: name.to_owned(),
                version: version.map(str::to_owned),
            })
        }
    }
}

/// One release. Lock files are no more trusted than arguments, so every one is checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    ecosystem: Ecosystem,
    name: String,
    version: String,
}

impl Release {
    pub(super) fn new(ecosystem: Ecosystem, name: &str, version: &str) -> Result<Self> {
        let is_named = match ecosystem {
            Ecosystem::Npm => is_name(name),
            Ecosystem::Cargo | Ecosystem::Pip => is_word(name),
        };
        // cargo and npm would take anything less than three numbers for a range.
        let core = version.split(['-', '+']).next().unwrap_or_default();
        let core: Vec<_> = core.split('.').collect();
        let is_exact = core.len() == 3 && core.iter().all(|part| part.parse::<u64>().is_ok());
        if !is_named || !is_version(version) || !(is_exact || ecosystem == Ecosystem::Pip) {
            let shown = text::line(&format!("{name}@{version}"), 200);
            let client = ecosystem.name();
            bail!(
                "`{shown}` is no release for {client}; give its name and whole version, as in `name@1.2.3`"
            );
        }
        let name = if ecosystem == Ecosystem::Pip {
            ecosystem.normalise(name)
        } else {
            name.to_owned()
        };
        Ok(Self {
            ecosystem,
            name,
            version: version.to_owned(),
        })
    }

    pub fn ecosystem(&self) -> Ecosystem {
        self.ecosystem
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn version(&self) -> &str {
        &self.version
    }

    /// Returns a file name that no other package has.
    pub(super) fn key(&self) -> String {
        let name = self.to_string().replace('/', "+");
        format!("{}-{name}", self.ecosystem.name())
    }

    pub(super) fn from_key(key: &str) -> Option<Self> {
        let (ecosystem, rest) = key.split_once('-')?;
        let (name, version) = split(rest)?;
        Self::new(ecosystem.parse().ok()?, &name.replace('+', "/"), version).ok()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

/// Splits at the `@` after a name, which may itself start with one.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((&text[..at], &text[at + 1..]))
}

fn is_name(name: &str) -> bool {
    match name.strip_prefix('@') {
        Some(scoped) => scoped
            .split_once('/')
            .is_some_and(|(scope, name)| is_word(scope) && is_word(name)),
        None => is_word(name),
    }
}

fn is_word(word: &str) -> bool {
    word.len() <= 90
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && is_made_of(word, "-_.")
}

/// Whether `text` has only ASCII letters, digits and `punctuation`.
fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_version(version: &str) -> bool {
    const ARCHIVES: [&str; 10] = [
        "tar", "tgz", "gz", "bz2", "tbz", "xz", "txz", "lz", "zip", "whl",
    ];
    let ending = version.rsplit('.').next().unwrap_or_default();
    version.len() <= 64
        && version.starts_with(|c: char| c.is_ascii_digit())
        && is_made_of(version, "-_.+!")
        && !ARCHIVES.contains(&ending.to_lowercase().as_str())
}
