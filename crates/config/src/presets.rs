//! Ready-made sets of hats, for `ralph init --preset`.

use crate::Starter;

#[derive(Clone, Copy, Debug)]
pub struct Preset {
    pub name: &'static str,
    pub about: &'static str,
    hats: &'static str,
    /// An outline of a `PROMPT.md` that suits the preset.
    pub prompt: &'static str,
}

pub const PRESETS: [Preset; 4] = [
    Preset {
        name: "build",
        about: "A builder works in small steps, and a critic tries to break each",
        hats: include_str!("presets/build.yml"),
        prompt: "# What to build\n\nSay what should exist, and for whom.\n\n## Done when\n\n- List what can be \
                 seen to work.\n",
    },
    Preset {
        name: "test-first",
        about: "A tester writes a failing test, a builder makes it pass, a critic says what is next",
        hats: include_str!("presets/test-first.yml"),
        prompt: "# What to build\n\nSay what should exist, and for whom.\n\n## Behaviours\n\n- List each, with \
                 an example of input and result.\n",
    },
    Preset {
        name: "debug",
        about: "A bug is reproduced in a test, fixed at its cause, and checked by fresh eyes",
        hats: include_str!("presets/debug.yml"),
        prompt: "# The bug\n\nSay what you did, what you expected, and what happened instead. Paste the error.\n",
    },
    Preset {
        name: "research",
        about: "A researcher writes a report, and a sceptic checks it against its sources",
        hats: include_str!("presets/research.yml"),
        prompt: "# The question\n\nSay what you want to know, and which decision depends on it.\n",
    },
];

impl Preset {
    /// Returns the preset's `ralph.yml`, with the agent and gates that were found.
    pub fn config(&self, starter: &Starter) -> String {
        let agent = starter.agent();
        let gates = starter.gates_and_setup();
        format!(
            "# {}.\n# `ralph run --dry-run` draws the event graph.\n\n{agent}\n\n{gates}\n{}",
            self.about, self.hats
        )
    }
}
