//! The cases in `tests/app/cases`, with stock CPython as the oracle.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub use crate::exits::{check_fast_exit, check_leftovers};
use crate::sample::DEFAULT;

pub const MODULES: [&str; 6] = [
    "files",
    "imports",
    "process",
    "children",
    "outside",
    "libraries",
];

#[test]
fn files() {
    DEFAULT.check_module("files", |_| {});
}

#[test]
fn imports() {
    DEFAULT.check_module("imports", |_| {});
}

#[test]
fn process() {
    DEFAULT.check_module("process", |_| {});
}

#[test]
fn children() {
    DEFAULT.check_module("children", |_| {});
}

#[test]
fn libraries_mapped_in_place() {
    DEFAULT.check_module("libraries", |_| {});
}

#[test]
fn libraries_copied() {
    DEFAULT.check_module("libraries", |command| {
        _ = command.env("PYEMBED_LOADER", "copy")
    });
}

#[test]
fn arguments_and_input_arrive_unchanged_in_any_locale() {
    for locale in ["C.UTF-8", "C"] {
        let finished = DEFAULT.compare("process.same_arguments_and_input", |command| {
            command
                .args(["-c", "--help", "", "a b"])
                .arg(OsStr::from_bytes(b"caf\xe9"))
                .env("LANG", locale);
            command.stdin(
                std::fs::File::open(crate::harness::repository().join("tests/app/data/words.txt"))
                    .unwrap(),
            );
        });
        assert!(
            finished
                .ok()
                .starts_with(r"['-c', '--help', '', 'a b', 'caf\udce9'] alder")
        );
    }
}

#[test]
fn optimisation_is_honoured() {
    DEFAULT
        .compare("imports.same_attributes", |command| {
            _ = command.env("PYTHONOPTIMIZE", "2")
        })
        .ok();
}
