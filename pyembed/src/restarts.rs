//! Notices an app that keeps starting itself where it means to start Python.

use std::ffi::CStr;

/// How many ancestors may be this very command. An app may recurse on purpose, steered by its
/// environment or input.
const MOST_REPEATS: usize = 24;
/// The same where the arguments are plainly meant for `python`. Each level may start many workers,
/// so it is low.
const MOST_REPEATS_AS_PYTHON: usize = 2;
/// How many other programs, such as shells, may stand between two levels.
const LONGEST_GAP: usize = 2;

/// `arguments` are this process's, without the program's name.
pub fn are_endless(arguments: &[&CStr]) -> bool {
    let is_for_python = |argument: &&CStr| argument.to_bytes().starts_with(b"from multiprocessing");
    let limit = if arguments.iter().any(is_for_python) {
        MOST_REPEATS_AS_PYTHON
    } else {
        MOST_REPEATS
    };
    let (mut gap, mut repeats) = (0, 0);
    for ancestor in host::ancestors(arguments, without_numbers) {
        gap = if ancestor.is_this_program { 0 } else { gap + 1 };
        repeats += usize::from(ancestor.has_same_arguments);
        if repeats >= limit || gap > LONGEST_GAP {
            break;
        }
    }
    repeats >= limit
}

/// Code passed with `-c` often names descriptors, whose numbers differ from one level to the next.
fn without_numbers(argument: &[u8]) -> Vec<u8> {
    let mut kept = argument.to_vec();
    if argument.contains(&b'(') {
        kept.retain(|byte| !byte.is_ascii_digit());
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_loses_its_numbers() {
        assert_eq!(without_numbers(b"spawn_main(fd=12)"), b"spawn_main(fd=)");
        assert_eq!(without_numbers(b"--depth=12"), b"--depth=12");
    }
}
