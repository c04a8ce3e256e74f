//! This runs between `vfork` and `exec`, so it does not allocate and calls the kernel directly.

mod choose;
mod evict;
pub mod files;
mod processes;
mod slot;
#[cfg(test)]
mod tests;
mod text;

pub use choose::Places;
pub use slot::{Changing, Entered, Slot, Time};
