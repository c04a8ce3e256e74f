//! Links the runtime so that it loads on any glibc from 2.17 on, whichever one this machine has.
//!
//! Empty libraries stand in for glibc's, so its symbols are referred to without versions. `ld.so`
//! binds such a reference to the oldest version, which every later glibc keeps. The tests run the
//! result on old ones.

use std::path::{Path, PathBuf};
use std::process::Command;

/// What `-lNAME` finds, and the library that is needed at run time in its place.
const STAND_INS: [(&str, &str); 6] = [
    ("c", "libc.so.6"),
    ("dl", "libdl.so.2"),
    ("pthread", "libpthread.so.0"),
    ("m", "libm.so.6"),
    ("rt", "librt.so.1"),
    ("util", "libutil.so.1"),
];

fn run(command: &mut Command) {
    let status = command
        .status()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

fn main() {
    println!("cargo::rerun-if-changed=src/support.c");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = || Command::new(cc::Build::new().get_compiler().path());
    for (name, soname) in STAND_INS {
        let options = [
            "-shared",
            "-nostdlib",
            "-x",
            "c",
            "/dev/null",
            &format!("-Wl,-soname,{soname}"),
            "-o",
        ];
        run(compiler()
            .args(options)
            .arg(out.join(format!("lib{name}.so"))));
    }
    // Under this name it also keeps the host's libgcc_s from being needed.
    cc::Build::new()
        .file(Path::new("src/support.c"))
        .cargo_metadata(false)
        .compile("gcc_s");
    println!("cargo::rustc-link-search=native={}", out.display());

    // With `-Bsymbolic-functions`, calls within the library need no look-up as it is loaded.
    let options = [
        "-soname,libpyembed.so",
        "-Bsymbolic-functions",
        "--build-id=none",
        "--no-as-needed,-ldl,-lpthread,-lc",
    ];
    for option in options {
        println!("cargo::rustc-link-arg-cdylib=-Wl,{option}");
    }
}
