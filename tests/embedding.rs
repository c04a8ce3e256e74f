//! Builds and runs Rust programs that embed Python, against each of `PACKAGER_TEST_STATIC_PYTHONS`.
//!
//! Run with `cargo test --test embedding -- --ignored`. It needs git, tar and bubblewrap.

#[path = "embedding/crates.rs"]
mod crates;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crates::{
    Builder, REPOSITORY, files_of_manual, on_bare_host, pythons, scratch, stdout_of, write,
};

const HOST_FILES: [(&str, &str); 5] = [
    ("app.toml", include_str!("embedding/host/app.toml")),
    ("build.rs", include_str!("embedding/host/build.rs")),
    ("note.txt", include_str!("embedding/host/note.txt")),
    ("scenarios.py", include_str!("embedding/host/scenarios.py")),
    ("src/main.rs", include_str!("embedding/host/src/main.rs")),
];
const LIBRARIES_WORK: &str = "42 0.25 /__bundle__\n";
const SIGINT: i32 = 2;

/// The host, built against each Python.
fn hosts() -> &'static [PathBuf] {
    static HOSTS: OnceLock<Vec<PathBuf>> = OnceLock::new();
    HOSTS.get_or_init(|| {
        let (pythons, builder) = (pythons(), Builder::wait());
        let host = builder.create("host", &HOST_FILES);
        let build = |(number, python): (_, &PathBuf)| {
            builder.build(&host, python, &[], &format!("host-{number}"))
        };
        pythons.iter().enumerate().map(build).collect()
    })
}

#[track_caller]
fn assert_prints(arguments: &[&str], variables: &[(&str, &str)], expected: &str) {
    for host in hosts() {
        let printed = stdout_of(
            Command::new(host)
                .args(arguments)
                .env_clear()
                .envs(variables.iter().copied()),
        );
        assert_eq!(printed, expected, "{} {arguments:?}", host.display());
    }
}

