//! The store: a directory, private to one user, in which bundles keep files.
//!
//! Each bundle has a [`Slot`] there, which is evicted whole once nothing uses it. What a slot holds
//! is its owner's business. For each finished part, the owner leaves a mark with the part's size.
//!
//! This runs between `vfork` and `exec`, so it does not allocate and calls the kernel directly.

#![cfg_attr(not(test), no_std)]
#![warn(missing_docs)]

mod choose;
mod evict;
pub mod files;
mod layout;
mod processes;
mod slot;
#[cfg(test)]
mod tests;
mod text;

pub use choose::Places;
pub use evict::Policy;
pub use slot::{Changing, Entered, Slot, Time};
