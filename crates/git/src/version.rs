//! Which release of git is installed.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The oldest that Ralph is tested with, which Ubuntu 22.04 ships.
    pub const OLDEST: Self = Self(2, 34);

    pub(crate) fn parse(printed: &str) -> Option<Self> {
        let mut numbers = printed
            .split_whitespace()
            .nth(2)?
            .split('.')
            .map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_compare_as_numbers_whatever_follows_them() {
        assert_eq!(
            Version::check("git version 2.34.1\n").unwrap(),
            Some(Version(2, 34))
        );
        assert_eq!(
            Version::check("git version 3.0.0.rc1 (Vendor Git-7)").unwrap(),
            Some(Version(3, 0))
        );
        assert_eq!(Version::check("a wrapper's greeting").unwrap(), None);
        let refusal = Version::check("git version 2.9.5\n")
            .unwrap_err()
            .to_string();
        assert_eq!(
            refusal,
            "git version 2.9.5 is too old. Install git 2.34 or later"
        );
    }
}
