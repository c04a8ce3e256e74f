//! Debuggers and profilers on a running bundle.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::harness::{PYTHON, Project, bare, copy, interpreter_of, listed_in, repository, run};
use crate::sample::DEFAULT;

/// The native frames above the work that the app does, from the innermost.
const CALLERS: [&str; 3] = ["inner_run", "outer_run", "_PyEval_EvalFrameDefault"];
const ON_DISK: &str = "files = 'disk'";

/// A position-independent interpreter, a fixed one, and the default, which may have a `libpython`.
static APPS: LazyLock<[App; 3]> = LazyLock::new(|| {
    [
        App::build("conda", &conda()),
        App::build("debian", &interpreter_of("/usr/bin/python3.11")),
        App::build("default", &PYTHON),
    ]
});

fn conda() -> PathBuf {
    interpreter_of(&listed_in("PACKAGER_TEST_CONDA")[0])
}

/// The program in `debugging/`, in a directory that stays, since a static is never dropped.
struct App {
    bundle: PathBuf,
}

impl App {
    fn build(name: &str, python: &Path) -> Self {
        Self::with(name, python, "", "")
    }

    /// `app` and `bundle` continue the tables of those names.
    fn with(name: &str, python: &Path, app: &str, bundle: &str) -> Self {
        let sources = repository().join("tests/e2e/debugging");
        let main = fs_err::read_to_string(sources.join("main.py")).unwrap();
        let config = format!("sources = ['.']\n{app}\n[bundle]\nstdlib = 'used'\n{bundle}");
        let mut project = Project::script(&config, &main);
        project.python = python.into();
        let include = "import sysconfig; print(sysconfig.get_path('include'))";
        let include = run(Command::new(python).args(["-c", include])).ok();
        let compile = |source: &str, output: &str, options: &[&str]| {
            run(Command::new("cc")
                .args(["-shared", "-fPIC", "-w", "-fomit-frame-pointer"])
                .args(["-I", include.trim(), "-o", output])
                .arg(sources.join(source))
                .args(options)
                .current_dir(project.path("")))
            .ok()
        };
        let link = ["-L.", "-linner", "-Wl,-rpath,$ORIGIN"];
        compile("inner.c", "libinner.so", &["-Wl,-soname,libinner.so"]);
        compile("inner.c", "first.so", &["-Dinner_run=first_run"]);
        compile("inner.c", "second.so", &["-Dinner_run=second_run"]);
        compile("outer.c", "outer.so", &link);

        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("debugging-{name}"));
        let _ = fs_err::remove_dir_all(&directory);
        fs_err::create_dir_all(&directory).unwrap();
        let bundle = copy(&project.build(), &directory.join("app"));
        Self { bundle }
    }

    fn directory(&self) -> &Path {
        self.bundle.parent().unwrap()
    }

    /// A tool from the tests' `PATH`. All that it or the app writes stays beside the app.
    fn tool(&self, name: &str) -> Command {
        let mut command = bare(which::which(name).unwrap());
        command.current_dir(self.directory());
        command.env("HOME", self.directory());
        command
    }

    /// Returns once the app has said that it is waiting.
    fn start(&self, work: &str) -> Waiting {
        let mut command = Command::new(&self.bundle);
        command.arg(work).env_clear().env("HOME", self.directory());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut waiting = Waiting(command.spawn().unwrap());
        assert_eq!(waiting.next_line(), "waiting\n");
        waiting
    }

    fn gdb(&self, commands: &[&str], arguments: &[&str]) -> String {
        let mut gdb = self.tool("gdb");
        gdb.args(["-batch", "-nx"]);
        for command in commands {
            gdb.args(["-ex", command]);
        }
        run(gdb.args(arguments)).ok()
    }

    fn py_spy_dump(&self, options: &[&str]) -> String {
        let waiting = self.start("wait");
        let mut spy = self.tool("py-spy");
        run(spy.args(["dump", "--pid", &waiting.id()]).args(options)).ok()
    }

    /// Each sample of the app as it spins, with its stack if the options ask for one.
    fn perf(&self, options: &[&str]) -> String {
        let mut record = self.tool("perf");
        record.args([
            "record",
            "-o",
            "perf.data",
            "--no-buildid",
            "--no-bpf-event",
        ]);
        record.args(["-e", "cpu-clock:u", "-F", "300"]);
        run(record.args(options).args(["./app", "spin"])).ok();
        let fields = ["script", "-i", "perf.data", "--no-inline", "-F", "ip,sym"];
        run(self.tool("perf").args(fields)).ok()
    }
}

