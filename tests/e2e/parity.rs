//! The cases in `tests/app/cases`, with stock CPython as the oracle.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::harness::{PYTHON, run};
use crate::sample::{DEFAULT, Sample};

pub const MODULES: [&str; 5] = ["files", "imports", "process", "children", "libraries"];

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
    DEFAULT.check_module("libraries", |command| _ = command.env("PYEMBED_LOADER", "copy"));
}

#[test]
fn arguments_and_input_arrive_unchanged_in_any_locale() {
    for locale in ["C.UTF-8", "C"] {
        let finished = DEFAULT.compare("process.same_arguments_and_input", |command| {
            command.args(["-c", "--help", "", "a b"]).arg(OsStr::from_bytes(b"caf\xe9")).env("LANG", locale);
            command.stdin(std::fs::File::open(crate::harness::repository().join("tests/app/data/words.txt")).unwrap());
        });
        assert!(finished.ok().starts_with(r"['-c', '--help', '', 'a b', 'caf\udce9'] alder"));
    }
}

#[test]
fn optimisation_is_honoured() {
    DEFAULT.compare("imports.same_attributes", |command| _ = command.env("PYTHONOPTIMIZE", "2")).ok();
}

pub fn check_leftovers(sample: &Sample) {
    for line in run(&mut sample.command("exits.list_leftovers")).ok().lines() {
        sample.compare("exits.leave", |command| _ = command.args(line.split(' '))).ok();
    }
}

#[test]
fn exit_finishes_what_stock_finishes() {
    check_leftovers(&DEFAULT);
}

#[test]
fn fast_exit_still_joins_threads_runs_handlers_and_flushes() {
    check_fast_exit("fast-exit", &PYTHON);
}

pub fn check_fast_exit(name: &str, python: &Path) {
    let sample = Sample::build(name, python, "[startup]\nfast-exit = true");
    for leftover in ["file", "atexit", "thread", "stdio", "finalize"] {
        sample.compare("exits.leave", |command| _ = command.args([leftover, "module"])).ok();
    }
    let directory = tempfile::tempdir().unwrap();
    run(sample.command("exits.leave").args(["gzip", "cycle"]).current_dir(&directory)).ok();
    assert_eq!(run(crate::harness::bare("gzip").arg("-dc").arg(directory.path().join("out"))).ok(), "kept");
    for case in ["process.same_status", "process.same_lost_output"] {
        sample.compare(case, |_| {});
    }
    assert_eq!(run(sample.command("exits.leave").args(["__del__", "main"])).ok(), "");
}
