//! `packager run`.

use std::io::{BufRead as _, BufReader, Write as _};
use std::os::unix::process::ExitStatusExt as _;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::packager;
use crate::harness::{Project, run};

const MAIN: &str = "import os, sys
print(sys.argv[0], os.getpid(), *sys.argv[1:], sep='\\n', flush=True)
line = input()
print(line, os.path.exists(sys.argv[0]))
sys.exit(7)";

/// Waits until the app has started with this argument, and gives its executable.
fn started(child: &mut Child, argument: &str) -> PathBuf {
    let id = child.id();
    let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    let lines: Vec<_> = lines.take(3).map(Result::unwrap).collect();
    assert_eq!(lines[1..], [&*id.to_string(), argument]);
    lines[0].clone().into()
}

fn spawn(mut command: Command) -> Child {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    piped.stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
#[ignore = "builds a bundle"]
fn the_app_has_the_process_and_its_executable_lasts_as_long_as_it_runs() {
    let project = Project::script("[bundle]\nstdlib = 'used'", MAIN);
    let start = |argument| spawn(packager(&project, &["run", "--", argument]));
    let (mut waiting, mut killed) = (start("--help"), start("-- a"));
    let kept = started(&mut waiting, "--help");
    let ended = started(&mut killed, "-- a");

    run(Command::new("kill").arg(killed.id().to_string())).ok();
    assert_eq!(killed.wait().unwrap().signal(), Some(libc::SIGTERM));
    project.write("main.py", "print 'old'");
    let failed = run(&mut packager(&project, &["run"]));
    failed.fails_with("syntax error");
    assert_eq!((failed.status.code(), &*failed.stdout), (Some(1), ""));
    assert!(!ended.exists());

    // The other tests share that cache, so another is cleaned, in which `cat` stands for an app.
    let cache = project.outside("cache");
    let runs = cache.join("packager-store-1/run");
    fs_err::create_dir_all(runs.join("ended")).unwrap();
    fs_err::create_dir_all(runs.join("running")).unwrap();
    let sleeper = crate::harness::copy(Path::new("/bin/cat"), &runs.join("running/app"));
    let mut running = spawn(Command::new(&sleeper));
    let mut clean = packager(&project, &["cache", "clean"]);
    run(clean.env("PACKAGER_CACHE_DIR", &cache)).ok();
    assert!(sleeper.exists() && !runs.join("ended").exists());
    running.wait().unwrap();
    run(&mut clean).ok();
    assert!(!runs.exists());

    // The running app holds no lock on the cache that built it.
    for descriptor in fs_err::read_dir(format!("/proc/{}/fd", waiting.id())).unwrap() {
        assert!(!descriptor.unwrap().path().is_dir());
    }
    writeln!(waiting.stdin.as_mut().unwrap(), "typed").unwrap();
    let output = waiting.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(7), &b"typed True\n"[..], &b""[..])
    );
    assert!(kept.ends_with("app") && !project.path("dist").exists());
}
