//! A power in words.

use ralph_model::power::{Power, Target};

use super::{name, prose};

/// A power with its particulars: `rollback to US-2`.
pub fn power(power: &Power) -> String {
    match power {
        Power::Resume { retry: Some(story) } => {
            format!("resume, retrying {}", name(story.as_str()))
        }
        Power::Rollback {
            to: Target::Attempt,
        } => "rollback of the attempt".to_owned(),
        Power::Rollback {
            to: Target::Checkpoint(to),
        } => format!("rollback to {}", name(to)),
        Power::Rollback {
            to: Target::Before(order),
        } => format!("undo of {}", name(order.as_str())),
        Power::Repair { instructions } => format!("repair ({})", prose(instructions)),
        Power::Drop {
            story,
            criterion: None,
        } => format!("drop {}", name(story.as_str())),
        Power::Drop {
            story,
            criterion: Some(criterion),
        } => {
            format!(
                "drop a criterion of {} ({})",
                name(story.as_str()),
                prose(criterion)
            )
        }
        plain => plain.action().to_string(),
    }
}
