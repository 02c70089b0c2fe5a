//! The git layer, on real repositories.
#![cfg(test)]

mod adopt;
mod commit;
mod config_guard;
mod copy_untracked;
mod crash;
mod diff;
mod gate_leftovers;
mod hooks;
mod merged_branch;
mod nested_repos;
mod outside_changes;
mod project;
mod recent_git;
mod repair;
mod repo;
mod reset;
mod runnable_clone;
mod snapshot;
mod sparse;
mod submodules;
mod swap_files;
mod take;
mod unfinished_work;
mod user_files;
mod withheld;
