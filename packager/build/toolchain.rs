//! The compilers at hand, and the targets that they can build for.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn from_cargo(variable: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| panic!("cargo sets {variable}"))
}

pub fn sysroot() -> PathBuf {
    ask_rustc(&["--print", "sysroot"]).into()
}

pub fn rust_version() -> String {
    let banner = ask_rustc(&["--version"]);
    let version = banner.split(' ').nth(1);
    version.expect("rustc prints its version").to_owned()
}

fn ask_rustc(arguments: &[&str]) -> String {
    let printed = Command::new(from_cargo("RUSTC"))
        .args(arguments)
        .output()
        .expect("cannot run rustc");
    String::from_utf8_lossy(&printed.stdout).trim().into()
}

/// Whether there is both a standard library and a C compiler for `triple`.
pub fn can_build(triple: &str) -> bool {
    let has_compiler = from_cargo("HOST") == triple || cross_compiler(triple).is_some();
    let libraries = ask_rustc(&["--print", "target-libdir", "--target", triple]);
    has_compiler && Path::new(&libraries).is_dir()
}

/// Fails the build, with the remedy, unless [`can_build`].
pub fn require(triple: &str) {
    assert!(
        from_cargo("TARGET") == triple || can_build(triple),
        "there is no toolchain for `{triple}`\n\
         hint: install Rust's standard library and a C compiler for it, as `docs/targets.md` says",
    );
}

/// Has Cargo link with the cross compiler, unless the user has chosen a linker.
pub fn choose_linker(cargo: &mut Command, triple: &str) {
    let triple_in_name = triple.to_uppercase().replace('-', "_");
    let variable = format!("CARGO_TARGET_{triple_in_name}_LINKER");
    println!("cargo::rerun-if-env-changed={variable}");
    if from_cargo("HOST") != triple
        && env::var_os(&variable).is_none()
        && let Some(compiler) = cross_compiler(triple)
    {
        cargo.env(variable, compiler);
    }
}

/// The one that the `cc` crate will use.
fn cross_compiler(triple: &str) -> Option<OsString> {
    let variable = compiler_variable(triple);
    println!("cargo::rerun-if-env-changed={variable}");
    let compiler = env::var_os(variable).unwrap_or_else(|| usual_compiler(triple).into());
    let starts = Command::new(&compiler).arg("--version").output().is_ok();
    starts.then_some(compiler)
}

fn compiler_variable(triple: &str) -> String {
    format!("CC_{}", triple.replace('-', "_"))
}

fn usual_compiler(triple: &str) -> String {
    format!("{}-gcc", triple.replace("-unknown", ""))
}
