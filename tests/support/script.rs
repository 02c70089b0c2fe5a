//! Shell scripts that act as agents and members, and the log of their calls.

use std::fs;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::{Project, eventually};

/// Keeps the prompt, and logs the call in one write.
const LOG_THE_CALL: &str = r#"
PROMPT="$SCRATCH/prompt.$PID"
cat > "$PROMPT"
printf '%s\t%s\t%s\t%s\t%s\n' $PID "${0##*/}" "$RALPH_STEP" "$RALPH_ATTEMPT" "$RALPH_STORY" >> "$SCRATCH/calls"
"#;

/// One start of a script.
#[derive(Clone, Debug)]
pub struct Call {
    pub pid: u32,
    /// `agent`, a member's name, or the name that was given to [`Project::script`].
    pub script: String,
    pub step: String,
    pub attempt: Option<u32>,
    /// The story's id, which is empty if the call has no story.
    pub story: String,
    pub at: SystemTime,
    pub prompt: String,
}

impl Project {
    pub(super) const PRELUDE: &str = include_str!("prelude.sh");

    /// Writes a script, and returns the table that makes it an agent in `ralph.yml`.
    pub fn script(&self, name: &str, protocol: &str, body: &str) -> Value {
        let path = self.bin().join(name);
        self.write_program(
            &path,
            &format!("#!/bin/sh\n{}{LOG_THE_CALL}{body}\n", Self::PRELUDE),
        );
        json!({"command": [path], "protocol": protocol})
    }

    /// Makes `body` the run's agent, whose output is its final message.
    pub fn agent(&self, body: &str) -> &Self {
        self.set("agent", self.script("agent", "text", body))
    }

    /// Makes `body` the run's agent, whose output is Claude Code's stream.
    pub fn streaming_agent(&self, body: &str) -> &Self {
        self.set("agent", self.script("agent", "claude", body))
    }

    /// Turns review on, with an agent that runs `review` for it and `implement` otherwise.
    pub fn reviewed_agent(&self, implement: &str, review: &str) -> &Self {
        self.set("review", true);
        self.agent(&format!(
            "if [ $RALPH_STEP = review ]; then\n{review}\nelse\n{implement}\nfi"
        ))
    }

    /// Makes scripts the members alpha, beta and gamma, each with its ballot. Their patrols find
    /// nothing.
    pub fn members(&self, ballots: [&str; 3]) -> &Self {
        self.patrolling_members(ballots, "all_clear")
    }

    pub fn patrolling_members(&self, ballots: [&str; 3], patrol: &str) -> &Self {
        for (name, ballot) in ["alpha", "beta", "gamma"].into_iter().zip(ballots) {
            let body = format!("if [ $RALPH_STEP = ballot ]; then\n{ballot}\nelse\n{patrol}\nfi");
            self.set(
                &format!("committee.members.{name}.agent"),
                self.script(name, "text", &body),
            );
        }
        self
    }

    /// Returns every call of every script so far, oldest first.
    pub fn all_calls(&self) -> Vec<Call> {
        let call = |line: &str| {
            let [pid, script, step, attempt, story] = line.splitn(5, '\t').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let prompt = self.scratch(&format!("prompt.{pid}"));
            Some(Call {
                pid: pid.parse().ok()?,
                script: script.to_owned(),
                step: step.to_owned(),
                attempt: attempt.parse().ok(),
                story: story.to_owned(),
                at: prompt.metadata().and_then(|file| file.modified()).ok()?,
                prompt: self.read(prompt),
            })
        };
        self.noted("calls")
            .unwrap_or_default()
            .split_terminator('\n')
            .filter_map(call)
            .collect()
    }

    /// Returns the calls with this `RALPH_STEP`.
    pub fn calls(&self, step: &str) -> Vec<Call> {
        self.all_calls()
            .into_iter()
            .filter(|call| call.step == step)
            .collect()
    }

    /// Returns the story of each `implement` turn.
    pub fn turns(&self) -> Vec<String> {
        self.calls("implement")
            .into_iter()
            .map(|call| call.story)
            .collect()
    }

    /// Waits for the `n`th `implement` turn, counted from 1, to begin, and returns it.
    #[track_caller]
    pub fn turn(&self, n: usize) -> Call {
        eventually(&format!("turn {n}"), || {
            self.calls("implement").into_iter().nth(n - 1)
        })
    }

    /// Waits for another call to reach `linger`, and returns that call.
    #[track_caller]
    pub fn lingering(&self) -> Call {
        let pid = self.await_note("lingering");
        self.remove(self.scratch("lingering"));
        self.all_calls()
            .into_iter()
            .rfind(|call| call.pid.to_string() == pid)
            .expect("the call")
    }

    /// Leaves a note that scripts see with `noted`.
    pub fn note(&self, name: &str) -> &Self {
        self.write(self.scratch(name), "")
    }

    /// Returns what a script left with `note`, or wrote to `$SCRATCH/name`, without the last line
    /// end.
    pub fn noted(&self, name: &str) -> Option<String> {
        let text = fs::read_to_string(self.scratch(name)).ok()?;
        Some(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }

    #[track_caller]
    pub fn await_note(&self, name: &str) -> String {
        eventually(&format!("a script to note `{name}`"), || self.noted(name))
    }
}
