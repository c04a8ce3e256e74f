//! Builds crates that embed Python. They share one target directory, so that their dependencies
//! compile once.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// What the manual has in place of the repository's address.
const PLACEHOLDER_URL: &str = "https://example.com/packager.git";

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("embedding")
        .join(name)
}

pub fn pythons() -> Vec<PathBuf> {
    let list = std::env::var_os("PACKAGER_TEST_STATIC_PYTHONS").filter(|list| !list.is_empty()).expect(
        "set `PACKAGER_TEST_STATIC_PYTHONS` to interpreters or prefixes with a static libpython, separated by colons",
    );
    std::env::split_paths(&list).collect()
}

#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && stderr.is_empty(),
        "{command:?}: {}\n{stderr}",
        output.status
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Leaves a file alone if it is as wanted, so that Cargo sees no change.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    if !fs::read(path).is_ok_and(|current| current == contents.as_ref()) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}

/// The URL of a git repository of the working tree. The same files give the same commit.
static GIT_URL: LazyLock<String> = LazyLock::new(|| {
    let directory = scratch("repository.git");
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir_all(&directory).unwrap();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(REPOSITORY)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            let identity = [
                ("NAME", "test"),
                ("EMAIL", "test@example.com"),
                ("DATE", "2020-01-01T00:00:00Z"),
            ];
            git.envs(identity.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
        }
        stdout_of(
            git.env("GIT_DIR", &directory)
                .env("GIT_WORK_TREE", ".")
                .args(arguments),
        );
    };
    git(&["init", "--quiet", "--initial-branch=main"]);
    git(&["add", "Cargo.toml", "Cargo.lock", "packager", "pyembed"]);
    git(&["commit", "--quiet", "--message=Working tree"]);
    format!("file://{}", directory.display())
});

/// The code blocks of the manual whose first line is a comment with a file's name.
pub fn files_of_manual() -> Vec<(&'static str, &'static str)> {
    let blocks = include_str!("../../docs/embedding.md")
        .split("```")
        .skip(1)
        .step_by(2);
    let file = |block: &'static str| {
        let (first, contents) = block.split_once('\n')?.1.split_once('\n')?;
        Some((
            first
                .strip_prefix("# ")
                .or_else(|| first.strip_prefix("// "))?,
            contents,
        ))
    };
    blocks.filter_map(file).collect()
}

/// The right to build. A build's output is only valid until the next.
pub struct Builder {
    _turn: MutexGuard<'static, ()>,
}

impl Builder {
    pub fn wait() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    /// Makes a crate with the manual's `Cargo.toml`, which depends on this repository by git URL.
    pub fn create(&self, name: &str, files: &[(&str, &str)]) -> PathBuf {
        let directory = scratch(name);
        let manual = files_of_manual();
        let (_, manifest) = manual
            .iter()
            .find(|(path, _)| *path == "Cargo.toml")
            .unwrap();
        let manifest = manifest
            .replace(PLACEHOLDER_URL, &GIT_URL)
            .replace("\"greeter\"", &format!("{name:?}"));
        write(&directory.join("Cargo.toml"), manifest + "\n[workspace]\n");
        for (path, contents) in files.iter().filter(|(path, _)| *path != "Cargo.toml") {
            write(&directory.join(path), contents);
        }
        // The example's lock has the same versions of other crates, and no commit of an earlier
        // run.
        fs::copy(
            Path::new(REPOSITORY).join("examples/embed/Cargo.lock"),
            directory.join("Cargo.lock"),
        )
        .unwrap();
        directory
    }

    pub fn cargo_build(
        &self,
        directory: &Path,
        python: impl AsRef<OsStr>,
        options: &[&str],
    ) -> Output {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(directory)
            .args(["build", "--release", "--color=never"])
            .args(options);
        cargo
            .env("CARGO_TARGET_DIR", scratch("host/target"))
            .env("PACKAGER_PYTHON", python);
        cargo
            .env(
                "PACKAGER_CACHE_DIR",
                Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
            )
            .output()
            .unwrap()
    }

    /// Returns the program, which has the name of its directory, after copying it to `label`.
    pub fn build(&self, directory: &Path, python: &Path, options: &[&str], label: &str) -> PathBuf {
        let output = self.cargo_build(directory, python, options);
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && !log.contains("warning"),
            "with {}:\n{log}",
            python.display()
        );
        let program = scratch("programs").join(label);
        fs::create_dir_all(scratch("programs")).unwrap();
        // A file that this process had open for writing could be inherited by a child, and then not
        // be run.
        stdout_of(
            Command::new("cp")
                .arg(scratch("host/target/release").join(directory.file_name().unwrap()))
                .arg(&program),
        );
        program
    }
}

/// Runs a program where glibc's libraries are the only files.
pub fn on_bare_host(program: &Path) -> Command {
    let mut command = Command::new("bwrap");
    command.args([
        "--unshare-all",
        "--die-with-parent",
        "--clearenv",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
    ]);
    let libraries = [
        "c.so.6",
        "m.so.6",
        "dl.so.2",
        "pthread.so.0",
        "rt.so.1",
        "util.so.1",
    ];
    for name in libraries {
        for directory in ["/lib/x86_64-linux-gnu", "/lib64"] {
            let path = format!("{directory}/lib{name}");
            command.args(["--ro-bind-try", &path, &path]);
        }
    }
    command.args([
        "--ro-bind",
        "/lib64/ld-linux-x86-64.so.2",
        "/lib64/ld-linux-x86-64.so.2",
    ]);
    command
        .arg("--ro-bind")
        .arg(program)
        .args(["/program", "--remount-ro", "/", "/program"]);
    command
}
