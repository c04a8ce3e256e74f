//! The default distribution, as far as it can be tested offline: on a replica that `tests/replica`
//! builds.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::distributions::fixtures::check_first_command;
use crate::harness::{Project, bare, repository, run};

static REPLICA: LazyLock<PathBuf> = LazyLock::new(|| {
    run(&mut Command::new(
        repository().join("tests/replica/build.sh"),
    ))
    .ok()
    .trim()
    .into()
});

fn install_only() -> PathBuf {
    REPLICA.join("install_only.tar.gz")
}

#[test]
#[ignore = "slow, and needs the replica's tools"]
fn the_readmes_first_command_works() {
    check_first_command(&install_only());
}

#[test]
#[ignore = "slow, and needs the replica's tools"]
fn the_end_to_end_suite_passes() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("replica");
    run(Command::new("rm").arg("-rf").arg(&directory)).ok();
    fs_err::create_dir(&directory).unwrap();
    run(Command::new("tar")
        .arg("-xf")
        .arg(install_only())
        .arg("-C")
        .arg(&directory))
    .ok();
    for selection in [&[][..], &["--ignored", "exits::", "options::", "outside::"]] {
        let mut suite = Command::new(std::env::current_exe().unwrap());
        suite.args(selection);
        suite.env("PACKAGER_PYTHON", directory.join("python"));
        println!("{}", run(&mut suite).ok());
    }
}

#[test]
#[ignore = "slow, and needs the replica's tools"]
fn a_bundle_has_no_trace_of_the_prefix_and_names_what_is_linked_in() {
    let code = r#"
import os, re, sqlite3, ssl, sysconfig, tkinter
configuration = repr(sysconfig.get_config_vars()) + open(sysconfig.get_makefile_filename()).read()
print(re.findall(r"(?<![\w.)])/install\b.{20}", configuration), sysconfig.get_config_var("CC").split()[0])
print(os.path.exists("/__bundle__/share/terminfo"), tkinter.Tcl().eval("expr 6 * 7"))
print(ssl.OPENSSL_VERSION.split()[1], sqlite3.sqlite_version)
"#;
    let mut project = Project::script("", code);
    project.python = install_only();
    let printed = project.build_and_run().ok();
    let versions = printed
        .strip_prefix("[] cc\nFalse 42\n")
        .unwrap_or_else(|| panic!("{printed}"));

    let sbom = project.outside("sbom.json");
    run(bare(env!("CARGO_BIN_EXE_packager"))
        .arg("inspect")
        .arg(project.output())
        .arg("--sbom")
        .arg(&sbom))
    .ok();
    let sbom: serde_json::Value = serde_json::from_slice(&fs_err::read(sbom).unwrap()).unwrap();
    let version_of = |name: &str| {
        let component = sbom["components"]
            .as_array()
            .unwrap()
            .iter()
            .find(|component| component["name"] == name);
        component.unwrap()["version"].as_str().unwrap()
    };
    assert_eq!(
        format!("{} {}\n", version_of("openssl"), version_of("sqlite")),
        versions
    );
}
