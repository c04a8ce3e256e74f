//! Where the carried glibc comes from, what it costs, and what is reported of it.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::fixtures::{Host, conda, debians_python, sysroot};
use super::{ALWAYS, AUTO};
use crate::harness::{Finished, Project, run};

const SMALL: &str = "[bundle]\nstdlib = 'used'\ncarry-glibc = 'always'";
const PRINT_VERSION: &str = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))";

fn small(more: &str) -> Project {
    let mut project = Project::script(&format!("{SMALL}\n{more}"), PRINT_VERSION);
    project.python = conda();
    project
}

fn inspect(bundle: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
    command.arg("inspect").arg(bundle);
    command
}

fn named<'a>(components: &'a Value, name: &str) -> &'a Value {
    let mut all = components.as_array().unwrap().iter();
    all.find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("no `{name}` in {components}"))
}

#[test]
#[ignore = "needs apt and conda-forge's Python"]
fn it_is_reported_with_its_source_and_its_duties() {
    let scratch = Project::new("", &[]);
    let (sbom, licenses) = (scratch.path("sbom.json"), scratch.path("licenses.txt"));
    let mut command = inspect(&AUTO);
    command
        .arg("--sbom")
        .arg(&sbom)
        .arg("--licenses")
        .arg(&licenses);
    let Finished { stdout, stderr, .. } = run(&mut command);
    assert!(
        stdout.contains("carried, and used on a host without 2.3"),
        "{stdout}"
    );
    assert!(stdout.contains("offer glibc's source"), "{stdout}");
    assert!(stderr.contains("the bundle carries glibc"), "{stderr}");

    let sbom: Value = serde_json::from_slice(&fs_err::read(sbom).unwrap()).unwrap();
    let glibc = named(&sbom["components"], "glibc");
    assert_eq!(glibc["licenses"][0]["license"]["id"], "LGPL-2.1-or-later");
    assert_eq!(glibc["cpe"], "cpe:2.3:a:gnu:glibc:2.36:*:*:*:*:*:*:*");
    let pins = include_str!("../../../packager/src/glibc/packages.txt");
    assert!(pins.contains(glibc["hashes"][0]["content"].as_str().unwrap()));
    for name in ["libstdc++", "libgcc", "ca-certificates"] {
        named(&sbom["components"], name);
    }

    let licenses = fs_err::read_to_string(licenses).unwrap();
    let source = glibc["externalReferences"][0]["url"].as_str().unwrap();
    for words in [source, "PYEMBED_GLIBC=host", "Version 2.1, February 1999"] {
        assert!(licenses.contains(words), "{words}");
    }

    let json = run(inspect(&ALWAYS).arg("--json")).ok();
    let summary: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(summary["host"]["glibc"]["carried"], "always");
}

/// With this Python and numpy, libstdc++ and certificates must be carried too.
#[test]
#[ignore = "needs apt and Debian's Python"]
fn it_adds_at_most_five_megabytes() {
    let config = format!("{}\n[bundle]\nstdlib = 'used'", super::WHEELS);
    let without = super::checks(debians_python(), &config);
    let size = |path: &Path| fs_err::metadata(path).unwrap().len();
    let added = size(&AUTO) - size(&without.build());
    assert!(added <= 5_000_000, "{added}");
}

#[test]
#[ignore = "needs conda-forge's Python"]
fn a_download_must_be_the_pinned_file() {
    let project = small("");
    let build_from = |mirror: &str| {
        let mut command = project.build_command("app.toml");
        command.env("PACKAGER_CACHE_DIR", project.outside("cache"));
        run(command.env("PACKAGER_GLIBC_MIRROR", mirror))
    };
    let mirror = format!("file://{}", project.path("mirror").display());
    build_from(&mirror).fails_with("set `PACKAGER_GLIBC_MIRROR` to a Debian mirror");
    build_from("mirror").fails_with("is not a URL");
    let pins = include_str!("../../../packager/src/glibc/packages.txt");
    for path in pins.split(' ').filter(|word| word.starts_with("pool/")) {
        project.write(Path::new("mirror").join(path), "another file");
    }
    build_from(&mirror).fails_with("wrong SHA-256");
    assert!(!project.output().exists());
}

#[test]
#[ignore = "needs bubblewrap, and conda-forge's Python and sysroots"]
fn a_directory_may_stand_in_for_the_download() {
    let from = |root: &Path| small(&format!("glibc-directory = '{}'", root.display()));
    let try_build = |project: &Project| {
        let mut command = project.build_command("app.toml");
        run(command.env("PACKAGER_GLIBC_MIRROR", "file:///absent"))
    };
    let red_hats = from(&sysroot("2.34"));
    let built = try_build(&red_hats);
    assert!(
        built.stderr.contains("does not run on older CPUs"),
        "{built:?}"
    );
    assert_eq!(Host::default().run(&red_hats.output(), ""), "glibc 2.34\n");

    try_build(&from(&sysroot("2.28"))).fails_with("does not hold glibc 2.34 or later");
    try_build(&from(Path::new("/etc"))).fails_with("has no `ld-linux-x86-64.so.2`");
    let mut demanding = from(&sysroot("2.34"));
    demanding.python = debians_python();
    try_build(&demanding).fails_with("the glibc to carry is 2.34, but");
}
