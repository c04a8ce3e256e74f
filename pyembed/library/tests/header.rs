//! Checks that the committed header is what cbindgen makes of the interface.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(directory.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config);
    let bindings = builder.with_src(directory.join("src/lib.rs")).generate();
    let was_stale = bindings.unwrap().write_to_file(directory.join("pyembed.h"));
    assert!(!was_stale, "`pyembed.h` has been made anew; commit it");
}
