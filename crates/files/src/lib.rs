//! Reading and replacing the text files that people, agents and Ralph share. Everything here blocks.

pub mod atomic;
pub mod encoding;
pub mod json;
pub mod paths;
pub mod shared_file;
pub mod state_files;
