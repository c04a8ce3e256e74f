//! Bundles that carry their own glibc, on hosts made with bubblewrap. These tests run as root.

mod building;
mod fixtures;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use self::fixtures::{Host, build, build_to_keep, checks, conda, debians_python};
use crate::harness::{Project, bare, copy, listed_in, repository, run};

const WHEELS: &str = "requirements = ['numpy', 'cryptography']";
/// The checks that need nothing of the host, with what stock CPython prints on a whole system.
const SELF_CONTAINED: [(&str, &str); 6] = [
    ("localhost", "127.0.0.1"),
    ("c_utf8", "('UTF-8', 2, 'É')"),
    ("time_zone", "[7, 18, 17, 5]"),
    ("tls_roots", "True"),
    ("iconv", "([], None)"),
    ("threads", "cancelled"),
];
const WRITABLE: [&str; 4] = ["--tmpfs", "/tmp", "--dev", "/dev"];

static ALWAYS: LazyLock<PathBuf> = LazyLock::new(|| {
    let config = format!("{WHEELS}\n[bundle]\ncarry-glibc = 'always'");
    build_to_keep("glibc-always", &checks(conda(), &config))
});

static AUTO: LazyLock<PathBuf> = LazyLock::new(|| {
    let config = format!("{WHEELS}\n[bundle]\ncarry-glibc = 'auto'\nstdlib = 'used'");
    build_to_keep("glibc-auto", &checks(debians_python(), &config))
});

fn unsuitable_hosts() -> [Host; 3] {
    [Host::default(), Host::musl(), Host::with_glibc("2.17")]
}

#[track_caller]
fn assert_self_contained(host: &Host, bundle: &Path) {
    let (names, lines): (Vec<_>, Vec<_>) = SELF_CONTAINED.into_iter().unzip();
    let printed = host.run(bundle, &(names.join(" ") + " libraries child"));
    assert_eq!(printed, lines.join("\n") + "\n(6, 'carried')\ncarried\n");
}

#[test]
#[ignore = "needs bubblewrap, apt, and conda-forge's Python and sysroots"]
fn glibc_finds_all_its_data_on_any_host() {
    for (name, line) in SELF_CONTAINED {
        let script = repository().join("tests/e2e/carried_glibc/main.py");
        let stock = run(bare(debians_python()).arg(script).arg(name));
        assert_eq!(stock.ok().trim_end(), line);
    }
    for host in unsuitable_hosts() {
        assert_self_contained(&host, &ALWAYS);
        assert_self_contained(&host, &AUTO);
    }
    assert_self_contained(&Host::debian(), &ALWAYS);
}

/// `start` makes a command for a bundle of the checks that runs on its own glibc.
#[track_caller]
fn assert_code_is_not_copied(start: impl Fn(&str) -> Command) {
    let printed = |check, loader| run(start(check).env("PYEMBED_LOADER", loader)).ok();
    let megabytes = |loader| -> u32 { printed("megabytes_copied", loader).trim().parse().unwrap() };
    assert!(megabytes("") < 2 && megabytes("copy") >= 3);
    assert_eq!(printed("libc_tables", ""), printed("libc_tables", "copy"));
}

#[test]
#[ignore = "needs bubblewrap, apt and conda-forge's Python"]
fn its_code_is_not_copied_and_its_tables_end_up_unchanged() {
    assert_code_is_not_copied(|check| Host::default().command(&ALWAYS, check));
}

#[test]
#[ignore = "needs bubblewrap, apt, and conda-forge's Python and sysroots"]
fn wheels_and_a_pool_run_on_any_host() {
    for host in unsuitable_hosts() {
        // A pool keeps its semaphores in `/dev/shm`.
        let host = host.with(&["--dev", "/dev"]);
        for bundle in [&*ALWAYS, &*AUTO] {
            assert_eq!(host.run(bundle, "wheels"), "(b'secret', [8, 1024])\n");
        }
    }
}

