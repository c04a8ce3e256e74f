//! System calls that bypass the interposed functions, and buffers that need no allocator.

mod calls;
mod directory;
mod errno;
mod file;
mod pages;
mod text;

pub use calls::*;
pub use directory::Directory;
pub use errno::{Errno, Result, call};
pub use file::{Fd, find_descriptor, in_memory_device};
pub use pages::{Pages, has_memory, populate};
pub use text::{StackPath, StackString, descriptor_path, find, hexadecimal};
