//! Scratch projects, and running `packager` and what it builds.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;

/// The real file of the interpreter that the tests bundle and compare with.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    interpreter_of(std::env::var_os("PACKAGER_PYTHON").unwrap_or("python3".into()))
});

/// `named` is a prefix or a program.
pub fn interpreter_of(named: impl AsRef<OsStr>) -> PathBuf {
    let named = Path::new(named.as_ref());
    let program = if named.is_dir() {
        named.join("bin/python3")
    } else {
        named.into()
    };
    let code = "import os, sys; print(os.path.realpath(sys._base_executable))";
    run(Command::new(program).args(["-c", code]))
        .ok()
        .trim()
        .into()
}

/// The paths in a variable that `.ci/run` sets.
pub fn listed_in(variable: &str) -> Vec<PathBuf> {
    let list =
        std::env::var_os(variable).unwrap_or_else(|| panic!("set {variable}, as `.ci/run` does"));
    std::env::split_paths(&list).collect()
}

#[derive(Debug, PartialEq)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(
            self.status.success(),
            "{}\n{}{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self.stdout
    }

    /// Asserts an orderly failure whose message has these words.
    #[track_caller]
    pub fn fails_with(&self, words: &str) {
        assert!(
            self.status.code().is_some_and(|code| code != 0) && self.stderr.contains(words),
            "expected `{words}`: {self:?}"
        );
    }

    #[track_caller]
    pub fn refuses_in_one_line(&self, words: &str) {
        self.fails_with(words);
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
    }
}

pub fn run(command: &mut Command) -> Finished {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Finished {
        status: output.status,
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// A command with a bare environment, which is ended if it hangs.
pub fn bare(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command
        .args(["--foreground", "45"])
        .arg(program)
        .stdin(Stdio::null());
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("LANG", "C.UTF-8")
        .env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// A directory with an `app.toml`, whose output is `out/app` beside it.
pub struct Project {
    scratch: tempfile::TempDir,
    pub python: PathBuf,
}

impl Project {
    pub fn new(config: &str, files: &[(&str, &str)]) -> Self {
        let project = Self {
            scratch: tempfile::tempdir().unwrap(),
            python: PYTHON.clone(),
        };
        // Some tests run the output as another user.
        fs_err::set_permissions(project.scratch.path(), PermissionsExt::from_mode(0o755)).unwrap();
        project.write("app.toml", config);
        files
            .iter()
            .for_each(|(name, text)| _ = project.write(name, text));
        project
    }

    /// A project whose `main.py` has this text. `more` continues the `[app]` table.
    pub fn script(more: &str, text: &str) -> Self {
        Self::new(
            &format!("[app]\nname = 'app'\nscript = 'main.py'\n{more}"),
            &[("main.py", text)],
        )
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.outside("source").join(name)
    }

    /// A path that is not among the sources.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    pub fn output(&self) -> PathBuf {
        self.outside("out/app")
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, contents).unwrap();
        path
    }

    /// `packager build` of one input, with the shared cache.
    pub fn build_command(&self, input: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
        command
            .arg("build")
            .arg(self.path(input))
            .arg("-o")
            .arg(self.output())
            .env("PACKAGER_PYTHON", &self.python);
        command.env(
            "PACKAGER_CACHE_DIR",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"),
        );
        command
    }

    pub fn try_build(&self) -> Finished {
        run(&mut self.build_command("app.toml"))
    }

    #[track_caller]
    pub fn build(&self) -> PathBuf {
        self.try_build().ok();
        self.output()
    }

    #[track_caller]
    pub fn build_and_run(&self) -> Finished {
        run(&mut bare(self.build()))
    }
}

/// Copies with another process: a file that this one has open for writing could not be run by a
/// parallel test.
pub fn copy(from: &Path, to: &Path) -> PathBuf {
    run(Command::new("cp").arg("-RT").arg(from).arg(to)).ok();
    to.into()
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
