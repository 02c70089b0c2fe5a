//! Which release of git is installed.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The oldest release that Ralph is tested with, which Ubuntu 22.04 ships.
    pub const OLDEST: Self = Self(2, 34);

    /// Reads what `git version` prints. Returns None if that names no release.
    pub fn parse(printed: &str) -> Option<Self> {
        let release = printed.split_whitespace().nth(2)?;
        let mut numbers = release.split('.').map(str::parse);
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
        let parse = Version::parse;
        assert_eq!(parse("git version 2.34.1\n"), Some(Version(2, 34)));
        assert_eq!(
            parse("git version 3.0.0.rc1 (Vendor Git-7)"),
            Some(Version(3, 0))
        );
        assert_eq!(parse("a wrapper's greeting"), None);
        assert!(parse("git version 2.9.5\n").unwrap() < Version::OLDEST);
    }
}
