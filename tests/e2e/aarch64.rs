//! Bundles for aarch64, under qemu-user, with stock aarch64 CPython as the oracle.

mod host;
mod slow;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Finished, Project, copy, repository, run};
use host::{Host, PAGE_SIZES, TOOLCHAIN};

const SIGILL: i32 = 4;
/// The last of these replaces the process.
const WORK: [&str; 6] = [
    "native_modules",
    "child",
    "placed_file",
    "writable_file",
    "raw_system_call",
    "arguments_on_the_stack",
];

static APP: LazyLock<App> = LazyLock::new(|| App::build("default", ""));
static STOCK_WORK: LazyLock<String> = LazyLock::new(|| APP.stock(&Host::usual(), &WORK).ok());

/// `aarch64/main.py`, in a directory that stays, since a static is never dropped.
struct App {
    sources: PathBuf,
    bundle: PathBuf,
}

impl App {
    /// `options` continue the `[bundle]` table.
    fn build(name: &str, options: &str) -> Self {
        let config = format!("sources = ['.']\n[bundle]\nwritable = ['state.txt']\n{options}");
        let project = Project::script(&config, include_str!("aarch64/main.py"));
        project.write("note.txt", "a note\n");
        project.write("state.txt", "shipped");
        compile_library(&project.path("guarded.so"), &[]);

        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("aarch64-{name}"));
        let _ = fs_err::remove_dir_all(&directory);
        fs_err::create_dir_all(&directory).unwrap();
        Self {
            bundle: copy(&host::build(&project), &directory.join("app")),
            sources: copy(&project.path(""), &directory.join("sources")),
        }
    }

    fn run(&self, host: &Host, work: &[&str]) -> Finished {
        let home = tempfile::tempdir().unwrap();
        run(host
            .command(&self.bundle)
            .args(work)
            .env("HOME", home.path()))
    }

    fn stock(&self, host: &Host, work: &[&str]) -> Finished {
        let scratch = tempfile::tempdir().unwrap();
        let script = copy(&self.sources, scratch.path()).join("main.py");
        run(host.command(host::python()).arg(script).args(work))
    }
}

fn compile_library(output: &Path, options: &[&str]) {
    run(Command::new(format!("{TOOLCHAIN}gcc"))
        .args(["-shared", "-nostdlib", "-o"])
        .arg(output)
        .arg(repository().join("tests/e2e/aarch64/guarded.S"))
        .args(options))
    .ok();
}

#[test]
#[ignore = "needs the aarch64 toolchain and qemu"]
fn one_file_runs_on_every_page_size() {
    for size in PAGE_SIZES {
        let work = [&["machine", "mapped_in_place"], &WORK[..]].concat();
        let printed = APP.run(&Host::with_pages(size), &work).ok();
        assert_eq!(printed, format!("aarch64 {size}\nTrue\n{}", *STOCK_WORK));
    }
}

#[test]
#[ignore = "needs the aarch64 toolchain and qemu"]
fn one_file_runs_on_every_glibc() {
    for host in Host::with_each_glibc() {
        assert_eq!(APP.run(&host, &WORK).ok(), *STOCK_WORK, "{host:?}");
    }
}

#[test]
#[ignore = "needs the aarch64 toolchain and qemu"]
fn branches_are_protected_as_on_stock() {
    let host = Host {
        has_branch_protection: true,
        ..Host::usual()
    };
    assert_eq!(APP.run(&host, &WORK).ok(), *STOCK_WORK);
    for fault in ["unpadded", "unpadded_in_loader"] {
        let work = ["padded", fault];
        for finished in [APP.stock(&host, &work), APP.run(&host, &work)] {
            assert_eq!(finished.stdout, "7\n", "{finished:?}");
            assert_eq!(finished.status.signal(), Some(SIGILL), "{fault}");
        }
    }
    // So it is the protection that stops them.
    APP.run(&Host::usual(), &["unpadded", "unpadded_in_loader"])
        .ok();
}

#[test]
#[ignore = "needs the aarch64 toolchain, qemu and a package index"]
fn numpy_cryptography_and_a_pool_work_on_the_largest_pages() {
    let config = "requirements = ['numpy', 'cryptography']\n[startup]\nimage = true";
    let project = Project::script(config, include_str!("aarch64/packages.py"));
    let warnings = run(&mut host::build_command(&project)).stderr;
    assert!(warnings.contains("`image` does not apply"), "{warnings}");
    let printed = run(&mut Host::with_pages(65536).command(project.output())).ok();
    assert_eq!(printed, include_str!("aarch64/packages.txt"));
}
