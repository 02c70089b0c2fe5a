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
        Power::Answer { story } => format!("answer to {}", name(story)),
        Power::Accept { story } => format!("acceptance of {}", name(story)),
        Power::Guide { story: Some(story) } => format!("guidance for {}", name(story)),
        Power::Guide { story: None } => "guidance".to_owned(),
        plain => plain.action().to_string(),
    }
}
