//! The bundle reader, with the checksums corrected so that the fuzzer reaches what lies behind
//! them.

#![no_main]

#[path = "../../pyembed/format/tests/checks/mod.rs"]
mod checks;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut bytes = data.to_vec();
    checks::reseal(&mut bytes);
    checks::read_everything(&bytes);
});
