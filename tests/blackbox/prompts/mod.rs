//! What agents are told.

mod attempts;
mod guidance;
mod inputs;
mod preview;
mod snapshots;

use serde_json::Value;

use crate::support::Project;

impl Project {
    /// Sets a field of `prd.json` itself.
    fn plan_field(&self, name: &str, value: impl Into<Value>) -> &Self {
        let mut plan = self.json("prd.json");
        plan[name] = value.into();
        self.write("prd.json", format!("{plan:#}\n"))
    }

    /// Returns the prompts of a member on patrol and of one with a ballot, while a turn lingers.
    fn members_prompts(&self) -> [String; 2] {
        self.ok(&["committee", "wake", "beta"]);
        self.ok(&["committee", "propose", "kill", "--reason", "a bad feeling"]);
        ["patrol", "ballot"]
            .map(|step| crate::support::eventually(step, || self.calls(step).pop()).prompt)
    }
}

/// Returns the lines that Markdown would show outside any fenced block.
fn unquoted(prompt: &str) -> String {
    use pulldown_cmark::{Event, Parser, Tag};
    let mut outside = prompt.to_owned();
    let blocks = Parser::new(prompt).into_offset_iter();
    let blocks = blocks.filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_))));
    for (_, range) in Vec::from_iter(blocks).into_iter().rev() {
        outside.replace_range(range, "");
    }
    outside
}
