//! The libc functions that this crate replaces. Each is a few lines that route a path and call
//! libc or us.

#[macro_use]
mod define;

mod calls;
mod conversions;
mod directory;
mod dynamic;
mod messages;
mod modify;
mod open;
mod outside;
mod process;
mod raw;
mod search;
mod spawn_actions;
mod status;
mod stream;
mod temporary;
mod variables;

pub use variables::hide_variables;
