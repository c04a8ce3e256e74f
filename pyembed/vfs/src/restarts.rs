//! Notices an app that keeps starting itself where it means to start Python.
//!
//! A process that cannot be examined, because it has ended or is another user's, counts as some
//! other program.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;

use crate::{process, system};

/// How many ancestors may be this very command. An app may recurse on purpose, steered by its
/// environment or input.
const MOST_REPEATS: usize = 24;
/// The same where the arguments are plainly meant for `python`. Each level may start many workers,
/// so it is low.
const MOST_REPEATS_AS_PYTHON: usize = 2;
/// How many other programs, such as shells, may stand between two levels.
const LONGEST_GAP: usize = 2;

/// `arguments` are this process's, without the program's name.
pub fn is_restarting_without_end(arguments: &[&CStr]) -> bool {
    let is_for_python = |argument: &&CStr| argument.to_bytes().starts_with(b"from multiprocessing");
    let limit = if arguments.iter().any(is_for_python) {
        MOST_REPEATS_AS_PYTHON
    } else {
        MOST_REPEATS
    };
    let own_file = process::own_status();
    let (mut gap, mut repeats) = (0, 0);
    let mut ancestor = std::os::unix::process::parent_id();
    loop {
        if system::is_same_file(file_of(ancestor), own_file) {
            gap = 0;
            repeats += usize::from(has_arguments(ancestor, arguments));
        } else {
            gap += 1;
        }
        if repeats >= limit || gap > LONGEST_GAP {
            return repeats >= limit;
        }
        let Some(parent) = parent_of(ancestor) else {
            return false;
        };
        ancestor = parent;
    }
}

fn file_of(pid: u32) -> system::Result<libc::stat> {
    let mut path = system::StackString::<32>::of(&[b"/proc/"]);
    path.push_number(pid);
    path.push(b"/exe");
    system::stat(path.as_c_str())
}

fn has_arguments(pid: u32, arguments: &[&CStr]) -> bool {
    let Ok(command) = std::fs::read(format!("/proc/{pid}/cmdline")) else {
        return false;
    };
    let words = command
        .strip_suffix(b"\0")
        .unwrap_or(&command)
        .split(|&byte| byte == 0);
    let ours = arguments
        .iter()
        .map(|argument| without_numbers(argument.to_bytes()));
    words.skip(1).map(without_numbers).eq(ours)
}

/// Code passed with `-c` often names descriptors, whose numbers differ from one level to the next.
fn without_numbers(argument: &[u8]) -> Vec<u8> {
    let mut kept = argument.to_vec();
    if argument.contains(&b'(') {
        kept.retain(|byte| !byte.is_ascii_digit());
    }
    kept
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
    fn only_code_loses_its_numbers() {
        assert_eq!(without_numbers(b"spawn_main(fd=12)"), b"spawn_main(fd=)");
        assert_eq!(without_numbers(b"--depth=12"), b"--depth=12");
    }

    #[test]
    fn the_parent_is_found_after_any_name() {
        assert_eq!(parent_in(b"7 (a) R 1 (b) S 42 7 7"), Some(42));
        assert_eq!(parent_in(b"1 (init) S 0 1 1"), None);
    }
}
