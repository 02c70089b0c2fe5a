//! Holds the code to the layout in `docs/architecture.md`, by reading its imports.

mod crates;
mod graph;
mod modules;
mod paths;
mod source;
