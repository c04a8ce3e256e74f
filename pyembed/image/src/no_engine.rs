//! Stands in for the engine on a CPU for which it has not been written.

use crate::launcher::Launcher;
use crate::process::Process;
use crate::request::Request;

pub fn obstacle(_: Process) -> Option<&'static str> {
    Some("images work only on x86-64")
}

/// # Safety
/// None is needed. The signature is the engine's.
pub unsafe fn start(_: &Launcher, _: Process, _: Request) -> Option<u8> {
    None
}
