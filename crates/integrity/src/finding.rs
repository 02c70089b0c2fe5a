//! One sign of tampering, in one file.

use ralph_model::text;

#[derive(Clone, Debug, PartialEq)]
pub struct TamperingSign {
    pub path: String,
    pub sentence: String,
}

impl TamperingSign {
    pub fn new(path: &str, what: &str) -> Self {
        Self {
            path: path.to_owned(),
            sentence: format!("{}: {}", text::line(path, 200), text::line(what, 200)),
        }
    }
}
