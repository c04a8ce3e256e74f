//! Bundles on hosts unlike this one, made with bubblewrap. These tests run as root.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{PYTHON, Project, bare, interpreter_of, listed_in, run};
use crate::sample::{DEFAULT, Sample};

const CASE: &str = "process.same_native_modules";
const GLIBC: [&str; 7] = [
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libm.so.6",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
];

static CONDA: LazyLock<Sample> = LazyLock::new(|| {
    Sample::build(
        "conda",
        &interpreter_of(&listed_in("PACKAGER_TEST_CONDA")[0]),
        "",
    )
});

/// Runs a case on a read-only host that has the bundle, glibc from `libraries`, and what `mounts`
/// add.
fn on_host(sample: &Sample, libraries: &Path, mounts: &[&str], case: &str) -> Command {
    let mut command = bare("bwrap");
    for name in GLIBC {
        command
            .arg("--ro-bind")
            .arg(libraries.join(name))
            .arg(format!("/lib64/{name}"));
    }
    command
        .args([
            "--unshare-net",
            "--symlink",
            "/lib64",
            "/lib/x86_64-linux-gnu",
            "--dev",
            "/dev",
        ])
        .args(mounts);
    command
        .arg("--ro-bind")
        .arg(&sample.bundle)
        .args(["/app", "--remount-ro", "/", "/app", case]);
    command
}

fn on_bare_host(sample: &Sample, mounts: &[&str], case: &str) -> Command {
    on_host(
        sample,
        Path::new("/lib/x86_64-linux-gnu"),
        &[&["--proc", "/proc"], mounts].concat(),
        case,
    )
}

#[test]
#[ignore = "needs bubblewrap and conda-forge's Python"]
fn needs_nothing_but_glibc() {
    for sample in [&*DEFAULT, &*CONDA] {
        for case in [
            CASE,
            "process.same_time_zones",
            "process.same_daemon_thread_at_exit",
            "imports.same_discovery",
        ] {
            assert_eq!(
                run(&mut on_bare_host(sample, &[], case)).ok(),
                run(&mut sample.stock_command(case)).ok()
            );
        }
    }
}

#[test]
#[ignore = "needs root"]
fn runs_with_a_temporary_directory_that_cannot_execute() {
    let mut command = bare("unshare");
    let script = "exec 9< \"$0\"; mount -t tmpfs -o noexec none /tmp && mount -t tmpfs -o noexec none /dev/shm && exec /proc/self/fd/9 $1";
    command
        .args(["--mount", "sh", "-c", script])
        .arg(&DEFAULT.bundle)
        .arg(CASE);
    assert_eq!(
        run(&mut command).ok(),
        run(&mut DEFAULT.stock_command(CASE)).ok()
    );
}

#[test]
#[ignore = "needs bubblewrap, and conda-forge's Python and sysroots"]
fn runs_on_old_versions_of_glibc() {
    for sysroot in listed_in("PACKAGER_TEST_SYSROOTS") {
        let on_old_host = |case| {
            run(&mut on_host(
                &CONDA,
                &sysroot.join("lib64"),
                &["--proc", "/proc"],
                case,
            ))
            .ok()
        };
        for case in [
            CASE,
            "files.same_descriptors",
            "files.same_through_c",
            "libraries.same_many_libraries",
            "libraries.same_cycle_without_sonames",
            "libraries.same_thread_local_storage",
        ] {
            assert_eq!(
                on_old_host(case),
                run(&mut CONDA.stock_command(case)).ok(),
                "{}",
                sysroot.display()
            );
        }
        let code = "import _bz2; print(sum('r-xp' in line and '/app' in line for line in open('/proc/self/smaps')) > 2)";
        let mut plain = bare("bwrap");
        let arguments = on_host(&CONDA, &sysroot.join("lib64"), &["--proc", "/proc"], "");
        let mounts: Vec<_> = arguments.get_args().skip(3).collect();
        plain
            .args(&mounts[..mounts.len() - 2])
            .args(["/proc/thread-self/root/app", "-c", code]);
        assert_eq!(
            run(&mut plain).ok(),
            "True\n",
            "libraries are not mapped in place on {}",
            sysroot.display()
        );
    }
}

