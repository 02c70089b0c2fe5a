//! A power in words.

use ralph_model::power::{Power, RollbackTarget};

use super::{name, prose};

/// Describes a power with its arguments: `rollback to US-2`.
pub fn power(power: &Power) -> String {
    match power {
        Power::Resume { retry: Some(story) } => format!("resume, retrying {}", name(story)),
        Power::Rollback { to } => match to {
            RollbackTarget::Attempt => "rollback of the attempt".to_owned(),
            RollbackTarget::Checkpoint(checkpoint) => format!("rollback to {}", name(checkpoint)),
            RollbackTarget::Before(order) => format!("undo of {}", name(order)),
        },
        Power::Repair { instructions } => format!("repair ({})", prose(instructions)),
        Power::Drop { story, criterion } => match criterion {
            None => format!("drop {}", name(story)),
            Some(text) => format!("drop a criterion of {} ({})", name(story), prose(text)),
        },
        plain => plain.action().to_string(),
    }
}
