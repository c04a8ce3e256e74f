//! Each kind of lock. Those in `locked/` hold older releases than their ranges allow.

use std::process::Command;

use super::{listing, output_of, packager, project, try_build};
use crate::harness::{PYTHON, Project, run};

const PYPROJECT: &str = include_str!("locked/pyproject.toml");
const PIPFILE: &str = include_str!("locked/Pipfile");
const POETRY_LOCK: &str = include_str!("locked/poetry.lock");
const PDM_LOCK: &str = include_str!("locked/pdm.lock");
const PIPFILE_LOCK: &str = include_str!("locked/Pipfile.lock");

/// How the hashes of six's wheel and source archive start.
const HASHES: [&str; 2] = ["sha256:8b74", "sha256:3063"];
const CHOICES: &str = "--extra urls --group deploy";
const EVERYTHING: &str = "iniconfig=2.0.0 mdurl=0.1.1 six=1.15.0 tally=1.2";

#[track_caller]
fn check_hashes_count(project: &Project, name: &str, lock: &str) {
    let forged = lock.replace(HASHES[0], "sha256:0000");
    project.write(name, forged.replace(HASHES[1], "sha256:1111"));
    try_build(project, "").fails_with("mismatch");
    project.write(name, lock);
}

fn uv(project: &Project, words: &str) {
    let mut command = Command::new("uv");
    command.args(words.split(' ')).arg("--python").arg(&*PYTHON);
    run(command.current_dir(project.path(""))).ok();
}

#[test]
#[ignore = "installs Poetry"]
fn poetrys_lock_is_honoured_and_exported_once() {
    let project = project(&[("pyproject.toml", PYPROJECT), ("poetry.lock", POETRY_LOCK)]);
    assert_eq!(listing(&project, CHOICES, "count"), EVERYTHING);

    // A rebuild runs neither uv nor Poetry.
    project.write("more.py", "");
    let rebuilt = run(packager(&project, &format!("build -v {CHOICES}")).env("UV", "absent"));
    assert!(
        !rebuilt.stderr.contains("Running poetry"),
        "{}",
        rebuilt.stderr
    );
    rebuilt.ok();

    check_hashes_count(&project, "poetry.lock", POETRY_LOCK);
    project.write("pyproject.toml", PYPROJECT.replace("1.15", "1.16"));
    try_build(&project, "").fails_with("hint: run `poetry lock`");
    project.write("poetry.lock", format!("\u{feff}{POETRY_LOCK}"));
    try_build(&project, "").fails_with("no byte order mark");
}

#[test]
#[ignore = "installs PDM"]
fn pdms_lock_is_honoured() {
    let project = project(&[("pyproject.toml", PYPROJECT), ("pdm.lock", PDM_LOCK)]);
    assert_eq!(listing(&project, CHOICES, "count"), EVERYTHING);
    check_hashes_count(&project, "pdm.lock", PDM_LOCK);
    project.write("pyproject.toml", PYPROJECT.replace("1.15", "1.16"));
    try_build(&project, "").fails_with("hint: run `pdm lock`");
    // The project has its three files and `dist`, and nothing of PDM's.
    assert_eq!(fs_err::read_dir(project.path("")).unwrap().count(), 4);
}

#[test]
#[ignore = "installs PDM"]
fn a_lock_that_cannot_be_exported_gets_a_warning() {
    let too_old = PDM_LOCK.replace("\"inherit_metadata\"", "\"cross_platform\"");
    let project = project(&[
        ("pyproject.toml", &PYPROJECT.replace(">=1.15", "==1.16.0")),
        ("pdm.lock", &too_old),
        ("Pipfile.lock", PIPFILE_LOCK),
    ]);
    let said = try_build(&project, "").stderr;
    for words in [
        "pdm.lock` is not used, because `pdm export --prod` failed",
        "hint: run `pdm export --prod > requirements.txt`",
        "Pipfile.lock` is not used, because there is no `Pipfile`",
    ] {
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(output_of(&project, "count"), "six=1.16.0 tally=1.2");
}

#[test]
#[ignore = "installs Pipenv"]
fn a_pipfile_works_with_its_lock_and_without() {
    let project = project(&[("Pipfile", &PIPFILE.replace(">=1.15", "==1.16.0"))]);
    run(&mut packager(&project, "init")).ok();
    assert_eq!(listing(&project, "", "source"), "six=1.16.0");

    let saved_on_windows = format!("\u{feff}{}", PIPFILE_LOCK.replace('\n', "\r\n"));
    project.write("Pipfile.lock", saved_on_windows);
    try_build(&project, "").fails_with("hint: run `pipenv lock`");
    project.write("Pipfile", PIPFILE);
    assert_eq!(
        listing(&project, "--group dev,deploy", "source"),
        "iniconfig=2.0.0 mdurl=0.1.1 six=1.15.0"
    );
    check_hashes_count(&project, "Pipfile.lock", PIPFILE_LOCK);
}

#[test]
#[ignore = "needs uv"]
fn a_workspaces_lock_and_a_standard_one_have_extras_and_groups() {
    let pinned = PYPROJECT
        .replace(">=1.15", "==1.15.0")
        .replace("\"mdurl\"", "\"mdurl==0.1.1\"")
        .replace("\"iniconfig\"", "\"iniconfig==2.0.0\"");
    let project = project(&[
        ("pyproject.toml", &pinned),
        (
            "../pyproject.toml",
            "tool.uv.workspace.members = ['source']",
        ),
    ]);
    uv(&project, "lock");
    project.write("pyproject.toml", PYPROJECT);
    uv(
        &project,
        &format!("export {CHOICES} --output-file ../pylock.toml"),
    );
    assert_eq!(listing(&project, CHOICES, "count"), EVERYTHING);

    project.write("../uv.lock", "<<<<<<< HEAD");
    try_build(&project, "").fails_with("uv.lock");

    fs_err::remove_file(project.outside("uv.lock")).unwrap();
    fs_err::rename(project.outside("pylock.toml"), project.path("pylock.toml")).unwrap();
    assert_eq!(listing(&project, CHOICES, "count"), EVERYTHING);
    let more = PYPROJECT.replace("\"iniconfig\"", "\"iniconfig>=2.1\"");
    project.write("pyproject.toml", more);
    try_build(&project, CHOICES).fails_with("does not satisfy the dependencies");
}
