//! Tells which of this process's ancestors are the same command.
//!
//! A process that cannot be examined, because it has ended or is another user's, counts as some
//! other program.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;

use crate::{process, system};

/// A process that started this one, directly or not.
pub struct Ancestor {
    pub is_this_program: bool,
    /// Never true of another program.
    pub has_same_arguments: bool,
}

/// The parent first. Arguments count as the same if their `essence` is.
pub fn ancestors(
    arguments: &[&CStr],
    essence: fn(&[u8]) -> Vec<u8>,
) -> impl Iterator<Item = Ancestor> {
    let own_file = process::own_status();
    let mut last = None;
    std::iter::from_fn(move || {
        let pid = match last {
            Some(child) => parent_of(child)?,
            None => std::os::unix::process::parent_id(),
        };
        last = Some(pid);
        let is_this_program = system::is_same_file(file_of(pid), own_file);
        Some(Ancestor {
            is_this_program,
            has_same_arguments: is_this_program && has_arguments(pid, arguments, essence),
        })
    })
}

fn file_of(pid: u32) -> system::Result<libc::stat> {
    let mut path = system::StackString::<32>::of(&[b"/proc/"]);
    path.push_number(pid);
    path.push(b"/exe");
    system::stat(path.as_c_str())
}

fn has_arguments(pid: u32, arguments: &[&CStr], essence: fn(&[u8]) -> Vec<u8>) -> bool {
    let Ok(command) = std::fs::read(format!("/proc/{pid}/cmdline")) else {
        return false;
    };
    let words = command
        .strip_suffix(b"\0")
        .unwrap_or(&command)
        .split(|&byte| byte == 0);
    let ours = arguments
        .iter()
        .map(|argument| essence(argument.to_bytes()));
    words.skip(1).map(essence).eq(ours)
}

fn parent_of(pid: u32) -> Option<u32> {
    let mut start = [0; 128];
    let length = File::open(format!("/proc/{pid}/stat"))
        .ok()?
        .read(&mut start)
        .ok()?;
    parent_in(&start[..length])
}

/// The name, in brackets, may hold anything. The state and the parent follow it.
fn parent_in(status: &[u8]) -> Option<u32> {
    let fields = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
    let parent = fields.split_whitespace().nth(1)?.parse().ok()?;
    (parent != 0).then_some(parent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parent_is_found_after_any_name() {
        assert_eq!(parent_in(b"7 (a) R 1 (b) S 42 7 7"), Some(42));
        assert_eq!(parent_in(b"1 (init) S 0 1 1"), None);
    }
}
