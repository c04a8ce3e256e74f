//! A library of `python/app.py`, and hosts that link it or open it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Finished, PYTHON, Project, bare, copy, repository, run};

const CONFIG: &str = "[app]
name = 'app'
sources = ['.']
entry = 'app:main'
environment = { APP_DEFAULT = 'default' }
";

/// Built once, and left in Cargo's directory for the next run to replace.
pub static DEFAULT: LazyLock<Hosts> = LazyLock::new(|| Hosts::build("default", &PYTHON, ""));

/// Has the hosts and `reader.so`, none of which depends on the Python in the library.
static COMPILED: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = fresh_directory("compiled");
    compile(
        &directory,
        "c++",
        "reader.cpp",
        "-shared -fPIC -o reader.so",
    );
    compile(&directory, "cc", "opener.c", "-ldl -o opener");
    compile(&directory, "c++", "host.cpp", "-c -fPIC -Wall -Werror");
    directory
});

pub fn source(name: &str) -> PathBuf {
    repository().join("tests/e2e/library").join(name)
}

fn fresh_directory(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("library-{name}"));
    if directory.exists() {
        fs_err::remove_dir_all(&directory).unwrap();
    }
    fs_err::create_dir_all(&directory).unwrap();
    directory
}

fn compile(directory: &Path, compiler: &str, file: &str, options: &str) {
    let mut command = Command::new(compiler);
    command.arg(source(file)).args(options.split(' '));
    command.arg("-I").arg(repository().join("pyembed/library"));
    run(command.current_dir(directory)).ok();
}

/// `packager build --library`, whose output is `libapp.so` in `directory`.
pub fn build_library(project: &Project, directory: &Path) -> Finished {
    let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
    command.args(["build", "--library"]).arg(project.path(""));
    command.arg("-o").arg(directory.join("libapp.so"));
    run(with_test_settings(&mut command, &project.python))
}

pub fn with_test_settings<'a>(command: &'a mut Command, python: &Path) -> &'a mut Command {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    command
        .env("PACKAGER_PYTHON", python)
        .env("PACKAGER_CACHE_DIR", cache)
}

pub struct Hosts {
    pub directory: PathBuf,
}

impl Hosts {
    /// `more` continues the `[app]` table.
    pub fn build(name: &str, python: &Path, more: &str) -> Self {
        let mut project = Project::new(&format!("{CONFIG}{more}"), &[]);
        project.python = python.to_owned();
        copy(&source("python"), &project.path(""));
        copy(&COMPILED.join("reader.so"), &project.path("reader.so"));
        let directory = fresh_directory(name);
        build_library(&project, &directory).ok();

        copy(&COMPILED.join("opener"), &directory.join("opener"));
        for output in ["-o host", "-shared -o host.so"] {
            let mut linker = Command::new("c++");
            linker.arg(COMPILED.join("host.o")).args(output.split(' '));
            linker.args(["-L.", "-lapp", "-Wl,-rpath,$ORIGIN", "-pthread", "-ldl"]);
            run(linker.current_dir(&directory)).ok();
        }
        Self { directory }
    }

    /// A copy that a test may damage.
    pub fn copy(&self, name: &str) -> Self {
        let directory = copy(&self.directory, &fresh_directory(name));
        Self { directory }
    }

    pub fn library(&self) -> PathBuf {
        self.directory.join("libapp.so")
    }

    /// `program` is `host` or `opener`. The words of `steps` are separated by `|`.
    pub fn command(&self, program: &str, steps: &str) -> Command {
        let mut command = bare(self.directory.join(program));
        command.args(steps.split('|')).current_dir(&self.directory);
        command.env("XDG_CACHE_HOME", self.directory.join("cache"));
        command
    }

    /// What the steps print, which must be the same whether the library is linked or opened.
    #[track_caller]
    pub fn output(&self, steps: &str) -> String {
        let [linked, opened] = ["host", "opener"].map(|it| run(&mut self.command(it, steps)));
        assert_eq!(linked, opened);
        assert_eq!(linked.stderr, "");
        linked.ok()
    }
}
