//! An agent's command line: the user's command, what the adapter adds, then the user's extra arguments.

use ralph_model::settings::AgentSpec;

pub struct CommandLine<'a> {
    agent: &'a AgentSpec,
    added: Vec<String>,
    removed: Vec<&'static str>,
    /// Whether the agent will run as root, and has not been told that it is in a sandbox.
    pub bare_root: bool,
}

impl<'a> CommandLine<'a> {
    pub fn new(agent: &'a AgentSpec, bare_root: bool) -> Self {
        Self {
            agent,
            added: Vec::new(),
            removed: Vec::new(),
            bare_root,
        }
    }

    /// Whether the user gave any of `flags`, alone or as `--flag=value`.
    pub fn has(&self, flags: &[&str]) -> bool {
        self.agent
            .words()
            .skip(1)
            .map(|word| word.split_once('=').map_or(word.as_str(), |(flag, _)| flag))
            .any(|flag| flags.contains(&flag) && !self.removed.contains(&flag))
    }

    /// Adds `words`, unless the user gave the first of them or one of its `alternatives`.
    pub fn ensure(&mut self, words: &[&str], alternatives: &[&str]) {
        if !self.has(&words[..1]) && !self.has(alternatives) {
            self.add(words);
        }
    }

    /// Adds `words` in any case, as for a flag that may be repeated. The user's `args` come later, and so win.
    pub fn add(&mut self, words: &[&str]) {
        self.added.extend(words.iter().map(|&word| word.to_owned()));
    }

    pub fn ensure_model(&mut self, alternatives: &[&str]) {
        if let Some(model) = &self.agent.model {
            self.ensure(&["--model", model], alternatives);
        }
    }

    pub fn remove(&mut self, flag: &'static str) {
        self.removed.push(flag);
    }

    pub fn into_argv(self) -> Vec<String> {
        let mut argv = [&self.agent.command[..], &self.added, &self.agent.args].concat();
        argv.retain(|word| !self.removed.contains(&word.as_str()));
        argv
    }
}
