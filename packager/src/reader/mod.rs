//! Reads a bundle that anyone may have made, and so trusts nothing in it.

mod contents;
mod extract;
mod index;

pub use self::contents::{Reader, open};
pub use self::extract::extract;
pub use self::index::Item;
