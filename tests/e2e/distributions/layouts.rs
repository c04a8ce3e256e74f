//! The ELF reader and the library loader, on what linkers, BOLT, patchelf and strip really produce.

use std::path::Path;
use std::process::Command;

use pyembed_format::elf::Elf;

use super::fixtures::Prefix;
use crate::harness::{PYTHON, Project, bare, copy, run};

const CALL_EACH: &str = "import ctypes, glob, os\n\
    for path in sorted(glob.glob(os.path.dirname(__file__) + '/made/*-shared')):\n    \
        print(os.path.basename(path), ctypes.CDLL(path).answer())";

/// Everything that the reader takes from the string table must be what `readelf` finds.
fn compare_with_readelf(path: &Path) {
    let bytes = fs_err::read(path).unwrap();
    let elf = Elf::parse(&bytes).unwrap_or_else(|reason| panic!("{}: {reason}", path.display()));
    let dump = run(Command::new("readelf")
        .args(["--wide", "--dynamic"])
        .arg(path)
        .env("LC_ALL", "C"))
    .stdout;
    let listed = |label: &str| -> Vec<&str> {
        dump.lines()
            .filter_map(|line| line.split_once(label)?.1.strip_suffix(']'))
            .collect()
    };
    let text = |bytes| str::from_utf8(bytes).unwrap();
    assert_eq!(
        elf.needed().map(text).collect::<Vec<_>>(),
        listed("Shared library: ["),
        "{}",
        path.display()
    );
    let directories: Vec<_> = listed("Library rpath: [")
        .iter()
        .flat_map(|path| path.split(':'))
        .collect();
    assert_eq!(
        elf.search_path().map(text).collect::<Vec<_>>(),
        directories,
        "{}",
        path.display()
    );
    let mut versions = elf.needs().flat_map(|(_, versions)| versions);
    assert!(
        versions.any(|version| elf.string(version.name.get().into()) == b"BASE_1"),
        "{}",
        path.display()
    );
}

#[test]
#[ignore = "needs BOLT, lld, llvm-strip and patchelf"]
fn every_layout_is_read_and_loaded() {
    let mut project = Project::script("sources = ['.']", CALL_EACH);
    let work = project.outside("work");
    fs_err::create_dir(&work).unwrap();
    run(Command::new("sh")
        .args(["-c", include_str!("layouts.sh")])
        .current_dir(&work))
    .ok();
    for entry in fs_err::read_dir(work.join("made")).unwrap() {
        compare_with_readelf(&entry.unwrap().path());
    }

    copy(&work.join("made"), &project.path("made"));
    let stock = run(bare(&*PYTHON)
        .arg(project.path("main.py"))
        .env("LD_LIBRARY_PATH", work.join("lib")))
    .ok();
    assert_eq!(stock.matches(" 42\n").count(), 14, "{stock}");
    // The build has to find this one among the distribution's libraries.
    let prefix = Prefix::like(&PYTHON, project.outside("python"));
    copy(
        &work.join("lib/libbase.so"),
        &prefix.root.join("lib/libbase.so"),
    );
    project.python = prefix.python;
    assert_eq!(project.build_and_run().ok(), stock);
}
