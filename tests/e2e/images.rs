//! Starts from an image, beside stock CPython. The cases are in `images/cases.py`.

mod keeping;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{PYTHON, Project, interpreter_of, listed_in, repository, run};

const IMAGE: &str = "[startup]\nimage = true";
const FAST_EXIT: &str = "[startup]\nimage = true\nfast-exit = true";
/// Between them, these meet each part of a process that is restored or repaired.
const BROADEST: [&str; 6] = [
    "nothing",
    "process",
    "undrawn",
    "finaliser",
    "locks",
    "kept_clock",
];
const WITH_PACKAGES: [&str; 8] = [
    "numpy",
    "numpy_drawn",
    "numpy_seeded",
    "rich",
    "pydantic",
    "dateutil",
    "dateutil_used",
    "urllib3",
];

fn checker() -> Command {
    let mut command = Command::new(&*PYTHON);
    command
        .arg("-B")
        .arg(repository().join("tests/e2e/images/check.py"));
    command
}

/// `settings` continue the `[app]` table.
fn build_cases(python: &Path, settings: &str) -> Project {
    let mut project = Project::script(&format!("sources = ['.']\n{settings}"), "");
    project.python = python.into();
    run(checker().arg("write").arg(project.path(""))).ok();
    project.build();
    project
}

/// With no names, it checks every case that needs no package.
fn check_beside(stock: &Path, project: &Project, names: &[&str]) {
    let mut command = checker();
    command
        .arg("run")
        .arg(project.path(""))
        .arg(stock)
        .arg(project.output());
    let finished = run(command.args(names));
    assert!(
        finished.status.success(),
        "{}\n{}{}",
        stock.display(),
        finished.stdout,
        finished.stderr
    );
}

fn check(python: &Path, settings: &str, names: &[&str]) {
    check_beside(python, &build_cases(python, settings), names);
}

fn check_packages(python: &Path, requirements: &[&str]) {
    let project = build_cases(python, &format!("requirements = {requirements:?}\n{IMAGE}"));
    let environment = project.outside("venv");
    run(Command::new(python)
        .args(["-m", "venv", "--without-pip"])
        .arg(&environment))
    .ok();
    let stock = environment.join("bin/python");
    run(Command::new("uv")
        .args(["pip", "install", "--compile-bytecode", "--python"])
        .arg(&stock)
        .args(requirements))
    .ok();
    check_beside(&stock, &project, &WITH_PACKAGES);
}

fn interpreters() -> Vec<PathBuf> {
    listed_in("PACKAGER_TEST_PYTHONS")
        .iter()
        .map(interpreter_of)
        .collect()
}

fn conda() -> PathBuf {
    interpreter_of(&listed_in("PACKAGER_TEST_CONDA")[0])
}

#[test]
#[ignore = "needs Linux 5.11 and conda-forge's Python"]
fn an_import_that_reads_its_surroundings_sees_what_it_would_on_stock() {
    check(&conda(), IMAGE, &[]);
}

#[test]
#[ignore = "needs Linux 5.11 and the interpreters that `.ci/run` installs"]
fn every_interpreter_resumes() {
    for python in interpreters() {
        check(&python, FAST_EXIT, &BROADEST);
    }
}

#[test]
#[ignore = "needs Linux 5.11, conda-forge's Python, uv and a package index"]
fn popular_packages_are_imported_whole() {
    // The last releases that the table names. A later one rightly ends the image sooner.
    let newest = [
        "numpy==2.6.*",
        "rich==15.0.*",
        "pydantic",
        "pydantic-core==2.50.*",
        "python-dateutil==4.0.*",
        "urllib3",
    ];
    check_packages(&conda(), &newest);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "takes minutes"]
    fn every_case_holds_on_every_interpreter() {
        for python in interpreters() {
            check(&python, FAST_EXIT, &[]);
        }
    }

    #[test]
    #[ignore = "takes minutes"]
    fn files_may_be_compressed_or_on_disk() {
        for option in ["compression = 'max'", "files = 'disk'"] {
            check(&conda(), &format!("{IMAGE}\n[bundle]\n{option}"), &[]);
        }
    }

    #[test]
    #[ignore = "installs old packages"]
    fn the_table_holds_for_the_first_release_that_it_names() {
        let oldest = [
            "numpy==1.26.0",
            "rich==13.0.0",
            "pydantic==2.5.0",
            "python-dateutil==2.8.0",
            "urllib3<2",
        ];
        check_packages(Path::new("/usr/bin/python3.11"), &oldest);
    }
}
