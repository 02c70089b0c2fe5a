//! What the sandbox kept from a step, and the setting that would allow it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::text;

/// A path begins with `~` if it is in the home folder, and is relative if it is in the project.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SandboxRefusal {
    Read(PathBuf),
    Write(PathBuf),
    /// A file that was shown without the credentials in it.
    Credentials(PathBuf),
    Variable(String),
    Host(String),
}

impl SandboxRefusal {
    /// Says what was refused, and gives the line of `ralph.yml` that would allow it all.
    pub fn explain(all: &[Self]) -> String {
        let refused = Vec::from_iter(all.iter().map(Self::describe));
        let lists = ["read", "write", "env", "hosts"].map(|key| {
            let items = all.iter().filter(|it| it.key() == key).map(Self::item);
            let items = Vec::from_iter(items).join(", ");
            (!items.is_empty()).then(|| format!("{key}: [{items}]"))
        });
        let lists = Vec::from_iter(lists.into_iter().flatten()).join(", ");
        format!(
            "the sandbox {}; to allow that, add `sandbox: {{{lists}}}` to ralph.yml",
            refused.join(", and ")
        )
    }

    /// Whether `words` name what was refused.
    pub fn is_named_in(&self, words: &str) -> bool {
        let subject = self.subject();
        let name = Path::new(&subject).file_name().and_then(|it| it.to_str());
        words.contains(name.unwrap_or(&subject))
    }

    fn subject(&self) -> String {
        match self {
            Self::Read(path) | Self::Write(path) | Self::Credentials(path) => {
                text::printable(&path.to_string_lossy())
            }
            Self::Variable(name) | Self::Host(name) => text::printable(name),
        }
    }

    fn describe(&self) -> String {
        let subject = self.subject();
        match self {
            Self::Read(_) => format!("hides {subject}"),
            Self::Write(_) => format!("lets nothing write to {subject}"),
            Self::Credentials(_) => format!("hides the credentials in {subject}"),
            Self::Variable(_) => format!("withholds the variable {subject}"),
            Self::Host(_) => format!("refused the host {subject}"),
        }
    }

    fn key(&self) -> &'static str {
        match self {
            Self::Read(_) | Self::Credentials(_) => "read",
            Self::Write(_) => "write",
            Self::Variable(_) => "env",
            Self::Host(_) => "hosts",
        }
    }

    /// Returns the subject as an item of a YAML list.
    fn item(&self) -> String {
        let subject = self.subject();
        let is_plain = |c: char| c.is_alphanumeric() || "~/._-".contains(c);
        if subject.chars().all(is_plain) {
            subject
        } else {
            serde_json::Value::from(subject).to_string()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SandboxRefusal::*;
    use super::*;

    #[test]
    fn one_line_allows_all_that_was_refused() {
        let all = [
            Read("~/my data".into()),
            Variable("DB_PASSWORD".into()),
            Credentials("~/.npmrc".into()),
        ];
        assert_eq!(
            SandboxRefusal::explain(&all),
            "the sandbox hides ~/my data, and withholds the variable DB_PASSWORD, and hides the credentials in \
             ~/.npmrc; to allow that, add `sandbox: {read: [\"~/my data\", ~/.npmrc], env: [DB_PASSWORD]}` to ralph.yml"
        );
    }
}
