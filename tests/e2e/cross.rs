//! Building for another CPU. `aarch64.rs` tests how the result runs.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::{Project, bare, listed_in, repository, run};

const AARCH64: &str = "aarch64-unknown-linux-gnu";
const X86_64: &str = "x86_64-unknown-linux-gnu";
const SAYS_WHERE: &str = "import platform; print(platform.machine(), platform.python_version())";

fn aarch64_prefix() -> PathBuf {
    listed_in("PACKAGER_TEST_AARCH64_PYTHON").remove(0)
}

fn twin_prefix() -> PathBuf {
    listed_in("PACKAGER_TEST_CONDA").remove(0)
}

fn release() -> String {
    let mut python = Command::new(twin_prefix().join("bin/python3"));
    let banner = run(python.arg("-V")).ok();
    banner.trim().trim_start_matches("Python ").to_owned()
}

/// It reaches no download, and no program but those that `PATH` is later given.
fn build(project: &Project) -> Command {
    let mut command = project.build_command("app.toml");
    command
        .env_remove("PACKAGER_PYTHON")
        .env("PACKAGER_PYTHON_MIRROR", "file:///nowhere")
        .env("UV_PYTHON_INSTALL_DIR", project.outside("pythons"))
        .env("PATH", "/nowhere");
    command
}

fn packager(verb: &str, file: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
    command.arg(verb).arg(file);
    command
}

fn inspect(file: &Path) -> Value {
    serde_json::from_str(&run(packager("inspect", file).arg("--json")).ok()).unwrap()
}

fn emulated(program: &Path) -> Command {
    let mut command = Command::new(repository().join("tests/aarch64/run"));
    command.arg(program);
    command
}

/// Makes both interpreters look as if uv had installed them.
fn install_as_uv_does(project: &Project) {
    let pythons = project.outside("pythons");
    fs_err::create_dir(&pythons).unwrap();
    for (cpu, prefix) in [("aarch64", aarch64_prefix()), ("x86_64", twin_prefix())] {
        let name = format!("cpython-{}-linux-{cpu}-gnu", release());
        std::os::unix::fs::symlink(prefix, pythons.join(name)).unwrap();
    }
}

#[test]
#[ignore = "needs the toolchain and interpreters that `.ci/run` installs"]
fn a_foreign_prefix_is_bundled_with_no_compiler_or_emulator_and_can_be_examined() {
    let project = Project::script("", SAYS_WHERE);
    let mut command = build(&project);
    command.args(["--target", AARCH64, "--python"]);
    command.arg(aarch64_prefix());
    run(&mut command).fails_with(&format!("needs CPython {} for this machine", release()));
    let built = run(command.env("PATH", twin_prefix().join("bin")));
    assert!(!built.stderr.contains("warning"), "{}", built.stderr);
    built.ok();

    let output = project.output();
    let expected = format!("aarch64 {}\n", release());
    assert_eq!(run(&mut emulated(&output)).ok(), expected);

    let summary = inspect(&output);
    assert_eq!(summary["target"], AARCH64);
    let libraries = summary["host"]["libraries"].as_object().unwrap();
    assert!(libraries.is_empty(), "{libraries:?}");
    run(&mut packager("verify", &output)).ok();
    let unpacked = project.outside("unpacked");
    run(packager("extract", &output).arg(&unpacked)).ok();

    // Each library can be mapped in place on a kernel with the largest pages.
    let executable = fs_err::read(&output).unwrap();
    for name in ["bin/python3.13", "lib/libssl.so.3", "lib/libz.so.1"] {
        let library = fs_err::read(unpacked.join(name)).unwrap();
        let mut starts = (0..executable.len()).step_by(64 << 10);
        let is_aligned = starts.any(|start| executable[start..].starts_with(&library));
        assert!(is_aligned, "{name}");
    }
}

