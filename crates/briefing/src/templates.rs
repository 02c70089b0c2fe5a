//! The built-in prompts, the sections that they share, and the texts of roles and members.

use ralph_model::Member;

/// Lists the files in a folder of `prompts/`, by the names under which templates include them.
macro_rules! files {
    ($folder:literal: $($name:literal),* $(,)?) => {
        [$((concat!($folder, $name), include_str!(concat!("prompts/", $folder, $name, ".md")))),*]
    };
}

const PROMPTS: [(&str, &str); 17] = files!("":
    "implement", "hat", "review", "research", "approaches", "judge", "plan-review", "questions", "vision",
    "architecture", "roadmap", "prd", "roadmap-review", "vision-check", "ballot", "patrol", "final-review",
);

const SECTIONS: &[(&str, &str)] = &files!("sections/":
    "attempts", "baseline", "clone", "committee", "complaint", "conventions", "dossier", "failure", "files", "finish",
    "guidance",
    "memory", "patterns", "plan", "planning", "quoting", "research", "rules", "story", "supervised", "writing",
);

const ROLES: &[(&str, &str)] =
    &files!("roles/": "debugger", "devops", "engineer", "qa", "researcher", "writer");

/// The prompts that a project can replace.
pub const NAMES: [&str; PROMPTS.len()] = {
    let mut names = [""; PROMPTS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = PROMPTS[index].0;
        index += 1;
    }
    names
};

/// Returns a prompt, or one of `sections/`.
pub fn find(name: &str) -> Option<&'static str> {
    let mut all = PROMPTS.iter().chain(SECTIONS);
    all.find(|(own, _)| *own == name).map(|(_, text)| *text)
}

/// Returns the instructions of a role that needs no configuration.
pub fn role(name: &str) -> Option<&'static str> {
    let is_it = |(file, _): &&(&str, &str)| file.strip_prefix("roles/") == Some(name);
    ROLES.iter().find(is_it).map(|(_, text)| *text)
}

/// Returns what a member looks at first.
pub fn charter(member: Member) -> &'static str {
    let text = match member {
        Member::Alpha => include_str!("prompts/charters/alpha.md"),
        Member::Beta => include_str!("prompts/charters/beta.md"),
        Member::Gamma => include_str!("prompts/charters/gamma.md"),
    };
    text.trim_end()
}