#[test]
#[ignore = "needs bubblewrap, apt, and conda-forge's Python and sysroots"]
fn names_and_users_are_the_hosts() {
    let files = [
        ("hosts", "127.0.0.9 listed.test\n"),
        ("resolv.conf", "nameserver 127.0.0.1\n"),
        ("passwd", "keeper:x:0:0::/:/bin/sh\n"),
    ];
    let etc = Project::new("", &files);
    assert_eq!(Host::default().run(&ALWAYS, "user"), "unknown\n");
    for switch in [None, Some("passwd: compat\nhosts: files myhostname dns\n")] {
        if let Some(text) = switch {
            etc.write("nsswitch.conf", text);
        }
        for host in unsuitable_hosts() {
            let printed = host
                .bind(&etc.path(""), "/etc")
                .run(&ALWAYS, "hosts dns user");
            assert_eq!(printed, "127.0.0.9\n127.0.0.53\nkeeper\n");
        }
    }
}

#[test]
#[ignore = "needs bubblewrap, apt, and conda-forge's Python and sysroots"]
fn auto_prefers_a_host_that_is_new_enough_and_a_variable_overrides() {
    let wishing = |host: Host, bundle: &Path, wish| {
        run(host.command(bundle, "origin").env("PYEMBED_GLIBC", wish))
    };
    assert_eq!(Host::debian().run(&AUTO, "origin child"), "host\nhost\n");
    assert_eq!(Host::with_glibc("2.34").run(&AUTO, "origin"), "carried\n");
    assert_eq!(wishing(Host::debian(), &AUTO, "carried").ok(), "carried\n");
    assert_eq!(wishing(Host::debian(), &ALWAYS, "host").ok(), "host\n");
    wishing(Host::default(), &ALWAYS, "host").refuses_in_one_line("but it has none");
    wishing(Host::debian(), &AUTO, "mine").refuses_in_one_line("takes `host` or `carried`");

    // Before 2.33, only the name of the loader's file tells its version.
    let config = "[bundle]\ncarry-glibc = 'auto'\nstdlib = 'used'\nexclude = ['program']";
    let modest = checks(conda(), config);
    assert_eq!(
        Host::with_glibc("2.17").run(&build(&modest), "origin"),
        "host\n"
    );
}

#[test]
#[ignore = "needs bubblewrap, apt, and conda-forge's Python and sysroots"]
fn a_bundled_program_gets_the_carried_glibc_where_it_must() {
    for host in unsuitable_hosts() {
        let printed = host.with(&WRITABLE).run(&ALWAYS, "program");
        assert_eq!(printed, "named argument 2 ld.so\n");
    }
    let printed = Host::debian().with(&WRITABLE).run(&ALWAYS, "program");
    assert_eq!(printed, "named argument 2 kernel\n");
    run(&mut Host::default().command(&ALWAYS, "program"))
        .fails_with("it needs the bundle's glibc on disk");
}

#[test]
#[ignore = "needs bubblewrap, apt, and conda-forge's Python and sysroots"]
fn without_one_the_error_names_the_setting() {
    let project = checks(debians_python(), "[bundle]\nstdlib = 'used'");
    let bundle = project.build();
    for host in unsuitable_hosts() {
        run(&mut host.command(&bundle, "")).refuses_in_one_line("`carry-glibc = \"auto\"`");
    }
    run(&mut Host::with_glibc("2.28").command(&bundle, ""))
        .refuses_in_one_line(", but this system has 2.28");

    // Here the interpreter starts, and only a library needs more.
    let mut project = Project::script(
        "sources = ['.']\n[bundle]\nstdlib = 'used'",
        "import ctypes, sys; ctypes.CDLL(sys.path[0] + '/libnew.so')",
    );
    project.python = conda();
    let source = project.write(
        "new.c",
        "int gettid(void); int f(void) { return gettid(); }",
    );
    let library = project.path("libnew.so");
    run(bare("cc")
        .args(["-shared", "-fPIC", "-o"])
        .arg(library)
        .arg(source))
    .ok();
    run(&mut Host::with_glibc("2.17").command(&project.build(), ""))
        .fails_with("build the program with `carry-glibc = \"auto\"`");
}

