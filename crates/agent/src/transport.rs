//! The ways in which Ralph and an agent talk.

/// What goes over the agent's stdin and stdout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// The prompt in, the final message out.
    Text,
    /// The prompt in, one JSON event a line out.
    JsonLines,
    /// JSON-RPC both ways.
    Acp,
}
