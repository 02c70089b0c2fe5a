//! Ralph in the user's repository: branches, git hooks, rollbacks, and changes that others make.

mod agent_damage;
mod bases;
mod finish;
mod hangs;
mod hook_rules;
mod hooks;
mod outside_changes;
mod rollbacks;
mod starting_points;
mod user_files;
