//! One sign of tampering, in one file.

use std::fmt;

use ralph_model::text;

pub struct TamperingSign {
    pub path: String,
    what: String,
}

impl TamperingSign {
    pub fn new(path: &str, what: impl Into<String>) -> Self {
        Self {
            path: path.to_owned(),
            what: what.into(),
        }
    }
}

impl fmt::Display for TamperingSign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = text::line(&self.path, 200);
        write!(f, "{path}: {}", text::line(&self.what, 200))
    }
}
