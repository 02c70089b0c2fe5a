//! Regular expressions that are part of the program.

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($text:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*COMPILED
    }};
}
