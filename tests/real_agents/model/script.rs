//! What the model does next, whichever API it is asked through.

use serde_json::{Value, json};

use super::Script;

const READ_VARIABLES: &str = "env | grep -e ^RALPH_ -e ^PWD=";

/// Each agent's tool, and the argument that takes the command or the path.
const SHELL_TOOLS: [(&str, &str); 4] = [
    ("Bash", "command"),
    ("bash", "command"),
    ("run_shell_command", "command"),
    ("exec_command", "cmd"),
];
const WRITE_TOOLS: [(&str, &str); 3] = [
    ("Write", "file_path"),
    ("write", "filePath"),
    ("write_file", "file_path"),
];

/// One reply of the model. A turn's last is `Say` or `Hang`.
#[derive(Clone, Debug)]
pub enum Move {
    /// A shell command.
    Run(String),
    /// A shell command that Claude Code is to run in the background.
    Background(String),
    /// A message with no tool call. The script goes on if the agent asks again.
    Pause(String),
    /// Creates a file with the agent's own tool for that, if it has one. The path is relative.
    Write { path: String, content: String },
    /// Starts a subagent with this prompt. The script is then asked for its moves too.
    Delegate(String),
    /// The final message.
    Say(String),
    /// Begins a reply and never goes on.
    Hang,
}

/// One turn of an agent so far, as its model sees it.
#[derive(Clone, Debug)]
pub struct Turn {
    /// Ralph's prompt, amid whatever the agent adds to it.
    pub prompt: String,
    /// What the moves so far returned, in the agent's own wrapping.
    pub results: Vec<String>,
    variables: String,
}

impl Turn {
    /// A `RALPH_` variable or `PWD`, as the agent's shell has it. Empty if it is not set.
    pub fn var(&self, name: &str) -> &str {
        let value = self
            .variables
            .split_once(&format!("{name}="))
            .and_then(|(_, rest)| rest.lines().next());
        value.unwrap_or_default().trim_end()
    }

    /// The step, the story and the attempt.
    pub fn position(&self) -> (&str, &str, &str) {
        (
            self.var("RALPH_STEP"),
            self.var("RALPH_STORY"),
            self.var("RALPH_ATTEMPT"),
        )
    }

    pub fn has_seen(&self, output: &str) -> bool {
        self.results.iter().any(|result| result.contains(output))
    }
}

/// The parts of a request that decide the reply.
pub struct Conversation {
    pub prompt: String,
    pub tools: Vec<String>,
    pub results: Vec<String>,
    /// How many replies so far had no tool call.
    pub pauses: usize,
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    Call {
        tool: &'static str,
        arguments: Value,
    },
    Text(String),
    Hang,
}

impl Conversation {
    /// The next reply, and the turn if that reply is its last.
    pub fn reply(&self, script: &Script) -> (Reply, Option<Turn>) {
        let Some((variables, results)) = self.results.split_first() else {
            return (self.run(READ_VARIABLES), None);
        };
        let turn = Turn {
            prompt: self.prompt.clone(),
            results: results.to_vec(),
            variables: variables.clone(),
        };
        match script(&turn).into_iter().nth(results.len() + self.pauses) {
            Some(Move::Run(command)) => (self.run(&command), None),
            Some(Move::Background(command)) => (
                Reply::Call {
                    tool: "Bash",
                    arguments: json!({"command": command, "run_in_background": true}),
                },
                None,
            ),
            Some(Move::Pause(text)) => (Reply::Text(text), None),
            Some(Move::Write { path, content }) => (
                self.write(&format!("{}/{path}", turn.var("PWD")), &content),
                None,
            ),
            Some(Move::Delegate(prompt)) => (self.delegate(&prompt), None),
            Some(Move::Say(text)) => (Reply::Text(text), Some(turn)),
            Some(Move::Hang) => (Reply::Hang, Some(turn)),
            None => (
                Reply::Text(format!("The script has no move after:\n{variables}")),
                Some(turn),
            ),
        }
    }

    fn offered(
        &self,
        among: &[(&'static str, &'static str)],
    ) -> Option<(&'static str, &'static str)> {
        among
            .iter()
            .copied()
            .find(|(tool, _)| self.tools.iter().any(|offered| offered == tool))
    }

    fn run(&self, command: &str) -> Reply {
        match self.offered(&SHELL_TOOLS) {
            Some((tool, key)) => Reply::Call {
                tool,
                arguments: json!({key: command}),
            },
            // A request with no shell tool is the agent's own, as for a title.
            None => Reply::Text("Scripted".to_owned()),
        }
    }

    fn delegate(&self, prompt: &str) -> Reply {
        let task = |kind| json!({"subagent_type": kind, "description": "Help", "prompt": prompt});
        let (tool, arguments) = match self.offered(&SHELL_TOOLS) {
            Some(("Bash", _)) => ("Agent", task("general-purpose")),
            Some(("bash", _)) => ("task", task("general")),
            Some(("exec_command", _)) => ("multi_agent_v1.spawn_agent", json!({"message": prompt})),
            _ => (
                "invoke_agent",
                json!({"agent_name": "generalist", "prompt": prompt}),
            ),
        };
        Reply::Call { tool, arguments }
    }

    fn write(&self, path: &str, content: &str) -> Reply {
        match self.offered(&WRITE_TOOLS) {
            Some((tool, key)) => Reply::Call {
                tool,
                arguments: json!({key: path, "content": content}),
            },
            None => {
                let [content, path] =
                    [content, path].map(|word| shlex::try_quote(word).expect("it has no NUL"));
                self.run(&format!("printf %s {content} > {path}"))
            }
        }
    }
}
