//! What takes minutes under an emulator.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use super::host::{self, Host, PAGE_SIZES, TARGET, TOOLCHAIN};
use super::{APP, App, STOCK_WORK, WORK, compile_library};
use crate::harness::{Finished, Project, bare, copy, repository, run};
use crate::sample::{Sample, prepare_sources};

static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let sources = prepare_sources("sample-sources-aarch64", TOOLCHAIN);
    Sample::build_from(&sources, "aarch64", &host::python(), "", host::build)
});

#[test]
#[ignore = "takes minutes"]
fn the_sample_behaves_as_on_stock() {
    let sample = SAMPLE.under(Host::usual().emulator());
    for module in crate::parity::MODULES {
        sample.check_module(module, |_| {});
    }
}

#[test]
#[ignore = "builds two bundles"]
fn compressed_and_placed_code_runs_on_the_largest_pages() {
    for (name, options) in [
        ("compressed", "compression = 'max'"),
        ("disk", "files = 'disk'"),
    ] {
        let app = App::build(name, options);
        assert_eq!(
            app.run(&Host::with_pages(65536), &WORK).ok(),
            *STOCK_WORK,
            "{options}"
        );
    }
}

#[test]
#[ignore = "builds a bundle"]
fn a_library_for_small_pages_is_refused_on_large_ones() {
    let script =
        "import ctypes, os\nprint(ctypes.CDLL(os.path.dirname(__file__) + '/small.so').padded())";
    let project = Project::script("sources = ['.']", script);
    compile_library(&project.path("small.so"), &["-Wl,-z,max-page-size=4096"]);
    let bundle = host::build(&project);
    assert_eq!(run(&mut Host::usual().command(&bundle)).ok(), "7\n");
    run(&mut Host::with_pages(65536).command(&bundle)).fails_with("linked for smaller pages");
}

