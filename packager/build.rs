//! Compiles the launchers and the runtimes, of which `packager` copies a pair into each executable.
//!
//! `payloads.rs` in `OUT_DIR` lists them for `src/platform/payload.rs`.

#[path = "build/compile.rs"]
mod compile;
#[path = "build/crates.rs"]
mod crates;
#[path = "build/payloads.rs"]
mod payloads;
#[path = "build/toolchain.rs"]
mod toolchain;

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use self::payloads::{ABIS, Abi, Payload};
use self::toolchain::from_cargo;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(from_cargo("OUT_DIR"));
    // Only the command writes executables, so a Rust program's build script carries none.
    let is_command = env::var_os("CARGO_FEATURE_CLI").is_some();
    let payloads = if is_command { build(&out) } else { Vec::new() };
    fs::write(out.join("payloads.rs"), table(&payloads)).expect("cannot list the payloads");
}

fn build(out: &Path) -> Vec<Payload> {
    let manifest = PathBuf::from(from_cargo("CARGO_MANIFEST_DIR"));
    let workspace = manifest.parent().expect("the package is in a workspace");
    for input in ["pyembed", "Cargo.toml", "Cargo.lock"] {
        let input = workspace.join(input);
        println!("cargo::rerun-if-changed={}", input.display());
    }
    println!("cargo::rerun-if-env-changed={}", payloads::VARIABLE);

    let native = env::var("TARGET").expect("cargo sets TARGET");
    let chosen = payloads::choose(&native, toolchain::can_build);
    for payload in &chosen {
        toolchain::require(&payload.triple);
    }
    // Each build ends in a long step on one core. Those of one ABI share a directory, and its lock.
    thread::scope(|scope| {
        for abi in ABIS {
            let of_abi = chosen.iter().filter(move |payload| payload.abi == abi);
            scope.spawn(|| {
                for payload in of_abi {
                    build_one(payload, workspace, out);
                }
            });
        }
    });
    chosen
}

/// Leaves the payload's files in the directory of its name.
fn build_one(payload: &Payload, workspace: &Path, out: &Path) {
    let compiled = compile::compile(payload, workspace, &shared_build_directory(out));
    let directory = out.join(payload.to_string());
    fs::create_dir_all(&directory).expect("cannot make the payload's directory");
    let copy = |file, name| {
        let copied = fs::copy(compiled.products.join(file), directory.join(name));
        copied.expect("cannot copy the payload");
    };
    let parts = compile::Parts::of(payload);
    copy(parts.runtime_file, "runtime");
    if payload.abi == Abi::Stable {
        copy(parts.launcher_file, "launcher");
    }
    let crates = crates::describe(&crates::Build {
        messages: &compiled.messages,
        products: &compiled.products,
        workspace,
        sysroot: &toolchain::sysroot(),
        rust_version: &toolchain::rust_version(),
    });
    fs::write(directory.join("crates.json"), crates.to_string()).expect("cannot list the crates");
}

/// A Rust expression for the slice of payloads. All those of a target have the same launcher.
fn table(payloads: &[Payload]) -> String {
    let mut table = "&[\n".to_owned();
    for payload in payloads {
        let (triple, stable) = (&payload.triple, payload.for_stable_abi());
        let free_threaded = match payload.abi {
            Abi::Stable => None,
            Abi::FreeThreaded(minor) => Some(minor),
        };
        table += &format!(
            "Payload {{
    triple: {triple:?},
    free_threaded: {free_threaded:?},
    launcher: include_bytes!(\"{stable}/launcher\"),
    runtime: include_bytes!(\"{payload}/runtime\"),
    crates: include_str!(\"{payload}/crates.json\"),
}},\n"
        );
    }
    table + "]\n"
}

/// One directory inside cargo's own for all profiles, so that the payload is compiled once.
fn shared_build_directory(out: &Path) -> PathBuf {
    // `out` is `target/PROFILE/build/PACKAGE/out`, or has a triple after `target`.
    let mut directory = out.ancestors().nth(4).unwrap_or(out);
    if directory.ends_with(from_cargo("TARGET")) {
        directory = directory.parent().unwrap_or(directory);
    }
    directory.join("bundle-payload")
}
