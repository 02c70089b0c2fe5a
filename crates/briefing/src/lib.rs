//! Every prompt that Ralph sends: a pure function of what a step needs to know. No I/O.
//!
//! A prompt is a template in `prompts/`, made of the sections in `prompts/sections/`. Three rules hold for each:
//!
//! - What is the same from turn to turn comes first, so that providers' caches hit.
//! - Text from agents, programs and files goes through `quote`. Only the owner's instructions and configuration do not.
//! - Text of any size goes through `fit`, with a priority, a limit, and where to read the rest.
//!
//! | Module | Its job |
//! |---|---|
//! | `background` | What every step is told: the plan, the conventions, the story and the guidance |
//! | `budget` | Shares the budget among the parts of a prompt |
//! | `engine` | Renders a template, with Ralph's filters |
//! | `templates` | The built-in texts |
//! | `sections` | Measures a finished prompt |

mod background;
mod budget;
mod engine;
mod sections;
mod templates;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::background::{Background, plan_parts, story_parts};
pub use self::budget::BUDGET;
pub use self::engine::{Error, check, quote, render};
pub use self::sections::{Section, sections};
pub use self::templates::{NAMES, charter, role};

/// Where a project keeps its own prompts, relative to its root.
pub const PROMPTS_DIR: &str = ".ralph/prompts";

/// The variables that hold whole sections, for a project's own template, and the variable that each needs.
const WHOLE_SECTIONS: [(&str, &str, &[&str]); 2] = [
    ("memory", "memories", &["memory", "writing"]),
    ("dossier", "member", &["supervised", "dossier"]),
];

/// Writes the prompt called `name`, from the project's template if `overrides` has one. `variables` is an object with
/// what only this kind of step is told.
pub fn brief(
    name: &str,
    overrides: &BTreeMap<String, String>,
    background: &Background<'_>,
    mut variables: Value,
) -> Result<String, Error> {
    background.add_to(&mut variables);
    let include = |name: &str| format!("{{% include \"{name}\" %}}\n");
    let Some(source) = overrides.get(name) else {
        return render(&include(name), &variables);
    };
    for (variable, needed, sections) in WHOLE_SECTIONS {
        if variables.get(needed).is_some() {
            let included = sections.iter().map(|it| include(&format!("sections/{it}")));
            variables[variable] = render(&included.collect::<String>(), &variables)?
                .trim()
                .into();
        }
    }
    engine::render_override(name, source, &variables)
}
