//! Path resolution, against the kernel's.

#![no_main]

#[path = "../../pyembed/vfs/tests/checks/paths.rs"]
mod checks;

use std::path::Path;
use std::sync::LazyLock;

use checks::Twins;
use pyembed_vfs::resolve::Links;

/// One for each process, since the fuzzer can run several.
static TWINS: LazyLock<Twins> = LazyLock::new(|| {
    Twins::new(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("target/twins/{}", std::process::id())),
    )
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [start, path @ ..] = data {
        TWINS.compare(*start, path, Links::Follow);
        TWINS.compare(*start, path, Links::Keep);
    }
});
