//! Stops an app that keeps starting itself where it means to start Python.

use std::ffi::CStr;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;

/// How many ancestors may be this very command. An app may recurse on purpose, steered by its environment or input.
const MOST_REPEATS: usize = 24;
/// The same where the arguments are plainly meant for `python`. Each level may start many workers, so it is low.
const MOST_REPEATS_AS_PYTHON: usize = 2;
/// How many other programs, such as shells, may stand between two levels.
const LONGEST_GAP: usize = 2;

pub fn check(arguments: &[&CStr]) -> Result<(), String> {
    let identity = |process: &str| {
        fs::metadata(format!("/proc/{process}/exe"))
            .ok()
            .map(|status| (status.dev(), status.ino()))
    };
    let ancestors = std::iter::successors(
        Some(std::os::unix::process::parent_id().to_string()),
        |process| parent_of(process),
    );
    let own = identity("self");
    let (mut gap, mut repeats) = (0, 0);
    let is_for_python = |argument: &&CStr| argument.to_bytes().starts_with(b"from multiprocessing");
    let limit = if arguments.iter().any(is_for_python) {
        MOST_REPEATS_AS_PYTHON
    } else {
        MOST_REPEATS
    };
    for process in ancestors {
        if own.is_none() || identity(&process) != own {
            gap += 1;
            if gap > LONGEST_GAP {
                break;
            }
            continue;
        }
        gap = 0;
        let command = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        let theirs = command
            .strip_suffix(b"\0")
            .unwrap_or_default()
            .split(|&byte| byte == 0)
            .skip(1);
        repeats += usize::from(
            theirs.map(without_numbers).eq(arguments
                .iter()
                .map(|argument| without_numbers(argument.to_bytes()))),
        );
        if repeats >= limit {
            return Err(
                "it keeps starting itself without end; to start Python, run `sys.executable` exactly as it is spelled"
                    .into(),
            );
        }
    }
    Ok(())
}

/// Code passed with `-c` often names descriptors, whose numbers differ from one level to the next.
fn without_numbers(argument: &[u8]) -> Vec<u8> {
    let is_code = argument.contains(&b'(');
    argument
        .iter()
        .copied()
        .filter(|byte| !(is_code && byte.is_ascii_digit()))
        .collect()
}

fn parent_of(process: &str) -> Option<String> {
    let mut start = [0; 128];
    let length = fs::File::open(format!("/proc/{process}/stat"))
        .ok()?
        .read(&mut start)
        .ok()?;
    // The name, in brackets, may hold anything. The state and the parent follow it.
    let fields = std::str::from_utf8(start[..length].rsplit(|&byte| byte == b')').next()?).ok()?;
    fields
        .split_whitespace()
        .nth(1)
        .filter(|parent| *parent != "0")
        .map(str::to_owned)
}
