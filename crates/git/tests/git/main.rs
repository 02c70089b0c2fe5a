//! The git layer, on real repositories.
#![cfg(test)]

mod adopt;
mod commit;
mod copies;
mod crash;
mod foreign;
mod hooks;
mod leftovers;
mod merged;
mod nested;
mod personal;
mod project;
mod recent;
mod repair;
mod repo;
mod reset;
mod setup;
mod snapshot;
mod sparse;
mod submodules;
mod swap;
mod take;
mod unfinished;
mod withheld;
