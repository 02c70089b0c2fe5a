//! The kinds of check.

/// What a check looks at, in the order in which a folder's gates run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckKind {
    Types,
    Lint,
    Test,
}

impl CheckKind {
    pub const ALL: [Self; 3] = [Self::Types, Self::Lint, Self::Test];

    pub fn name(self) -> &'static str {
        match self {
            Self::Types => "typecheck",
            Self::Lint => "lint",
            Self::Test => "test",
        }
    }

    /// Returns what projects call a script, task or target of this kind, the likeliest first.
    pub fn script_names(self) -> &'static [&'static str] {
        match self {
            Self::Types => &[
                "typecheck",
                "type-check",
                "check-types",
                "check:types",
                "types:check",
                "lint:types",
                "tsc",
            ],
            Self::Lint => &["lint", "lint:check", "lint:ci", "check:lint", "eslint"],
            Self::Test => &[
                "test",
                "test:ci",
                "test:run",
                "test:once",
                "test:unit",
                "tests",
            ],
        }
    }
}
