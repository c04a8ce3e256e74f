//! The ELF parser, and the stub that the loader makes from its result.

#![no_main]

#[path = "../../pyembed/vfs/tests/checks/library.rs"]
mod checks;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    checks::parse_and_stub(data);
});