#[test]
#[ignore = "needs gdb-multiarch"]
fn gdb_stops_in_a_bundled_library_and_names_its_callers() {
    let scratch = tempfile::tempdir().unwrap();
    let (host, socket) = (Host::usual(), scratch.path().join("socket"));
    let mut app = host.command(&APP.bundle);
    let mut app = app.arg("padded").env("QEMU_GDB", &socket).spawn().unwrap();
    while !socket.exists() {
        assert!(app.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut gdb = bare("gdb-multiarch");
    gdb.args(["-nx", "-batch"]).arg(&APP.bundle);
    for command in [
        &format!("set sysroot {}", host.root.display()),
        &format!("target remote {}", socket.display()),
        "set breakpoint pending on",
        "break unpadded",
        "continue",
        "backtrace",
        "continue",
    ] {
        gdb.args(["-ex", command]);
    }
    let printed = run(&mut gdb).ok();
    assert!(app.wait().unwrap().success());
    for name in ["unpadded", "_ctypes_callproc", "_PyEval_EvalFrameDefault"] {
        assert!(printed.contains(&format!(" in {name} (")), "{printed}");
    }
}

#[test]
#[ignore = "compiles a Rust program, and needs Debian's packages"]
fn a_rust_program_embeds_python() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aarch64-embedding");
    let root = scratch.join("debian");
    run(Command::new(repository().join("tests/aarch64/debian-root"))
        .arg(&root)
        .args(["python3.11", "libpython3.11-dev"]))
    .ok();
    run(Command::new(env!("CARGO"))
        .args(["build", "--target", TARGET, "--target-dir"])
        .arg(scratch.join("target"))
        .current_dir(repository().join("tests/embedding/host"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("PACKAGER_CACHE_DIR", scratch.join("cache"))
        .env("PACKAGER_PYTHON", root.join("usr/bin/python3.11")))
    .ok();
    let program = scratch.join("target").join(TARGET).join("debug/host");
    for size in PAGE_SIZES {
        let scenario = |name| run(Host::with_pages(size).command(&program).arg(name)).ok();
        assert_eq!(scenario("libraries"), "42 0.25 /__bundle__\n");
        assert_eq!(scenario("threads"), "[2, 4, 6, 8] 10\n");
    }
}

#[test]
#[ignore = "compiles `packager` for aarch64"]
fn packager_runs_on_aarch64_and_builds_for_x86_64() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aarch64-packager");
    run(Command::new(env!("CARGO"))
        .args([
            "build",
            "--package",
            "packager",
            "--target",
            TARGET,
            "--target-dir",
        ])
        .arg(&directory)
        .current_dir(repository())
        .env("PACKAGER_PAYLOADS", "x86_64"))
    .ok();
    let project = Project::script("", "import platform, sqlite3; print(platform.machine())");
    let words = Host::usual().emulator();
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .arg(directory.join(TARGET).join("debug/packager"));
    command
        .arg("build")
        .arg(project.path("app.toml"))
        .arg("-o")
        .arg(project.output());
    command
        .args(["--target", "x86_64-unknown-linux-gnu", "--python"])
        .arg(host::twin());
    command
        .env("PACKAGER_PYTHON", host::python())
        .env("PACKAGER_PYTHON_MIRROR", "file:///nowhere");
    run(command.env("PACKAGER_CACHE_DIR", project.outside("cache"))).ok();
    assert_eq!(run(&mut bare(project.output())).ok(), "x86_64\n");
}

/// `PACKAGER_TEST_CASES` names a folder of apps. Each is a folder with a `main.py`, and may have a
/// `requirements.txt`, an `app-extra.toml` with more tables, and a `src/build.sh` that compiles its
/// libraries with `gcc` or `g++`.
#[test]
#[ignore = "takes many minutes, and needs a folder of cases"]
fn acceptance_cases_print_what_they_do_on_stock() {
    let folder = std::env::var_os("PACKAGER_TEST_CASES");
    let folder = folder.expect("set `PACKAGER_TEST_CASES` to a folder of cases");
    let entries = fs_err::read_dir(PathBuf::from(folder)).unwrap();
    let mut cases: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    cases.sort();
    assert!(!cases.is_empty(), "the folder has no cases");
    let mut failed = Vec::new();
    for case in cases {
        match std::panic::catch_unwind(|| check_case(&case)) {
            Ok(()) => println!("ok {}", case.display()),
            Err(_) => failed.push(case),
        }
    }
    assert!(failed.is_empty(), "these failed: {failed:#?}");
}

fn check_case(case: &Path) {
    let mut config = "[app]\nname = 'app'\nscript = 'main.py'\nsources = ['.']\n".to_owned();
    if case.join("requirements.txt").exists() {
        config += "requirements-file = 'requirements.txt'\n";
    }
    if case.join("app-extra.toml").exists() {
        config += &fs_err::read_to_string(case.join("app-extra.toml")).unwrap();
    }
    let project = Project::new(&config, &[]);
    copy(&fs_err::canonicalize(case).unwrap(), &project.path(""));
    run(Command::new("chmod")
        .args(["-R", "u+w"])
        .arg(project.path("")))
    .ok();
    if project.path("src/build.sh").exists() {
        cross_compile(&project);
    }
    let bundle = host::build(&project);

    let script = project.path("main.py");
    let stock = run_case(
        &project,
        "stock",
        &[&virtual_environment(&project), &script],
    )
    .ok();
    // The bundle must do without the files that it was made from.
    fs_err::remove_dir_all(project.path("")).unwrap();
    let hide_python = r#"mount -t tmpfs none "$0" && exec "$1""#;
    let words = [
        "sh".as_ref(),
        "-c".as_ref(),
        hide_python.as_ref(),
        &*host::python_prefix(),
        &bundle,
    ];
    assert_eq!(
        run_case(&project, "bundled", &words).ok(),
        stock,
        "{}",
        case.display()
    );
}

fn cross_compile(project: &Project) {
    let compilers = project.outside("compilers");
    fs_err::create_dir(&compilers).unwrap();
    for name in ["gcc", "g++"] {
        let compiler = which::which(format!("{TOOLCHAIN}{name}")).unwrap();
        symlink(compiler, compilers.join(name)).unwrap();
    }
    let mut script = Command::new("sh");
    script.arg(project.path("src/build.sh"));
    run(script.env("PATH", host::path_with(&compilers))).ok();
}

/// Returns its interpreter.
fn virtual_environment(project: &Project) -> PathBuf {
    let environment = project.outside("environment");
    let mut create = Host::usual().command(host::python());
    run(create
        .args(["-m", "venv", "--without-pip"])
        .arg(&environment))
    .ok();
    let requirements = project.path("requirements.txt");
    if requirements.exists() {
        run(Command::new("uv")
            .args(["pip", "install", "--compile-bytecode"])
            .args(["--python-platform", "aarch64-manylinux_2_39"])
            .arg("--python")
            .arg(host::twin())
            .arg("--prefix")
            .arg(&environment)
            .arg("--requirements")
            .arg(requirements))
        .ok();
    }
    environment.join("bin/python")
}

/// Runs a command in an empty home and working directory, with more time than `bare` gives.
fn run_case(project: &Project, name: &str, words: &[&Path]) -> Finished {
    let (home, directory) = (
        project.outside(name).join("home"),
        project.outside(name).join("cwd"),
    );
    fs_err::create_dir_all(&home).unwrap();
    fs_err::create_dir_all(&directory).unwrap();
    let mut command = Command::new("timeout");
    command
        .arg("600")
        .args(Host::usual().emulator())
        .args(words);
    command.env_clear().env("HOME", home);
    command.envs([("PATH", "/usr/bin:/bin"), ("LANG", "C.UTF-8")]);
    run(command.current_dir(directory).stdin(Stdio::null()))
}
