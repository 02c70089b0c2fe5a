//! Confining the filters that Ralph's own git runs. A filter may be a script of the project's, which an agent can change.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use ralph_model::sandbox::{Mount, Sandbox};

use crate::error::{At, Result};
use crate::repo::Repo;

/// The programs that run nothing of the project's, and need the user's credentials or the real git folder.
const TRUSTED: [&str; 4] = ["git-lfs", "git-crypt", "git-annex", "cat"];

impl Repo {
    /// Returns this repository as one whose steps are confined to `sandbox`, if there is one. Its filters then are too.
    pub fn confined(mut self, sandbox: Option<Sandbox>) -> Result<Self> {
        if let Some(sandbox) = &sandbox {
            self.program.filters = self.confined_filters(sandbox.clone())?;
        }
        self.program.sandbox = sandbox.map(Arc::new);
        Ok(self)
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.program.sandbox.as_deref()
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.sandbox().is_some()
    }

    /// Returns the settings that put each untrusted filter in `sandbox`.
    fn confined_filters(&self, mut sandbox: Sandbox) -> Result<Vec<String>> {
        let config = self.config()?;
        let mut filters: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for (key, command) in &config {
            if let Some((filter, kind @ ("clean" | "smudge" | "process"))) = key.rsplit_once('.')
                && filter.starts_with("filter.")
                && !command.is_empty()
            {
                filters.entry(filter).or_default().insert(kind, &**command);
            }
        }
        filters.retain(|_, commands| !commands.values().all(|it| is_trusted(it)));
        if filters.is_empty() {
            return Ok(Vec::new());
        }
        let project = self.project.iter().map(|it| Mount::read(&it.root));
        sandbox.show(project.chain([Mount::protected(&self.common_dir)]));
        sandbox.protect([self.file(".git")]);
        let commands = filters.values().flat_map(BTreeMap::values);
        let programs = commands.filter_map(|it| shlex::split(it)?.into_iter().next());
        sandbox
            .programs
            .extend(programs.filter(|it| it.starts_with('/')).map(Into::into));
        let words = ralph_process::confining_words(&sandbox, &self.program.env, &self.root);
        let words = words.map_err(io::Error::from).at(&self.root)?;
        let words = words.iter().map(|word| word.to_string_lossy());
        let prefix = Vec::from_iter(words.map(|word| ralph_shell::quote(&word))).join(" ");
        let settings = filters.iter();
        Ok(settings
            .flat_map(|(filter, commands)| wrapped(filter, commands, &prefix))
            .collect())
    }
}

fn is_trusted(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let program = words.first().map_or("", String::as_str);
    let name = match program.starts_with('/') {
        true => program.rsplit('/').next().unwrap_or(program),
        false => program,
    };
    TRUSTED.contains(&name) && !command.contains([';', '|', '&', '$', '`'])
}

/// Returns the settings that run the `commands` of `filter` after the words in `prefix`.
///
/// The filter becomes required. Git would otherwise ignore a failure that the sandbox has caused, and store as it is
/// what was to be encrypted or stripped.
fn wrapped(filter: &str, commands: &BTreeMap<&str, &str>, prefix: &str) -> Vec<String> {
    let mut settings = vec![format!("{filter}.required=true")];
    if let Some(command) = commands.get("process") {
        let command = ralph_shell::quote(command);
        settings.push(format!("{filter}.process={prefix} /bin/sh -c {command}"));
    }
    for kind in ["clean", "smudge"] {
        // In these two, git replaces `%f` with the file's name and `%%` with `%`.
        let command = commands.get(kind).map_or("cat".to_owned(), |command| {
            let script = Vec::from_iter(command.split("%%").map(|it| it.replace("%f", "\"$1\"")));
            let script = script.join("%");
            let line = format!("{prefix} /bin/sh -c {}", ralph_shell::quote(&script));
            line.replace('%', "%%") + " sh %f"
        });
        settings.push(format!("{filter}.{kind}={command}"));
    }
    settings
}
