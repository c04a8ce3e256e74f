//! The shared library for hosts that are not Rust.

mod fixture;
mod interface;

use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;
use std::process::Command;

use self::fixture::{DEFAULT, Hosts, build_library, source, with_test_settings};
use crate::harness::{PYTHON, Project, bare, copy, interpreter_of, listed_in, repository, run};

const NATIVE: &str = "start|call|app:native||stop";
const READ_NATIVELY: &str = "ok\nbundled text, bundled text\nok\n";
const NO_HOST: &str =
    "a child interpreter cannot call the host's functions, which are in another process";

fn check_files_and_children(hosts: &Hosts) {
    assert_eq!(hosts.output(NATIVE), READ_NATIVELY);
    let in_child = format!("42 bundled text; {NO_HOST}\n");
    assert_eq!(
        hosts.output("start|call|app:children||stop"),
        format!("ok\napp\n2\nbundled text\n{in_child}{in_child}ok\n")
    );
}

/// Before 3.13, it matters to `threading` which threads import it and end it.
fn check_any_thread_shuts_down(hosts: &Hosts) {
    for steps in [
        "start|call|app:leave_work||stop",
        "start|call|app:leave_work||on-thread|stop",
        "start|on-thread|call|app:leave_work||on-thread|stop",
        "on-thread|start|call|app:leave_work||stop",
    ] {
        assert_eq!(
            hosts.output(&format!("{steps}|sleep")),
            "ok\n\nthread finished\natexit ran\nok\n",
            "{steps}"
        );
    }
}

#[test]
#[ignore = "builds a library"]
fn data_files_native_code_and_children_work() {
    check_files_and_children(&DEFAULT);
}

#[test]
#[ignore = "needs conda-forge's Python"]
fn any_thread_may_shut_down() {
    let python = interpreter_of(&listed_in("PACKAGER_TEST_CONDA")[0]);
    check_any_thread_shuts_down(&Hosts::build("conda", &python, ""));
}

#[test]
#[ignore = "needs Debian's Python"]
fn debians_python_works() {
    let hosts = Hosts::build("debian", Path::new("/usr/bin/python3.11"), "");
    check_files_and_children(&hosts);
    check_any_thread_shuts_down(&hosts);
}