fn interpreter_of(python: &Path) -> PathBuf {
    if python.is_dir() {
        python.join("bin/python3")
    } else {
        python.to_owned()
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn native_modules_load_where_there_is_only_glibc() {
    for host in hosts() {
        assert_eq!(
            stdout_of(on_bare_host(host).arg("libraries")),
            LIBRARIES_WORK,
            "{}",
            host.display()
        );
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn the_distributions_prefix_is_not_in_the_program() {
    for (host, python) in hosts().iter().zip(pythons()) {
        let prefix = stdout_of(
            Command::new(interpreter_of(&python))
                .args(["-c", "import sys; print(sys.base_prefix)"]),
        );
        // The system's prefix is about the host, wherever it is mentioned.
        let is_own = !["/usr", "/usr/local"].contains(&prefix.trim());
        let is_there =
            memchr::memmem::find(&fs::read(host).unwrap(), prefix.trim().as_bytes()).is_some();
        assert!(!(is_own && is_there), "{} holds {prefix}", host.display());
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn any_thread_can_call_python_which_calls_rust() {
    assert_prints(&["threads"], &[], "[2, 4, 6, 8] 10\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn a_damaged_bundle_and_a_second_start_are_typed_errors() {
    assert_prints(&["errors"], &[], "Some(AlreadyStarted)\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn the_bundle_is_read_with_no_interpreter() {
    assert_prints(
        &["read"],
        &[],
        "[\"app/note.txt\", \"app/scenarios.py\"] first\n",
    );
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn files_have_the_programs_date() {
    assert_prints(&["has_own_date"], &[], "True\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn the_entry_point_runs_with_the_given_arguments() {
    assert_prints(&["app"], &[], "['name', 'fixed', 'é']\n7\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn the_apps_defaults_and_options_apply() {
    assert_prints(&["settings"], &[], "ABC ABC-3 700\n");
    assert_prints(&["settings"], &[("TZ", "XYZ+1")], "XYZ XYZ+1 700\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn shutting_down_finishes_threads_and_exit_handlers() {
    assert_prints(&["leave_work"], &[], "left\nthread\natexit\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn isolation_and_the_allocator_are_chosen() {
    let variables = [
        ("PYTHONPATH", "/elsewhere"),
        ("PYTHONHOME", "/nowhere"),
        ("PYTHONNOUSERSITE", "1"),
    ];
    assert_prints(&["paths_outside"], &variables, "[]\n");
    assert_prints(&["paths_outside", "--open"], &variables, "['/elsewhere']\n");
    assert_prints(&["small_blocks"], &[], "True\n");
    assert_prints(&["small_blocks", "--malloc"], &[], "False\n");
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn starting_python_leaves_the_environment_alone() {
    // With no locale set, CPython would also set `LC_CTYPE`. The app has a default for `TZ`.
    assert_prints(
        &["environment"],
        &[("PYTHONPATH", "/elsewhere"), ("TZ", "UTC")],
        "unchanged: true\n",
    );
}

#[test]
#[ignore = "slow, and needs root and a static libpython"]
fn a_privileged_host_is_isolated_whatever_it_asks_for() {
    let directory = tempfile::tempdir().unwrap();
    fs::set_permissions(&directory, PermissionsExt::from_mode(0o755)).unwrap();
    let setuid = directory.path().join("host");
    for host in hosts() {
        stdout_of(
            Command::new("install")
                .arg("--mode=4755")
                .arg(host)
                .arg(&setuid),
        );
        let mut command = Command::new("/usr/bin/setpriv");
        command
            .args(["--reuid=65534", "--regid=65534", "--clear-groups"])
            .env_clear();
        for name in [
            "PYTHONPATH",
            "PYTHONEXECUTABLE",
            "_PYTHON_SYSCONFIGDATA_PATH",
            "APP_DATA",
        ] {
            command.env(name, "/elsewhere");
        }
        let printed = stdout_of(command.arg(&setuid).args(["chosen_by_caller", "--open"]));
        assert_eq!(printed, "[] ['APP_DATA']\n");
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn child_interpreters_need_the_hosts_consent() {
    let allowed = [("HOST_ALLOWS_CHILDREN", "1")];
    assert_prints(&["child"], &allowed, "8\n");
    assert_prints(&["pools"], &allowed, "[[2, 4], [2, 4], [2, 4]]\n");
    assert_prints(&["child"], &[], "no executable\n");
    for host in hosts() {
        let output = Command::new(host).arg("spawn_one").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(stderr.contains("allow_child_interpreters"), "{output:?}");
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn signals_are_the_hosts_unless_it_gives_them_up() {
    assert_prints(&["interrupt", "--signals"], &[], "KeyboardInterrupt\n");
    assert_prints(&["interrupt", "--own-handler"], &[], "host\nnot raised\n");
    for host in hosts() {
        assert_eq!(
            Command::new(host)
                .arg("interrupt")
                .status()
                .unwrap()
                .signal(),
            Some(SIGINT)
        );
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn only_an_edit_rebuilds_though_the_sources_hold_the_target_directory() {
    hosts();
    let (python, builder) = (pythons().pop().unwrap(), Builder::wait());
    let host = builder.create("host", &HOST_FILES);
    builder.build(&host, &python, &[], "unedited");
    let log =
        String::from_utf8(builder.cargo_build(&host, &python, &["--verbose"]).stderr).unwrap();
    assert!(
        log.contains("Fresh host") && !log.contains("Compiling"),
        "{log}"
    );

    write(&host.join("note.txt"), "second");
    let edited = builder.build(&host, &python, &[], "edited");
    assert!(stdout_of(Command::new(edited).arg("read")).ends_with(" second\n"));
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn link_time_optimisation_keeps_what_native_modules_need() {
    let (python, builder) = (pythons().remove(0), Builder::wait());
    let host = builder.create("optimised", &HOST_FILES);
    let program = builder.build(
        &host,
        &python,
        &["--config=profile.release.lto=true"],
        "optimised",
    );
    assert_eq!(
        stdout_of(on_bare_host(&program).arg("libraries")),
        LIBRARIES_WORK
    );
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn a_full_archive_is_linked_as_it_describes_itself() {
    let (python, builder) = (pythons().pop().unwrap(), Builder::wait());
    let (mock, archive) = (scratch("mock"), scratch("mock.tar"));
    let _ = fs::remove_dir_all(&mock);
    let script = Path::new(REPOSITORY).join("tests/embedding/mock_full_archive.py");
    stdout_of(Command::new(interpreter_of(&python)).arg(script).arg(&mock));
    stdout_of(
        Command::new("tar")
            .arg("-cf")
            .arg(&archive)
            .arg("-C")
            .arg(&mock)
            .arg("python"),
    );
    let host = builder.create("described", &HOST_FILES);
    let program = builder.build(&host, &archive, &[], "described");
    assert_eq!(
        stdout_of(on_bare_host(&program).arg("libraries")),
        LIBRARIES_WORK
    );

    fs::remove_file(mock.join("python/build/core.a")).unwrap();
    let refused = builder.cargo_build(&host, &mock, &[]);
    let log = String::from_utf8_lossy(&refused.stderr);
    assert!(
        !refused.status.success()
            && log.contains("has no static libpython")
            && log.contains("hint:"),
        "{log}"
    );
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "slow, and needs the replica's tools"]
    fn the_replicas_full_archive_is_linked() {
        let replica = stdout_of(&mut Command::new(
            Path::new(REPOSITORY).join("tests/replica/build.sh"),
        ));
        let (archive, builder) = (
            Path::new(replica.trim()).join("full.tar.zst"),
            Builder::wait(),
        );
        let program = builder.build(
            &builder.create("described", &HOST_FILES),
            &archive,
            &[],
            "replica",
        );
        assert_eq!(
            stdout_of(on_bare_host(&program).arg("libraries")),
            LIBRARIES_WORK
        );
    }
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn the_manuals_program_prints_what_the_manual_says() {
    let (python, builder) = (pythons().remove(0), Builder::wait());
    let program = builder.build(
        &builder.create("greeter", &files_of_manual()),
        &python,
        &[],
        "greeter",
    );
    let printed = stdout_of(on_bare_host(&program).arg("Ada"));
    let transcript = format!("$ target/release/greeter Ada\n{printed}```");
    assert!(
        include_str!("../docs/embedding.md").contains(&transcript),
        "{printed}"
    );
}

#[test]
#[ignore = "slow, and needs a static libpython"]
fn the_example_prints_what_is_expected_on_a_host_with_no_python() {
    let (python, example) = (
        pythons().remove(0),
        Path::new(REPOSITORY).join("examples/embed"),
    );
    let program = Builder::wait().build(&example, &python, &[], "example");
    assert_eq!(
        stdout_of(&mut on_bare_host(&program)),
        fs::read_to_string(example.join("expected.txt")).unwrap()
    );
}