#[test]
#[ignore = "needs the toolchain and interpreters that `.ci/run` installs"]
fn several_targets_give_several_files_and_run_builds_for_this_machine() {
    let targets = format!("[bundle]\ntarget = ['{AARCH64}', '{X86_64}']\nstdlib = 'used'");
    let settings = format!("[python]\nversion = '{}'\n{targets}", release());
    let project = Project::script(&settings, SAYS_WHERE);
    install_as_uv_does(&project);
    run(&mut build(&project)).ok();

    let native = format!("x86_64 {}\n", release());
    let output = |target| project.outside(&format!("out/app-{target}"));
    assert_eq!(run(&mut bare(output(X86_64))).ok(), native);
    let foreign = run(&mut emulated(&output(AARCH64))).ok();
    assert_eq!(foreign, format!("aarch64 {}\n", release()));
    assert!(!project.output().exists());

    // The option beats the key, and one target needs no suffix.
    run(build(&project).args(["--target", X86_64])).ok();
    assert_eq!(inspect(&project.output())["target"], X86_64);

    let only_foreign = settings.replace(&format!(", '{X86_64}'"), "");
    project.write(
        "app.toml",
        format!("[app]\nscript = 'main.py'\n{only_foreign}"),
    );
    let mut command = packager("run", &project.path("app.toml"));
    let template = build(&project);
    for (name, value) in template.get_envs() {
        command.env(name, value.unwrap_or_default());
    }
    let ran = run(&mut command);
    assert!(ran.stderr.contains("building for this machine"), "{ran:?}");
    assert_eq!(ran.ok(), native);
}

#[test]
#[ignore = "needs the toolchain and interpreters that `.ci/run` installs"]
fn a_python_for_the_wrong_cpu_is_refused_with_the_remedy() {
    let project = Project::script("", "");
    let attempt = |target: &str, python: PathBuf| {
        run(build(&project)
            .args(["--target", target, "--python"])
            .arg(python))
    };
    attempt(X86_64, aarch64_prefix()).fails_with(&format!("build with `--target {AARCH64}`"));
    attempt(AARCH64, twin_prefix()).fails_with("for x86-64 Linux, and not for aarch64 Linux");
    attempt(AARCH64, project.path("main.py")).fails_with("not a program for aarch64 Linux");
    attempt("riscv64gc-unknown-linux-gnu", twin_prefix()).fails_with(AARCH64);
    run(build(&project).args(["--target", AARCH64]))
        .fails_with("name a prefix or an archive for aarch64 Linux with `--python`");
    assert!(!project.output().exists());
}

mod slow {
    use super::*;

    /// With the ordinary `PATH`, for micromamba and uv.
    fn build_with_tools(project: &Project) -> Command {
        let mut command = build(project);
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    #[test]
    #[ignore = "packs a distribution"]
    fn a_foreign_archive_is_bundled() {
        let project = Project::script("", "import ssl, sys; print(sys.prefix)");
        let archive = project.outside("python.tar");
        let mut tar = Command::new("tar");
        tar.args(["--transform=s,^[.],python,S", "-cf"])
            .arg(&archive);
        run(tar.arg("-C").arg(aarch64_prefix()).arg(".")).ok();
        let mut command = build(&project);
        command.args(["--target", AARCH64, "--python"]).arg(archive);
        run(command.env("PACKAGER_PYTHON", twin_prefix())).ok();
        assert_eq!(run(&mut emulated(&project.output())).ok(), "/__bundle__\n");
    }

    #[test]
    #[ignore = "installs from conda-forge and the index, and needs `PACKAGER_PAYLOADS=all`"]
    fn conda_forge_stands_in_for_both_interpreters() {
        let code = "import docopt, platform, sys, markupsafe._speedups\n\
            print(platform.machine(), sys._is_gil_enabled())";
        let settings = "requirements = ['docopt==0.6.2', 'markupsafe']\n\
            [python]\nfree-threaded = true";
        let project = Project::script(settings, code);
        run(build_with_tools(&project).args(["--target", AARCH64])).ok();
        assert_eq!(
            run(&mut emulated(&project.output())).ok(),
            "aarch64 False\n"
        );
    }
}
