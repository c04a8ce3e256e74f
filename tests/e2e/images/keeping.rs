//! How images come to be recorded, and when they are discarded or done without.

use std::os::unix::fs::{FileExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use super::IMAGE;
use crate::harness::{Project, bare, copy, run};

const APP: &str = "
import os, sys
SEEN = os.environ.get('SEEN')
import json
with open('starts', 'a') as starts:
    starts.write('.')
if 'wait' in sys.argv:
    os.closerange(1, 8)
    os._exit(len(sys.stdin.read()))
try:
    print(os.waitpid(-1, os.WNOHANG))
except ChildProcessError:
    print(SEEN, *sys.argv[1:])
";

/// In a directory that stays, since a static is never dropped.
static BUNDLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = Project::script(&format!("{IMAGE}\n[bundle]\nstdlib = 'used'"), APP);
    copy(
        &project.build(),
        &Path::new(env!("CARGO_TARGET_TMPDIR")).join("with-image"),
    )
});

/// A user's home directory, which is also where the app runs.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `words` go before the bundle's name.
    fn command(&self, words: &[&str], mode: &str) -> Command {
        let mut command = bare("env");
        command.args(words).arg(&*BUNDLE).arg("argument");
        command
            .env("HOME", self.0.path())
            .env("PYEMBED_IMAGE", mode)
            .current_dir(&self.0);
        command
    }

    /// Runs the app, checks that it did its work, and gives what was said about the image.
    fn start(&self, words: &[&str]) -> String {
        let finished = run(&mut self.command(words, "explain"));
        let said = finished.stderr.clone();
        assert!(finished.ok().ends_with(" argument\n"), "{said}");
        said
    }

    fn record(&self) -> PathBuf {
        assert_eq!(run(&mut self.command(&[], "record")).ok(), "");
        self.images().pop().unwrap()
    }

    fn images(&self) -> Vec<PathBuf> {
        let mut find = Command::new("find");
        find.arg(self.0.path())
            .args(["-regex", ".*/slot-image-[^/]*/[0-7]"]);
        let list = run(&mut find);
        list.stdout.lines().map(PathBuf::from).collect()
    }

    /// A recorder has this as its working directory.
    fn await_recorders(&self) {
        let home = self.0.path().canonicalize().unwrap();
        let deadline = Instant::now() + Duration::from_secs(120);
        let is_here = |process: fs_err::DirEntry| {
            fs_err::read_link(process.path().join("cwd")).is_ok_and(|it| it == home)
        };
        while fs_err::read_dir("/proc").unwrap().flatten().any(is_here) {
            assert!(Instant::now() < deadline, "a recorder does not end");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn starts(&self) -> usize {
        fs_err::read(self.0.path().join("starts")).unwrap().len()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.await_recorders();
    }
}

#[track_caller]
fn assert_has(said: &str, words: &str) {
    assert!(said.contains(words), "expected `{words}`: {said}");
}

#[test]
#[ignore = "needs Linux 5.11"]
fn a_miss_has_an_image_recorded_and_repeats_nothing() {
    let home = Home::new();
    assert_has(
        &home.start(&[]),
        "miss: there is none; one is being recorded",
    );
    home.await_recorders();
    assert_eq!((home.starts(), home.images().len()), (1, 1));
    let said = home.start(&[]);
    assert_has(&said, "hit: it is cut after");
    assert_has(
        &said,
        "before `__main__` opens `starts` for writing (at app/main.py:5)",
    );
    assert_has(
        &home.start(&["SEEN=1"]),
        "miss: the variable `SEEN` has changed",
    );
    assert_eq!(home.starts(), 3);
}

#[test]
#[ignore = "needs Linux 5.11"]
fn a_recorder_holds_none_of_the_callers_pipes() {
    let home = Home::new();
    let mut command = Command::new("sh");
    command
        .args(["-c", "exec \"$0\" wait 2>&1 7>&1"])
        .arg(&*BUNDLE);
    command
        .env_clear()
        .env("HOME", home.0.path())
        .current_dir(&home.0);
    let mut app = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // The pipe ends while the recorder still gives the app its head start.
    assert_eq!(
        std::io::read_to_string(app.stdout.take().unwrap()).unwrap(),
        ""
    );
    assert_eq!(home.images().len(), 0);
    assert!(app.wait().unwrap().success());
    home.await_recorders();
    assert_eq!(home.images().len(), 1);
}

#[test]
#[ignore = "needs Linux 5.11"]
fn an_app_that_always_misses_stops_recording() {
    let home = Home::new();
    for number in 0..3 {
        assert_has(
            &home.start(&[&format!("SEEN={number}")]),
            "is being recorded",
        );
        home.await_recorders();
    }
    assert_has(&home.start(&["SEEN=3"]), "recording has paused");
    home.await_recorders();
    assert_eq!(home.images().len(), 3);
}

#[test]
#[ignore = "needs Linux 5.11 and root"]
fn a_damaged_or_foreign_image_is_discarded() {
    fn flip(image: &Path, place: impl Fn(u64) -> u64) {
        let file = std::fs::File::options()
            .read(true)
            .write(true)
            .open(image)
            .unwrap();
        let (offset, mut byte) = (place(file.metadata().unwrap().len()), [0]);
        file.read_exact_at(&mut byte, offset).unwrap();
        file.write_all_at(&[!byte[0]], offset).unwrap();
    }
    fn cut_short(image: &Path) {
        let file = fs_err::File::options().write(true).open(image).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    }
    fn link(image: &Path) {
        let moved = image.with_file_name("moved");
        fs_err::rename(image, &moved).unwrap();
        symlink(moved, image).unwrap();
    }
    let (damaged, foreign) = ("was damaged", "was not this user's");
    type Harm = fn(&Path);
    let harms: [(Harm, &str); 7] = [
        (|image| flip(image, |_| 100), damaged),
        (|image| flip(image, |length| length / 2), damaged),
        (cut_short, damaged),
        (|image| fs_err::write(image, "text").unwrap(), damaged),
        (link, foreign),
        (|image| chown(image, Some(65534), None).unwrap(), foreign),
        (
            |image| fs_err::set_permissions(image, PermissionsExt::from_mode(0o660)).unwrap(),
            foreign,
        ),
    ];
    for (harm, words) in harms {
        let home = Home::new();
        harm(&home.record());
        assert_has(&home.start(&[]), words);
        home.await_recorders();
        assert_has(&home.start(&[]), "hit: ");
    }
}

#[test]
#[ignore = "needs Linux 5.11 and strace"]
fn an_image_expires() {
    let home = Home::new();
    home.record();
    let start_after = |days: u64| {
        let then = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + days * 24 * 60 * 60;
        let clock = format!(
            "inject=clock_gettime:poke_exit=@arg2={:016x}",
            then.swap_bytes()
        );
        home.start(&["strace", "-o", "/dev/null", "-e", &clock])
    };
    assert_has(&start_after(0), "hit: ");
    assert_has(&start_after(8), "had expired");
}

#[test]
#[ignore = "needs Linux 5.11, root, qemu and runsc"]
fn where_no_image_can_be_had_the_app_starts_normally() {
    let hosts: [(&[&str], &str); 4] = [
        (&["qemu-x86_64-static"], "in a sandbox"),
        (
            &["runsc", "--network=none", "--ignore-cgroups", "do"],
            "no start-up image was recorded",
        ),
        (&["prlimit", "--as=4000000000"], "`ulimit -v`"),
        (&["LD_PRELOAD=libm.so.6"], "`ld.so`"),
    ];
    for (words, cause) in hosts {
        let home = Home::new();
        run(&mut home.command(words, "record")).fails_with(cause);
        assert!(!home.start(words).contains("hit: "));
        home.await_recorders();
        assert_eq!(home.images(), Vec::<PathBuf>::new());
    }
}

#[test]
#[ignore = "needs Linux 5.11 and root"]
fn the_first_process_of_a_container_gets_no_recorder_but_uses_an_image() {
    let (home, first) = (Home::new(), ["unshare", "--pid", "--fork", "--mount-proc"]);
    assert_has(&home.start(&first), "only `PYEMBED_IMAGE=record` records");
    home.record();
    assert_has(&home.start(&first), "hit: ");
}

#[test]
#[ignore = "needs root"]
fn a_setuid_program_neither_records_nor_resumes() {
    let home = Home::new();
    let program = copy(&BUNDLE, &home.0.path().join("app"));
    let as_nobody = ["--reuid=65534", "--regid=65534", "--clear-groups"];
    for (path, mode) in [(home.0.path(), 0o755), (&*program, 0o4755)] {
        fs_err::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    }
    for mode in ["record", "explain"] {
        let mut command = bare("setpriv");
        command
            .args(as_nobody)
            .arg(&program)
            .env("PYEMBED_IMAGE", mode);
        let finished = run(command.env("HOME", home.0.path()).current_dir(&home.0));
        assert_eq!((&*finished.stdout, &*finished.stderr), ("None\n", ""));
    }
    home.await_recorders();
    assert_eq!(home.images().len(), 0);
}

#[test]
#[ignore = "builds a bundle"]
fn off_writes_nothing() {
    let home = Home::new();
    assert_eq!(run(&mut home.command(&[], "off")).ok(), "None argument\n");
    home.await_recorders();
    assert!(!home.0.path().join(".cache").exists());
}

#[test]
#[ignore = "needs Linux 5.11"]
fn bench_says_where_the_cut_is() {
    let project = Project::script(IMAGE, "import json, sys\nprint(sys.argv[1:])");
    let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
    command
        .args(["bench", "--runs", "2"])
        .arg(project.path("app.toml"));
    let build = project.build_command("app.toml");
    command.envs(build.get_envs().map(|(name, value)| (name, value.unwrap())));
    let printed = run(&mut command).ok();
    assert_has(&printed, "Start-up image: it is cut after");
    assert_has(
        &printed,
        "before `__main__` reads `sys.argv` (at app/main.py:2)",
    );
}
