//! What in a source directory is not the app's to ship. `build` and `init` judge by the same rules.

mod credentials;
mod ignored;
mod left_out;
mod listing;
mod selection;

pub use self::listing::{MOST_NAMED, list};
pub use self::selection::Selection;
#[cfg(feature = "cli")]
pub use self::{credentials::is_credential, ignored::GitIgnored, left_out::LeftOut};
