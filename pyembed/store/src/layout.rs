//! The names in the store. Releases of every age share it, so these cannot change.

use core::ffi::CStr;

/// Starts the name of each slot. Nothing under another name is evicted.
pub const SLOT: &[u8] = b"slot-";
/// What a slot is called while it is being deleted.
#[cfg(target_os = "linux")]
pub const DOOMED: &CStr = c"doomed";
/// In the store: locked by whoever is evicting.
pub const EVICTING: &CStr = c"evicting";

/// In a slot: each process that uses it shares a lock on this, whose date is that of the last use.
pub const USED: &CStr = c"used";
/// In a slot: locked by whoever is changing it.
pub const CHANGING: &CStr = c"changing";
/// In a slot: a file for each finished part, which holds its size as eight little-endian bytes.
pub const MARKS: &CStr = c"marks";
/// In a slot: a link outside the store may lead here.
#[cfg(target_os = "linux")]
pub const LINKED: &CStr = c"linked";
/// In a slot: the date that its owner gives to all that it writes there, as eight little-endian bytes.
#[cfg(windows)]
pub const DATE: &CStr = c"date";
