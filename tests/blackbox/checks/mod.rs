//! What decides whether work is accepted: gates, reviews and the audit of tests.

mod bent_tests;
mod claims;
mod clones;
mod fresh_clones;
mod hidden_changes;
mod hidden_gates;
mod setup_faults;
mod test_results;