#[test]
#[ignore = "needs strace"]
fn writes_nothing_and_opens_no_python_file() {
    let trace = run(bare("strace")
        .args(["-f", "-e", "trace=%file"])
        .arg(&DEFAULT.bundle)
        .arg(CASE)
        .env_remove("PYTHONDONTWRITEBYTECODE"));
    assert!(
        trace.status.success() && trace.stderr.contains("libc.so.6"),
        "{trace:?}"
    );
    let forbidden = [
        "O_WRONLY",
        "O_RDWR",
        "O_CREAT",
        "mkdir",
        "rename",
        "link(",
        "linkat(",
        ".py",
        "python3",
        "libssl",
        "libsqlite",
    ];
    // The bundle's own path may have any of those words in it.
    let calls = trace.stderr.replace(DEFAULT.bundle.to_str().unwrap(), "");
    for line in calls.lines().filter(|line| !line.contains("readlink")) {
        assert!(!forbidden.iter().any(|word| line.contains(word)), "{line}");
    }
}

#[test]
#[ignore = "needs bubblewrap and strace"]
fn says_what_the_host_lacks() {
    run(&mut on_host(
        &DEFAULT,
        Path::new("/lib/x86_64-linux-gnu"),
        &[],
        CASE,
    ))
    .refuses_in_one_line("needs `/proc`");
    run(bare("bwrap")
        .args(["--proc", "/proc", "--ro-bind"])
        .arg(&DEFAULT.bundle)
        .args(["/app", "/app"]))
    .refuses_in_one_line("needs glibc");
    let mut command = bare("strace");
    command
        .args(["-o", "/dev/null", "-e", "inject=memfd_create:error=EACCES"])
        .arg(&DEFAULT.bundle);
    run(&mut command).refuses_in_one_line("in-memory files");
}

#[test]
#[ignore = "needs bubblewrap and conda-forge's Python"]
fn trusts_the_hosts_certificate_authorities() {
    let all = fs_err::read_to_string("/etc/ssl/certs/ca-certificates.crt").unwrap();
    let first = |count| {
        all.split_inclusive("-----END CERTIFICATE-----\n")
            .take(count)
            .collect::<String>()
    };
    let project = Project::new("", &[("two.pem", &first(2)), ("three.pem", &first(3))]);
    let (two, three) = (
        project.path("two.pem").display().to_string(),
        project.path("three.pem").display().to_string(),
    );
    for sample in [&*DEFAULT, &*CONDA] {
        for store in [
            "/etc/ssl/certs/ca-certificates.crt",
            "/etc/pki/tls/certs/ca-bundle.crt",
            "/etc/ssl/ca-bundle.pem",
        ] {
            let mut command = on_bare_host(
                sample,
                &["--ro-bind", &two, store, "--ro-bind", &three, "/own.pem"],
                "process.count_authorities",
            );
            assert_eq!(run(&mut command).ok(), "2\n", "{store}");
            assert_eq!(run(command.env("SSL_CERT_FILE", "/own.pem")).ok(), "3\n");
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn extracted_files_are_synced_before_they_get_their_names() {
    let sample = Sample::build(
        "extract-synced",
        &PYTHON,
        "[bundle]\nextract = ['data/nested/**']",
    );
    let cache = tempfile::tempdir().unwrap();
    let mut command = bare("strace");
    command
        .args(["-qq", "-e", "trace=fsync,/rename"])
        .arg(&sample.bundle)
        .arg(CASE)
        .env("XDG_CACHE_HOME", cache.path());
    let calls = run(&mut command).stderr;
    let names: Vec<_> = calls.lines().map(|line| &line[..5]).collect();
    assert_eq!(names[..3], ["fsync", "renam", "fsync"], "{calls}");
}

#[test]
#[ignore = "needs patchelf and Debian's Python"]
fn an_interpreter_may_need_many_libraries() {
    let mut project = Project::script("", "import ctypes; print(ctypes.CDLL(None).number_70())");
    let script = "mkdir -p python/bin python/lib && cp /usr/bin/python3.11 python/bin/python3 \
        && ln -s /usr/lib/python3.11 python/lib && for n in $(seq 70); do \
            echo \"int number_$n(void) { return $n; }\" | cc -shared -fPIC -xc - -Wl,-soname,lib$n.so -o python/lib/lib$n.so; \
        done && patchelf $(seq -f '--add-needed lib%g.so' 69) --add-needed '$ORIGIN/../lib/lib70.so' python/bin/python3 \
        && patchelf --set-rpath '$ORIGIN/../lib' python/bin/python3";
    run(bare("sh")
        .args(["-c", script])
        .current_dir(project.outside("")))
    .ok();
    project.python = project.outside("python");
    assert_eq!(project.build_and_run().ok(), "70\n");
}
