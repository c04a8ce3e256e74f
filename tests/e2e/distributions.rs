//! Other interpreters, and the ways in which they arrive.

pub mod fixtures;
mod layouts;
mod standalone;

use std::process::Command;

use self::fixtures::{serve_once, sha256};
use crate::harness::{Project, bare, interpreter_of, listed_in, run};
use crate::parity::{MODULES, check_fast_exit, check_leftovers};
use crate::sample::Sample;

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn every_interpreter_behaves_as_it_does_from_disk() {
    for (number, python) in listed_in("PACKAGER_TEST_PYTHONS").iter().enumerate() {
        println!("{}", python.display());
        let sample = Sample::build(&format!("python-{number}"), &interpreter_of(python), "");
        MODULES
            .iter()
            .for_each(|module| sample.check_module(module, |_| {}));
        check_leftovers(&sample);
        check_fast_exit(&format!("python-{number}-fast-exit"), &sample.python);
    }
}

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn a_downloaded_archive_is_bundled() {
    let project = Project::script(
        "",
        "import ssl, sys, zoneinfo; print(sys.prefix, zoneinfo.TZPATH[0])",
    );
    let archive = project.outside("python.tar.zst");
    let mut tar = Command::new("tar");
    tar.args([
        "--zstd",
        "--exclude=__pycache__",
        "--exclude=*.a",
        "--transform=s,^[.],python,S",
        "-cf",
    ])
    .arg(&archive);
    run(tar
        .arg("-C")
        .arg(&listed_in("PACKAGER_TEST_CONDA")[0])
        .arg("."))
    .ok();
    let bytes = fs_err::read(archive).unwrap();
    let hash = sha256(&bytes);
    let url = format!("{}/python.tar.zst", serve_once(bytes));
    project.write(
        "app.toml",
        format!("[app]\nscript = 'main.py'\n[python]\ndistribution = '{url}'\nsha256 = '{hash}'"),
    );
    run(project
        .build_command("app.toml")
        .env_remove("PACKAGER_PYTHON"))
    .ok();
    assert_eq!(
        run(&mut bare(project.output())).ok(),
        "/__bundle__ /__bundle__/share/zoneinfo\n"
    );
}
