//! Compiles the launcher and the runtime, which `packager` carries and copies into every executable.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Settings of the outer build that would break, or leak into, code that runs on other machines.
const CLEARED: [&str; 6] = [
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
    "PYO3_PYTHON",
    "PYO3_CONFIG_FILE",
    "CARGO_BUILD_BUILD_DIR",
];

/// The launcher has no thread pointer for a stack protector to read, and no libc to fortify.
/// The rest leaves out zstd's alternative decoders, which would double its size.
const C_FLAGS: &str = "-fno-stack-protector -U_FORTIFY_SOURCE -fcf-protection=none -DDYNAMIC_BMI2=0 \
    -DHUF_FORCE_DECOMPRESS_X1 -DZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT -DZSTD_STRIP_ERROR_STRINGS";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        return;
    }
    let variable = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .unwrap_or_else(|| panic!("cargo sets {name}"))
    };
    let (manifest, out, target) = (
        variable("CARGO_MANIFEST_DIR"),
        variable("OUT_DIR"),
        variable("TARGET"),
    );
    let workspace = manifest.parent().expect("the package is in a workspace");
    for input in ["pyembed", "Cargo.toml", "Cargo.lock"] {
        println!(
            "cargo::rerun-if-changed={}",
            workspace.join(input).display()
        );
    }

    let build_directory = shared_build_directory(&out);
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let sysroot = Command::new(variable("RUSTC"))
        .args(["--print", "sysroot"])
        .output()
        .expect("cannot run rustc");
    let sysroot = PathBuf::from(String::from_utf8_lossy(&sysroot.stdout).trim());
    let private_paths = [
        Some(workspace.to_owned()),
        cargo_home,
        Some(sysroot),
        Some(build_directory.clone()),
    ];
    let flags: Vec<_> = private_paths
        .iter()
        .flatten()
        .map(|path| format!("--remap-path-prefix={}=", path.display()))
        .collect();

    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(workspace).args([
        "build",
        "--profile",
        "payload",
        "-p",
        "pyembed-launcher",
        "-p",
        "pyembed-runtime",
    ]);
    cargo
        .args(["--features", "pyembed-launcher/freestanding", "--target"])
        .arg(&target)
        .arg("--target-dir")
        .arg(&build_directory);
    cargo
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("PYO3_NO_PYTHON", "1")
        .env("CFLAGS", C_FLAGS);
    CLEARED.iter().for_each(|name| _ = cargo.env_remove(name));
    assert!(
        cargo.status().expect("cannot run cargo").success(),
        "the launcher and the runtime did not compile"
    );
    for (built, name) in [
        ("launcher", "launcher"),
        ("libpyembed_runtime.so", "runtime"),
    ] {
        std::fs::copy(
            build_directory.join(&target).join("payload").join(built),
            out.join(name),
        )
        .expect("cannot copy the payload");
    }
}

/// One directory inside cargo's own for all profiles, so that the payload is compiled once.
fn shared_build_directory(out: &Path) -> PathBuf {
    // That is at most `target/TRIPLE/PROFILE/build/PACKAGE/out`. One further up is another project's.
    out.ancestors()
        .take(6)
        .find(|directory| directory.join(".rustc_info.json").exists())
        .unwrap_or(out)
        .join("bundle-payload")
}
