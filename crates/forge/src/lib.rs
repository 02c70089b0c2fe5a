//! A project's forge: GitHub, or Gitea and Forgejo. Every call blocks, and every one that writes is safe to repeat.
//!
//! | Module | Its job |
//! |---|---|
//! | `forge` | [`Forge`] and its calls, which are the same for every forge |
//! | `adapter` | What differs between forges |
//! | `client` | Sends requests, follows pages, and says what a failure means |
//! | `site` | Works out the forge from the remote, and where the token may go. Pure |
//! | `token` | Finds the token |
//! | `trust` | Decides which issues and reviews count. Pure |
//! | `text` | Cleans the text that comes in, and disarms what goes out. Pure |
//! | `wire` | The parts of the forges' answers that Ralph reads |

mod adapter;
mod client;
mod error;
mod forge;
mod site;
mod text;
mod token;
mod trust;
mod wire;

pub use self::error::{Error, ErrorKind, Result};
pub use self::forge::Forge;
pub use self::forge::branches::Fetched;
pub use self::forge::checks::{CommitState, FailedCheck};
pub use self::forge::comments::Remark;
pub use self::forge::issues::{Issue, Listed, Vetted};
pub use self::forge::pulls::{NewPull, Pull, PullState};
