//! The `ralph.yml` that `ralph init` writes.

use std::path::Path;

use ralph_model::Env;
use ralph_model::settings::Gate;
use regex::regex;

use crate::detect::Detected;
use crate::installed::first_installed;

/// The agent, gates and setup command that were found.
pub struct Starter {
    agent: Option<&'static str>,
    gates: Vec<Gate>,
    /// Gates that are written as comments.
    left_out: Vec<Gate>,
    setup: Option<String>,
}

impl Starter {
    pub fn new(detected: &Detected, root: &Path, env: &Env) -> Self {
        let gates = detected.gates();
        Self {
            agent: first_installed(root, env),
            setup: detected.setup(&gates, env),
            gates,
            left_out: Vec::new(),
        }
    }

    pub fn gates(&self) -> &[Gate] {
        &self.gates
    }

    /// Turns a gate that failed before any work into a comment.
    pub fn leave_out(&mut self, gate: &Gate) {
        self.left_out
            .extend(self.gates.extract_if(.., |it| it == gate));
    }

    /// Returns a file that spells out what was found, and shows the other keys as comments.
    pub fn text(&self) -> String {
        format!(
            include_str!("starter.yml"),
            agent = self.agent(),
            gates = self.gates_and_setup()
        )
    }

    pub(super) fn agent(&self) -> String {
        self.agent.map_or("# agent: claude".to_owned(), |name| {
            format!("agent: {name}")
        })
    }

    pub(super) fn gates_and_setup(&self) -> String {
        let mut text = match (&self.gates[..], &self.left_out[..]) {
            ([], []) => format!(
                "# gates:\n{}",
                items("# ", &[Gate::new("test", "make test")])
            ),
            // A key with no value would have the gates detected again.
            ([], _) => "gates: []\n".to_owned(),
            (gates, _) => format!("gates:\n{}", items("", gates)),
        };
        if !self.left_out.is_empty() {
            text += "# These failed before any work. Add each once it passes:\n";
            text += &items("# ", &self.left_out);
        }
        if let Some(setup) = &self.setup {
            text += &format!(
                "\n# Installs the dependencies in each new worktree.\nsetup: {}\n",
                scalar(setup)
            );
        }
        text
    }
}

fn items(prefix: &str, gates: &[Gate]) -> String {
    let item = |gate: &Gate| {
        format!(
            "{prefix}  - name: {}\n{prefix}    command: {}\n",
            scalar(&gate.name),
            scalar(&gate.command)
        )
    };
    gates.iter().map(item).collect()
}

/// Returns `text` as YAML: bare where that is safe, else as a JSON string, which YAML reads too.
fn scalar(text: &str) -> String {
    let is_plain =
        regex!(r"^[A-Za-z.(][ -~]*$").is_match(text) && !regex!(r": | #|[: ]$").is_match(text);
    if is_plain && !crate::yaml::is_null(text) {
        text.to_owned()
    } else {
        serde_json::Value::from(text).to_string()
    }
}
