//! Compiles the launcher and the runtime, which `packager` copies into every executable.

#[path = "build/crates.rs"]
mod crates;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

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
/// The rest leaves out zstd's alternative decoders, which would double its size, and the
/// compressors that would take most of the time to compile.
const C_FLAGS: [&str; 14] = [
    "-fno-stack-protector",
    "-U_FORTIFY_SOURCE",
    "-fcf-protection=none",
    "-DDYNAMIC_BMI2=0",
    "-DHUF_FORCE_DECOMPRESS_X1",
    "-DZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT",
    "-DZSTD_STRIP_ERROR_STRINGS",
    "-DZSTD_EXCLUDE_DFAST_BLOCK_COMPRESSOR",
    "-DZSTD_EXCLUDE_GREEDY_BLOCK_COMPRESSOR",
    "-DZSTD_EXCLUDE_LAZY_BLOCK_COMPRESSOR",
    "-DZSTD_EXCLUDE_LAZY2_BLOCK_COMPRESSOR",
    "-DZSTD_EXCLUDE_BTLAZY2_BLOCK_COMPRESSOR",
    "-DZSTD_EXCLUDE_BTOPT_BLOCK_COMPRESSOR",
    "-DZSTD_EXCLUDE_BTULTRA_BLOCK_COMPRESSOR",
];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        return;
    }
    let manifest = PathBuf::from(from_cargo("CARGO_MANIFEST_DIR"));
    let workspace = manifest.parent().expect("the package is in a workspace");
    for input in ["pyembed", "Cargo.toml", "Cargo.lock"] {
        let input = workspace.join(input);
        println!("cargo::rerun-if-changed={}", input.display());
    }

    let out = PathBuf::from(from_cargo("OUT_DIR"));
    let target = from_cargo("TARGET");
    let build_directory = shared_build_directory(&out);
    let messages = compile(workspace, &target, &build_directory);
    let built = build_directory.join(target).join("payload");
    for (file, name) in [
        ("launcher", "launcher"),
        ("libpyembed_runtime.so", "runtime"),
    ] {
        std::fs::copy(built.join(file), out.join(name)).expect("cannot copy the payload");
    }
    let rustc = ask_rustc(&["--version"]);
    let crates = crates::describe(&crates::Build {
        messages: &messages,
        products: &built,
        workspace,
        sysroot: &sysroot(),
        rust_version: rustc.split(' ').nth(1).expect("rustc prints its version"),
    });
    std::fs::write(out.join("crates.json"), crates.to_string()).expect("cannot list the crates");
}

fn from_cargo(variable: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| panic!("cargo sets {variable}"))
}

/// Returns the messages in which Cargo says what it has built.
fn compile(workspace: &Path, target: &OsStr, build_directory: &Path) -> String {
    let mut cargo = Command::new(from_cargo("CARGO"));
    cargo
        .current_dir(workspace)
        .args(["build", "--profile", "payload"])
        .args(["--message-format", "json-render-diagnostics"])
        .args(["-p", "pyembed-launcher", "-p", "pyembed-runtime"])
        .args(["--features", "pyembed-launcher/freestanding"])
        .arg("--target")
        .arg(target)
        .arg("--target-dir")
        .arg(build_directory)
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            rust_flags(workspace, build_directory),
        )
        .env("PYO3_NO_PYTHON", "1")
        .env("CFLAGS", C_FLAGS.join(" "));
    for name in CLEARED {
        cargo.env_remove(name);
    }
    let finished = cargo
        .stderr(Stdio::inherit())
        .output()
        .expect("cannot run cargo");
    assert!(
        finished.status.success(),
        "the launcher and the runtime did not compile"
    );
    String::from_utf8_lossy(&finished.stdout).into_owned()
}

/// Flags that keep this machine's paths out of the payload, joined as Cargo wants them.
fn rust_flags(workspace: &Path, build_directory: &Path) -> String {
    let mut private = vec![workspace.to_owned()];
    private.extend(cargo_home());
    private.push(sysroot());
    private.push(build_directory.to_owned());
    let flags: Vec<_> = private
        .iter()
        .map(|path| format!("--remap-path-prefix={}=", path.display()))
        .collect();
    flags.join("\x1f")
}

fn cargo_home() -> Option<PathBuf> {
    match env::var_os("CARGO_HOME") {
        Some(directory) => Some(directory.into()),
        None => Some(env::home_dir()?.join(".cargo")),
    }
}

fn sysroot() -> PathBuf {
    ask_rustc(&["--print", "sysroot"]).into()
}

fn ask_rustc(arguments: &[&str]) -> String {
    let printed = Command::new(from_cargo("RUSTC"))
        .args(arguments)
        .output()
        .expect("cannot run rustc");
    String::from_utf8_lossy(&printed.stdout).trim().into()
}

/// One directory inside cargo's own for all profiles, so that the payload is compiled once.
fn shared_build_directory(out: &Path) -> PathBuf {
    // `out` is at most `target/TRIPLE/PROFILE/build/PACKAGE/out`. Any higher is another project's.
    out.ancestors()
        .take(6)
        .find(|directory| directory.join(".rustc_info.json").exists())
        .unwrap_or(out)
        .join("bundle-payload")
}
