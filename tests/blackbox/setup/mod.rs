//! Setting a project up: first commands, detected gates, other tools' files, and mistakes.

mod bad_input;
mod first_commands;
mod gate_detection;
mod other_tools;