#[test]
#[ignore = "needs qemu, apt and Debian's Python"]
fn runs_on_the_baseline_cpu() {
    // conda-forge's interpreter needs SSE3.
    let mut command = bare("qemu-x86_64-static");
    command.env("PYEMBED_GLIBC", "carried");
    command
        .args(["-cpu", "qemu64,-sse3,-cx16,-lahf-lm"])
        .arg(&*AUTO);
    let printed = run(command.args(["origin", "c_utf8", "iconv"])).ok();
    assert_eq!(printed, "carried\n('UTF-8', 2, 'É')\n([], None)\n");
}

#[test]
#[ignore = "needs bubblewrap, apt and conda-forge's Python"]
fn the_example_runs_alone_in_its_root() {
    let mut project = Project::new("", &[]);
    project.python = conda();
    copy(&repository().join("examples/scratch"), &project.path(""));
    let mut command = Host::default().command(&build(&project), "");
    let printed = run(command.env("TZ", "Asia/Tokyo")).ok();
    assert!(
        printed.contains("glibc 2.36") && printed.contains("JST"),
        "{printed}"
    );
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "builds two more bundles"]
    fn files_may_be_compressed_or_on_disk() {
        for setting in ["compression = 'max'", "files = 'disk'"] {
            let config = format!("[bundle]\ncarry-glibc = 'always'\nstdlib = 'used'\n{setting}");
            let project = checks(conda(), &config);
            let (host, bundle) = (Host::default().with(&WRITABLE), build(&project));
            assert_self_contained(&host, &bundle);
            assert_eq!(host.run(&bundle, "program"), "named argument 2 ld.so\n");
        }
    }

    #[test]
    #[ignore = "builds another bundle"]
    fn an_image_may_hold_it() {
        let config = "[bundle]\ncarry-glibc = 'always'\n[startup]\nimage = true";
        let project = checks(conda(), config);
        let bundle = build(&project);
        let start = |request| {
            let mut command = bare(&bundle);
            command.env("XDG_CACHE_HOME", project.path("cache"));
            run(command
                .env("PYEMBED_IMAGE", request)
                .args(["origin", "c_utf8"]))
        };
        start("record").ok();
        let resumed = start("explain");
        assert!(resumed.stderr.contains("image: hit"), "{resumed:?}");
        assert_eq!(resumed.stdout, "carried\n('UTF-8', 2, 'É')\n");
    }

    /// This machine has no glibc for aarch64 at the usual path, so it stands for a bare host.
    #[test]
    #[ignore = "needs qemu, the aarch64 launcher and conda-forge's sysroots"]
    fn aarch64_carries_one_too() {
        let python = listed_in("PACKAGER_TEST_AARCH64_PYTHON").remove(0);
        // From 2.39 on, `ld.so` relocates libc before all else.
        let newest = listed_in("PACKAGER_TEST_AARCH64_SYSROOTS").pop().unwrap();
        for source in [
            String::new(),
            format!("glibc-directory = '{}'", newest.display()),
        ] {
            let config = format!(
                "exclude = ['program']\n[bundle]\ncarry-glibc = 'auto'\nstdlib = 'used'\n\
                 target = 'aarch64-unknown-linux-gnu'\n{source}"
            );
            let project = checks(python.clone(), &config);
            let path = format!("{}:/usr/bin:/bin", conda().parent().unwrap().display());
            run(fixtures::build_command(&project).env("PATH", path)).ok();
            let start = |check: &str| {
                let mut command = bare("qemu-aarch64-static");
                command.args(["-cpu", "cortex-a53"]);
                command.arg(project.output()).arg(check);
                command
            };
            assert_code_is_not_copied(start);
            if source.is_empty() {
                let (names, lines): (Vec<_>, Vec<_>) = SELF_CONTAINED.into_iter().unzip();
                let printed = run(start("origin").args(names)).ok();
                assert_eq!(printed, format!("carried\n{}\n", lines.join("\n")));
            }
        }
    }
}
