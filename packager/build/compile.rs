//! Has Cargo compile one payload.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::payloads::{Abi, Payload};
use crate::toolchain::{self, from_cargo, sysroot};

/// Settings of the outer build that would break, or leak into, code that runs on other machines.
const CLEARED: [&str; 6] = [
    "RUSTFLAGS",
    "RUSTC_WORKSPACE_WRAPPER",
    "CLIPPY_ARGS",
    "PYO3_PYTHON",
    "PYO3_CONFIG_FILE",
    "CARGO_BUILD_BUILD_DIR",
];

/// The launcher for Linux has no thread pointer for a stack protector to read, and no libc to fortify.
const FREESTANDING: &str = " -fno-stack-protector -U_FORTIFY_SOURCE -fcf-protection=none";
/// The launcher for Windows needs no DLL of Visual C++, and both parts share CPython's C library.
const WINDOWS_FLAGS: [&str; 4] = [
    "-Ctarget-feature=+crt-static",
    "-Clink-arg=/NODEFAULTLIB:libucrt.lib",
    "-Clink-arg=/DEFAULTLIB:ucrt.lib",
    "-Clink-arg=/Brepro",
];

/// These leave out zstd's alternative decoders, which would double the launcher's size, and the
/// compressors that would take most of the time to compile.
const C_FLAGS: [&str; 11] = [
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

/// The packages that make a payload, and the files that they give.
pub struct Parts {
    runtime: &'static str,
    launcher: &'static str,
    launcher_feature: &'static str,
    pub runtime_file: &'static str,
    pub launcher_file: &'static str,
}

impl Parts {
    pub fn of(payload: &Payload) -> Self {
        if payload.is_for_windows() {
            return Self {
                runtime: "pyembed-windows-runtime",
                launcher: "pyembed-windows-launcher",
                launcher_feature: "pyembed-windows-launcher/windows",
                runtime_file: "pyembed_windows_runtime.dll",
                launcher_file: "windows-launcher.exe",
            };
        }
        Self {
            runtime: "pyembed-runtime",
            launcher: "pyembed-launcher",
            launcher_feature: "pyembed-launcher/freestanding",
            runtime_file: "libpyembed_runtime.so",
            launcher_file: "launcher",
        }
    }
}

pub struct Compiled {
    /// The directory that has the runtime, and for the stable ABI the launcher too.
    pub products: PathBuf,
    /// What Cargo says that it has built.
    pub messages: String,
}

/// `shared` is the directory for the builds of all payloads.
pub fn compile(payload: &Payload, workspace: &Path, shared: &Path) -> Compiled {
    let parts = Parts::of(payload);
    let mut cargo = Command::new(from_cargo("CARGO"));
    for name in CLEARED {
        cargo.env_remove(name);
    }
    cargo
        .current_dir(workspace)
        .args(["build", "--profile", "payload"])
        .args(["--message-format", "json-render-diagnostics"])
        .args(["--target", &payload.triple, "-p", parts.runtime])
        .env("PYO3_NO_PYTHON", "1")
        .env("CFLAGS", c_flags(payload));
    toolchain::choose_linker(&mut cargo, &payload.triple);
    let directory = match payload.abi {
        Abi::Stable => {
            cargo.args(["-p", parts.launcher, "--features", parts.launcher_feature]);
            shared.to_owned()
        }
        Abi::FreeThreaded(minor) => {
            // In one directory, each configuration of PyO3 would undo the last one's build.
            let directory = shared.join(format!("3.{minor}t"));
            cargo.env("PYO3_CONFIG_FILE", configure_pyo3(&directory, minor));
            directory
        }
    };
    let finished = cargo
        .arg("--target-dir")
        .arg(&directory)
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            rust_flags(payload, workspace, &directory),
        )
        .stderr(Stdio::inherit())
        .output()
        .expect("cannot run cargo");
    assert!(
        finished.status.success(),
        "the launcher and the runtime did not compile for `{payload}`"
    );
    Compiled {
        products: directory.join(&payload.triple).join("payload"),
        messages: String::from_utf8_lossy(&finished.stdout).into_owned(),
    }
}

fn c_flags(payload: &Payload) -> String {
    let mut flags = C_FLAGS.join(" ");
    if !payload.is_for_windows() {
        flags += FREESTANDING;
    }
    if payload.triple.starts_with("aarch64") {
        // These helpers ask libc about the CPU, and the launcher has none.
        flags += " -mno-outline-atomics";
    }
    flags
}

/// Describes free-threaded CPython 3.`minor` in a file, so that none need be installed.
fn configure_pyo3(directory: &Path, minor: u32) -> PathBuf {
    let text = format!(
        "implementation=CPython\nversion=3.{minor}\nshared=true\npointer_width=64\n\
         build_flags=Py_GIL_DISABLED\nsuppress_build_script_link_lines=true\n"
    );
    let path = directory.join("pyo3.txt");
    // A new date on the file would have PyO3 compiled again.
    if !fs::read_to_string(&path).is_ok_and(|written| written == text) {
        fs::create_dir_all(directory).expect("cannot make the payload's directory");
        fs::write(&path, text).expect("cannot configure PyO3");
    }
    path
}

/// Flags that keep this machine's paths out of the payload, joined as Cargo wants them.
fn rust_flags(payload: &Payload, workspace: &Path, build_directory: &Path) -> String {
    let mut private = vec![workspace.to_owned()];
    private.extend(cargo_home());
    private.push(sysroot());
    private.push(build_directory.to_owned());
    let mut flags: Vec<_> = private
        .iter()
        .map(|path| format!("--remap-path-prefix={}=", path.display()))
        .collect();
    if payload.is_for_windows() {
        flags.extend(WINDOWS_FLAGS.map(str::to_owned));
    }
    flags.join("\x1f")
}

fn cargo_home() -> Option<PathBuf> {
    match env::var_os("CARGO_HOME") {
        Some(directory) => Some(directory.into()),
        None => Some(env::home_dir()?.join(".cargo")),
    }
}
