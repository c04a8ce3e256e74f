//! Distributions that a test may alter, and a mirror to serve them as the default download.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::Digest;

use crate::harness::{Project, copy, repository, run};

/// A prefix with its own copy of an interpreter, and links to the rest of that one's installation.
pub struct Prefix {
    pub root: PathBuf,
    pub python: PathBuf,
    pub stdlib: PathBuf,
}

impl Prefix {
    pub fn like(python: &Path, root: PathBuf) -> Self {
        let code = "import os; print(os.path.dirname(os.__file__))";
        let original = PathBuf::from(run(Command::new(python).args(["-c", code])).ok().trim());
        let stdlib = root.join("lib").join(original.file_name().unwrap());
        link_children(original.parent().unwrap(), &root.join("lib"), |name| {
            name.contains(".so")
        });
        link_children(&original, &stdlib, |name| {
            !["site-packages", "__pycache__"].contains(&name)
        });
        fs_err::create_dir(root.join("bin")).unwrap();
        Self {
            python: copy(python, &root.join("bin/python3")),
            root,
            stdlib,
        }
    }

    /// Adds a line to a file of the standard library, leaving the original alone.
    pub fn append(&self, name: &str, line: &str) {
        let path = self.stdlib.join(name);
        let text = fs_err::read_to_string(&path).unwrap();
        let directory = path.parent().unwrap();
        if let Ok(original) = directory.read_link() {
            fs_err::remove_file(directory).unwrap();
            link_children(&original, directory, |name| name != "__pycache__");
        }
        fs_err::remove_file(&path).unwrap();
        fs_err::write(&path, format!("{text}\n{line}\n")).unwrap();
    }

    /// `variables` are keyword arguments that change what `sysconfig` says.
    pub fn configure(&self, variables: &str) {
        let code = "import sysconfig; print(sysconfig._get_sysconfigdata_name())";
        let module = run(Command::new(&self.python).args(["-B", "-c", code])).ok();
        self.append(
            &format!("{}.py", module.trim()),
            &format!("build_time_vars.update({variables})"),
        );
    }
}

fn link_children(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) {
    fs_err::create_dir_all(to).unwrap();
    for entry in fs_err::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        if is_wanted(&entry.file_name().to_string_lossy()) {
            symlink(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    sha2::Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Answers one request with these bytes, and returns the server's URL.
pub fn serve_once(bytes: Vec<u8>) -> String {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        BufReader::new(&client)
            .lines()
            .map(Result::unwrap)
            .find(String::is_empty);
        write!(
            client,
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n",
            bytes.len()
        )
        .unwrap();
        client.write_all(&bytes).unwrap();
    });
    url
}

/// A copy of `packager` with this hash written over the default's, so that the product needs no way
/// to change a pin.
fn packager_pinned_to(hash: &str, project: &Project) -> PathBuf {
    let source = include_str!("../../../packager/src/python/pins.rs");
    let (_, from_pin) = source.split_once("minor: 13,").unwrap();
    let pin = from_pin.split('"').nth(1).unwrap();
    let mut program = fs_err::read(env!("CARGO_BIN_EXE_packager")).unwrap();
    let start = memchr::memmem::find(&program, pin.as_bytes()).unwrap();
    program[start..start + pin.len()].copy_from_slice(hash.as_bytes());
    let written = copy(
        Path::new(env!("CARGO_BIN_EXE_packager")),
        &project.outside("written"),
    );
    fs_err::write(&written, program).unwrap();
    copy(&written, &project.outside("packager"))
}

/// Runs the README's first command with an empty cache and home, and with `archive` as the default
/// download.
pub fn check_first_command(archive: &Path) {
    let project = Project::new("", &[]);
    fs_err::create_dir(project.path("examples")).unwrap();
    copy(
        &repository().join("examples/hello"),
        &project.path("examples/hello"),
    );
    let bytes = fs_err::read(archive).unwrap();
    let packager = packager_pinned_to(&sha256(&bytes), &project);

    let line = include_str!("../../../README.md")
        .lines()
        .find_map(|line| line.strip_prefix("cargo run --release --"));
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("\"$0\" {}", line.unwrap())])
        .arg(packager)
        .current_dir(project.path(""));
    shell
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", project.outside("home"));
    let finished = run(shell.env("PACKAGER_PYTHON_MIRROR", serve_once(bytes)));
    // A note or a warning would mean that another Python stood in, or that the executable was not
    // tried.
    assert!(
        !finished.stderr.contains("note:") && !finished.stderr.contains("warning:"),
        "{}",
        finished.stderr
    );
    assert_eq!(finished.ok(), "Hello, world!\n");
}
