//! A mirror of the pinned packages, apps that carry them, and hosts to run those on.

use std::io::{BufRead as _, BufReader, Write as _};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Project, bare, copy, interpreter_of, listed_in, repository, run};

/// Filled by apt, once for each set of pins.
pub static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debian");
    run(Command::new("bash")
        .arg(repository().join("tests/e2e/carried_glibc/mirror.sh"))
        .arg(repository().join("packager/src/glibc/packages.txt"))
        .arg(&directory))
    .ok();
    directory
});

/// The URL at which those are served on loopback.
static MIRROR: LazyLock<String> = LazyLock::new(|| {
    let packages = &*PACKAGES;
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in server.incoming() {
            answer(&client.unwrap(), packages);
        }
    });
    url
});

fn answer(mut client: &TcpStream, packages: &Path) {
    let lines = BufReader::new(client).lines().map(Result::unwrap);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = request[0].split(' ').nth(1).unwrap().replace("%2B", "+");
    let bytes = fs_err::read(packages.join(&path[1..])).unwrap();
    let length = bytes.len();
    write!(
        client,
        "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n"
    )
    .unwrap();
    client.write_all(&bytes).unwrap();
}

pub fn conda() -> PathBuf {
    interpreter_of(&listed_in("PACKAGER_TEST_CONDA")[0])
}

/// Like the default distribution, it brings no libstdc++, time zones or certificates. It needs
/// glibc 2.35.
pub fn debians_python() -> PathBuf {
    "/usr/bin/python3.11".into()
}

/// A project of the checks. `more` continues the `[app]` table.
pub fn checks(python: PathBuf, more: &str) -> Project {
    let config = format!("sources = ['.']\n{more}");
    let mut project = Project::script(&config, include_str!("main.py"));
    project.python = python;
    run(Command::new("cc")
        .arg(repository().join("tests/e2e/carried_glibc/program.c"))
        .args(["-lm", "-o"])
        .arg(project.path("program")))
    .ok();
    project
}

pub fn build_command(project: &Project) -> Command {
    let mut command = project.build_command("app.toml");
    command.env("PACKAGER_GLIBC_MIRROR", &*MIRROR);
    command
}

#[track_caller]
pub fn build(project: &Project) -> PathBuf {
    run(&mut build_command(project)).ok();
    project.output()
}

/// Builds a project for several tests, which outlive its directory.
pub fn build_to_keep(name: &str, project: &Project) -> PathBuf {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    copy(&build(project), &kept)
}

/// A read-only root with no network, and with nothing but `/proc` until more is added.
#[derive(Clone, Default)]
pub struct Host(Vec<String>);

impl Host {
    pub fn with(mut self, options: &[&str]) -> Self {
        self.0.extend(options.iter().map(ToString::to_string));
        self
    }

    pub fn bind(self, source: &Path, place: &str) -> Self {
        self.with(&["--ro-bind", source.to_str().unwrap(), place])
    }

    /// musl, also under the name of glibc's loader, as with Alpine's `libc6-compat`.
    pub fn musl() -> Self {
        let musl = PACKAGES.join("musl/lib/x86_64-linux-musl/libc.so");
        let loader = "/lib/ld-musl-x86_64.so.1";
        Self::default()
            .bind(&musl, loader)
            .with(&["--symlink", loader, "/lib64/ld-linux-x86-64.so.2"])
            .with(&["--symlink", loader, "/lib/libc.so.6"])
    }

    /// One of conda-forge's sysroots.
    pub fn with_glibc(version: &str) -> Self {
        let sysroot = sysroot(version);
        Self::default()
            .bind(&sysroot.join("lib64"), "/lib64")
            .bind(&sysroot.join("usr"), "/usr")
    }

    /// This machine's libraries.
    pub fn debian() -> Self {
        let mut host = Self::default();
        for directory in ["/lib", "/lib64", "/usr"] {
            host = host.bind(Path::new(directory), directory);
        }
        host
    }

    /// `arguments` are separated by spaces.
    pub fn command(&self, bundle: &Path, arguments: &str) -> Command {
        let mut command = bare("bwrap");
        command.args(["--unshare-net", "--proc", "/proc"]);
        command.arg("--ro-bind").arg(bundle).arg("/app");
        command.args(&self.0).args(["--remount-ro", "/", "/app"]);
        command.args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    pub fn run(&self, bundle: &Path, arguments: &str) -> String {
        run(&mut self.command(bundle, arguments)).ok()
    }
}

pub fn sysroot(version: &str) -> PathBuf {
    let name = format!("glibc-{version}");
    let mut all = listed_in("PACKAGER_TEST_SYSROOTS").into_iter();
    all.find(|path| path.iter().any(|part| *part == *name))
        .unwrap()
}
