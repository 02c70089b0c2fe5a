//! The `ralph.yml` of other tools, which Ralph reads as they would.

pub mod orchestrator;
pub mod ralph_any;

/// The tool that a project was set up for, whose defaults it relies on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Native,
    RalphAny,
    Orchestrator,
}