#[test]
#[ignore = "builds a library"]
fn the_host_keeps_its_signals_environment_and_file_calls() {
    let status = run(bare("cat").arg("/proc/self/status")).ok();
    let is_mask = |line: &&str| {
        ["SigBlk", "SigIgn", "SigCgt"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let signals = Vec::from_iter(status.lines().filter(is_mask)).join("\n");
    let cache = DEFAULT.directory.join("cache");
    let variables = run(bare("env").env("XDG_CACHE_HOME", cache)).ok();

    let before = format!("{signals}\n{variables}sees the bundle: 0\nhas Python: 0\n");
    let after =
        format!("{signals}\n{variables}APP_DEFAULT=default\nsees the bundle: 0\nhas Python: 1\n");
    assert_eq!(
        DEFAULT.output("process|start|call|app:execute|import signal, sqlite3|process|stop"),
        format!("{before}ok\n\n{after}ok\n")
    );
    // The host has copied `environ` into its own data, and Python must use that copy.
    assert_eq!(
        DEFAULT.output("setenv|OWN|start|call|app:evaluate|os.environ['OWN']"),
        "ok\n'from the host'\n"
    );
}

#[test]
#[ignore = "builds a library"]
fn only_the_interface_is_exported_and_strip_keeps_the_bundle() {
    let hosts = DEFAULT.copy("stripped");
    run(Command::new("strip").arg(hosts.library())).ok();
    assert_eq!(hosts.output(NATIVE), READ_NATIVELY);

    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--just-symbols"]);
    let exports = run(nm.arg(hosts.library())).ok();
    let exports = Vec::from_iter(exports.lines().map(|it| it.trim_start_matches("pyembed_")));
    let expected = "call copy free last_error loader_callback register run_app shut_down start";
    assert_eq!(exports.join(" "), expected);

    let header = fs_err::read(hosts.directory.join("pyembed.h")).unwrap();
    let committed = fs_err::read(repository().join("pyembed/library/pyembed.h")).unwrap();
    assert!(header == committed);
}

#[test]
#[ignore = "builds a library"]
fn what_cannot_work_says_why() {
    let refusal = run(&mut bare(DEFAULT.library()));
    refusal.refuses_in_one_line("this is a library; link to it");

    let code = "import ctypes; it = ctypes.CDLL('./libapp.so'); it.pyembed_last_error.restype = \
        ctypes.c_char_p; print(it.pyembed_start(0, None, 0), it.pyembed_last_error().decode())";
    let in_python = run(bare(&*PYTHON)
        .args(["-c", code])
        .current_dir(&DEFAULT.directory));
    assert_eq!(
        in_python.ok(),
        "3 Python cannot start: this process has another Python, and can hold only one\n"
    );

    let hosts = DEFAULT.copy("damaged");
    fs_err::set_permissions(hosts.library(), std::fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(hosts.output(NATIVE), READ_NATIVELY);
    assert!(
        hosts
            .output("start|call|app:children|")
            .contains("PermissionError")
    );

    run(Command::new("truncate")
        .arg("--size=2M")
        .arg(hosts.library()))
    .ok();
    let output = hosts.output("start|call|app:echo|");
    assert!(output.starts_with("3: Python cannot start: "), "{output}");
    assert!(output.contains("get a new copy of the library\n2: Python is not running"));
}

#[test]
#[ignore = "builds a library"]
fn the_other_commands_read_a_library() {
    let packager = |words: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
        run(command.args(words).arg(DEFAULT.library())).ok()
    };
    packager(&["verify"]);
    assert!(packager(&["inspect"]).contains("CPython"));
    let scratch = tempfile::tempdir().unwrap();
    let bill = scratch.path().join("bill.json");
    packager(&["inspect", "--sbom", bill.to_str().unwrap()]);
    let bill = fs_err::read_to_string(bill).unwrap();
    for name in ["CPython", "pyembed", "pyo3"] {
        assert!(bill.contains(&format!("\"name\": \"{name}\"")), "{name}");
    }
    let mut extract = Command::new(env!("CARGO_BIN_EXE_packager"));
    let tree = scratch.path().join("tree");
    run(extract.arg("extract").arg(DEFAULT.library()).arg(&tree)).ok();
    let data = fs_err::read_to_string(tree.join("app/data.txt"));
    assert_eq!(data.unwrap(), "bundled text\n");
}

#[test]
#[ignore = "needs conda-forge's Python 3.15"]
fn a_python_without_a_shared_library_is_refused() {
    let pythons = listed_in("PACKAGER_TEST_PYTHONS");
    let conda = pythons
        .iter()
        .find(|it| it.ends_with("python-3.15"))
        .unwrap();
    let mut project = Project::new("[app]\n", &[]);
    project.python = interpreter_of(conda);
    let refusal = build_library(&project, &project.outside("out"));
    refusal.fails_with("has no `libpython3.15.so.1.0`");
    refusal.fails_with("--enable-shared");
    assert!(!project.outside("out").exists());
}

#[test]
#[ignore = "builds a library"]
fn keys_for_executables_are_named_and_the_header_replaces_only_its_like() {
    let keys = "[app]\nname = 'my-app'\n[startup]\nimage = true\nfast-exit = true\n\
        [bundle]\ncarry-glibc = 'always'\n";
    let project = Project::script("", "");
    project.write(
        "app.toml",
        keys.replace("[app]\n", "[app]\nscript = 'main.py'\n"),
    );
    let build = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
        command.args(["build", "--library"]).arg(project.path(""));
        run(with_test_settings(&mut command, &PYTHON))
    };
    let header = project.write("dist/pyembed.h", "/* mine */");
    build().fails_with("would overwrite a file that `packager` did not write");
    fs_err::remove_file(&header).unwrap();

    let built = build();
    for key in ["image", "fast-exit", "carry-glibc"] {
        let warning = format!("`{key}` does not apply to a library");
        assert!(built.stderr.contains(&warning), "{}", built.stderr);
    }
    built.ok();
    assert!(header.exists() && project.path("dist/libmy-app.so").exists());
}

#[test]
#[ignore = "needs make, Go and a package index"]
fn the_example_prints_the_same_from_c_and_from_go() {
    let scratch = tempfile::tempdir().unwrap();
    let example = copy(
        &repository().join("examples/c-host"),
        &scratch.path().join("c"),
    );
    let expected = fs_err::read_to_string(example.join("expected.txt")).unwrap();
    let mut make = Command::new("make");
    make.arg("--always-make").current_dir(&example);
    make.arg(concat!("PACKAGER=", env!("CARGO_BIN_EXE_packager")));
    run(with_test_settings(&mut make, &PYTHON)).ok();

    let go = copy(&source("go"), &scratch.path().join("go"));
    for name in ["libreport.so", "pyembed.h"] {
        copy(&example.join(name), &go.join(name));
    }
    let mut build = Command::new("go");
    build.args(["build", "-buildvcs=false"]).current_dir(&go);
    run(build.env("CGO_ENABLED", "1")).ok();

    for built in [example, go] {
        let moved = built.with_extension("moved");
        fs_err::rename(built, &moved).unwrap();
        assert_eq!(run(&mut bare(moved.join("host"))).ok(), expected);
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "builds a library of each interpreter that `.ci/run` installs"]
    fn every_python_with_a_shared_library_works() {
        for python in listed_in("PACKAGER_TEST_PYTHONS") {
            if !python.ends_with("python-3.15") {
                println!("{}", python.display());
                let hosts = Hosts::build("each", &interpreter_of(python), "");
                check_files_and_children(&hosts);
                check_any_thread_shuts_down(&hosts);
            }
        }
    }

    #[test]
    #[ignore = "builds two libraries"]
    fn files_may_be_on_disk_or_compressed() {
        for settings in ["files = 'disk'", "compression = 'max'\nstdlib = 'used'"] {
            let hosts = Hosts::build("settings", &PYTHON, &format!("[bundle]\n{settings}"));
            check_files_and_children(&hosts);
        }
    }
}