struct Waiting(Child);

impl Waiting {
    fn id(&self) -> String {
        self.0.id().to_string()
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        let mut output = BufReader::new(self.0.stdout.as_mut().unwrap());
        output.read_line(&mut line).unwrap();
        line
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[track_caller]
fn assert_in_order(text: &str, names: &[&str]) {
    let mut rest = text;
    for name in names {
        let found = rest.split_once(name);
        rest = found.unwrap_or_else(|| panic!("no `{name}`:\n{text}")).1;
    }
}

/// The stack leads from `innermost` through our libraries and CPython, down to libc's start.
#[track_caller]
fn assert_whole_stack(text: &str, innermost: &str) {
    assert_in_order(
        text,
        &[&[innermost], &CALLERS[..], &["__libc_start_main"]].concat(),
    );
}

#[test]
#[ignore = "takes several seconds"]
fn the_executable_names_the_functions_of_its_libraries() {
    let symbols = run(Command::new("nm").arg(&DEFAULT.bundle)).ok();
    for name in ["_PyEval_EvalFrameDefault", "sum_of_zeroed"] {
        let ending = format!(" {name}");
        assert!(symbols.lines().any(|line| line.ends_with(&ending)));
    }
}

#[test]
#[ignore = "needs py-spy, and conda-forge's and Debian's Python"]
fn py_spy_dumps_and_records_python_frames() {
    for app in &*APPS {
        assert_in_order(
            &app.py_spy_dump(&[]),
            &["wait (main.py:", "<module> (main.py:"],
        );
        let mut record = app.tool("py-spy");
        record.args(["record", "--format", "raw", "--output", "stacks"]);
        // py-spy may find its child already reaped, and then fails after it has written all.
        let finished = run(record.args(["--", "./app", "spin"]));
        let stacks = fs_err::read_to_string(app.directory().join("stacks"));
        assert!(stacks.unwrap().contains(";spin (main.py:"), "{finished:?}");
    }
}

#[test]
#[ignore = "needs gdb, and conda-forge's and Debian's Python"]
fn gdb_attaches_and_reads_a_core_file() {
    for app in &*APPS {
        let waiting = app.start("wait");
        let attached = app.gdb(&["backtrace", "gcore core"], &["-p", &waiting.id()]);
        assert_whole_stack(&attached, "inner_wait");
        assert_in_order(&attached, &["PyEval_EvalCode", "[libpyembed.so]"]);
        drop(waiting);
        assert_whole_stack(&app.gdb(&["backtrace"], &["app", "core"]), "inner_wait");
        fs_err::remove_file(app.directory().join("core")).unwrap();
    }
}

#[test]
#[ignore = "needs gdb, and conda-forge's and Debian's Python"]
fn gdb_stops_at_a_breakpoint_and_at_a_crash() {
    let commands = [
        "set breakpoint pending on",
        "break outer_run",
        "run",
        "print (unsigned long) Py_Version >> 24",
        "continue",
        "backtrace",
    ];
    for app in &*APPS {
        let text = app.gdb(&commands, &["--args", "./app", "crash"]);
        assert_in_order(
            &text,
            &["Breakpoint 1, ", "outer_run", "$1 = 3\n", "SIGSEGV"],
        );
        assert_whole_stack(&text, "inner_crash");
    }
}

#[test]
#[ignore = "needs gdb and conda-forge's Python"]
fn gdb_is_not_told_of_libraries_that_were_unloaded() {
    let app = &APPS[0];
    let waiting = app.start("reload");
    let commands = ["backtrace", "break first_run", "break second_run"];
    let text = app.gdb(&commands, &["-p", &waiting.id()]);
    assert_in_order(&text, &["second_run", "ffi_call", "Breakpoint 1 at"]);
    assert!(!text.contains("Breakpoint 2"), "{text}");
}

#[test]
#[ignore = "needs perf, and conda-forge's and Debian's Python"]
fn perf_names_the_functions_of_cpython_and_of_libraries() {
    for app in &*APPS {
        let samples = app.perf(&[]);
        for name in ["inner_spin", "_PyEval_EvalFrameDefault"] {
            assert!(samples.matches(name).count() >= 3, "{name}: {samples}");
        }
    }
}

#[test]
#[ignore = "needs gdb, py-spy, llvm-strip and conda-forge's Python"]
fn a_stripped_bundle_can_still_be_debugged() {
    let original = &APPS[0];
    for strip in ["strip", "llvm-strip"] {
        let app = App {
            bundle: copy(&original.bundle, &original.directory().join("stripped")),
        };
        assert_eq!(run(Command::new(strip).arg(&app.bundle)).stderr, "");
        let waiting = app.start("wait");
        assert_whole_stack(
            &app.gdb(&["backtrace"], &["-p", &waiting.id()]),
            "inner_wait",
        );
        // llvm-strip removes the sections that py-spy goes by.
        if strip == "strip" {
            assert_in_order(&app.py_spy_dump(&[]), &["wait (main.py:"]);
        }
    }
}

#[test]
#[ignore = "installs memray, and needs conda-forge's Python"]
fn memray_names_native_frames() {
    let app = App::with("memray", &conda(), "requirements = ['memray']", "");
    let printed = run(app.tool("env").args(["./app", "allocate"])).ok();
    let (native, hybrid) = printed.split_once('\n').unwrap();
    assert_whole_stack(native, "inner_allocate");
    assert_in_order(hybrid, &["inner_allocate", "outer_run", " allocate\n"]);
}

#[test]
#[ignore = "needs gdb, perf, py-spy, and conda-forge's and Debian's Python"]
fn with_files_on_disk_profilers_unwind_native_stacks() {
    let debian = interpreter_of("/usr/bin/python3.11");
    for (name, python) in [("conda-disk", conda()), ("debian-disk", debian)] {
        let app = App::with(name, &python, "", ON_DISK);
        let frames = ["inner_wait (libinner.so", "outer_run", "wait (main.py:"];
        assert_in_order(&app.py_spy_dump(&["--native"]), &frames);

        let samples = app.perf(&["--call-graph", "dwarf"]);
        let mut stacks = samples.split("\n\n");
        let stack = stacks.find(|stack| stack.contains("inner_spin"));
        assert_whole_stack(stack.unwrap(), "inner_spin");

        let waiting = app.start("wait");
        let attached = app.gdb(&["backtrace"], &["-p", &waiting.id()]);
        assert_whole_stack(&attached, "inner_wait");
    }
}

#[test]
#[ignore = "needs Python 3.14"]
fn with_files_on_disk_python_runs_code_in_the_app() {
    let pythons = listed_in("PACKAGER_TEST_PYTHONS");
    let prefix = pythons.iter().find(|path| path.ends_with("python-3.14"));
    let python = interpreter_of(prefix.unwrap());
    let app = App::with("remote", &python, "", ON_DISK);
    let script = app.directory().join("greet.py");
    fs_err::write(&script, "print('greetings', flush=True)").unwrap();
    let mut waiting = app.start("idle");
    let code = "import sys; sys.remote_exec(int(sys.argv[1]), sys.argv[2])";
    run(bare(python).args(["-c", code, &waiting.id()]).arg(script)).ok();
    assert_eq!(waiting.next_line(), "greetings\n");
}
