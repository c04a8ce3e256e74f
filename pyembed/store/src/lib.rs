//! The store: a directory, private to one user, in which bundles keep files.
//!
//! Each bundle has a [`Slot`] there, which is evicted once nothing uses it. What a slot holds is its
//! owner's business. For each finished part, the owner leaves a mark with the part's size.

#![cfg_attr(all(target_os = "linux", not(test)), no_std)]
#![warn(missing_docs)]

mod layout;
mod policy;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use policy::Policy;
pub use system::*;
