//! Each ecosystem has a module with one function, from a [`Folder`] to what it finds there.

mod cargo;
mod cmake;
mod deno;
mod dotnet;
mod go;
mod jvm;
mod node;
mod php;
mod python;
pub mod recipes;
mod ruby;

use super::CheckKind;
use super::folder::Folder;

pub const ECOSYSTEMS: [fn(&Folder) -> Option<Suggestions>; 10] = [
    node::detect,
    deno::detect,
    cargo::detect,
    python::detect,
    go::detect,
    jvm::detect,
    dotnet::detect,
    ruby::detect,
    php::detect,
    cmake::detect,
];

/// What one ecosystem has in one folder.
#[derive(Default)]
pub struct Suggestions {
    /// Commands that run in that folder.
    pub checks: Vec<(CheckKind, String)>,
    pub install: Option<Install>,
}

impl Suggestions {
    fn add(&mut self, kind: CheckKind, command: impl Into<String>) {
        self.checks.push((kind, command.into()));
    }

    fn has(&self, kind: CheckKind) -> bool {
        self.checks.iter().any(|(found, _)| *found == kind)
    }
}

/// A command that installs dependencies.
#[derive(Clone, Debug, PartialEq)]
pub struct Install {
    pub folder: Folder,
    pub command: String,
    /// The folder that the command fills, unless that is outside the project.
    target: Option<&'static str>,
}

impl Install {
    pub fn new(folder: &Folder, command: impl Into<String>, target: Option<&'static str>) -> Self {
        Self {
            folder: folder.clone(),
            command: command.into(),
            target,
        }
    }

    /// Whether the dependencies are installed, or `None` if the project's files do not show it.
    pub fn is_done(&self) -> Option<bool> {
        self.target.map(|target| self.folder.has(target))
    }
}
