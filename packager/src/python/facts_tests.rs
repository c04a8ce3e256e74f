//! The running interpreter is the oracle for what is read from its files.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::config::python::Location;
use crate::process;
use crate::python::locate::Pythons;
use crate::target::Target;
use crate::testing::Tree;

const ORACLE: &str = include_str!("../../tests/describe_running.py");

fn check(location: Location) {
    let tree = Tree::new(&[]);
    let context = tree.context();
    let Pythons { bundled, build } = Pythons::at(&location, None, Target::HOST, &context).unwrap();
    let finished = process::run(build.command().args(["-I", "-S", "-B", "-c", ORACLE])).unwrap();
    assert!(finished.succeeded, "{location:?}: {}", finished.stderr);
    let mut expected: Value = serde_json::from_str(&finished.stdout).unwrap();
    let mut read = serde_json::to_value(&bundled).unwrap();

    let versions = read["facts"]["library_versions"].as_object_mut().unwrap();
    versions.retain(|_, version| !version.is_null());
    // A Tcl that was moved finds its scripts beside itself, and those are bundled in any case.
    let tcl = &mut expected["facts"]["tcl_library"];
    let is_own = |path: &str| Path::new(path).starts_with(&bundled.prefix);
    if bundled.facts.tcl_library.is_none() && tcl.as_str().is_some_and(is_own) {
        *tcl = Value::Null;
    }
    for part in ["version", "prefix"] {
        assert_eq!(read[part], expected[part], "{part} of {location:?}");
    }
    // Only a distribution for Windows has any.
    expected["facts"]["parts"] = Value::Array(Vec::new());
    for (name, fact) in read["facts"].as_object().unwrap() {
        assert_eq!(*fact, expected["facts"][name], "{name} of {location:?}");
    }
}

#[test]
fn the_facts_are_those_of_the_running_interpreter() {
    check(Location::Program("python3".into()));
}

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn the_facts_hold_for_each_listed_interpreter() {
    for variable in ["PACKAGER_TEST_PYTHONS", "PACKAGER_TEST_FREE_THREADED"] {
        let listed = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is unset"));
        for path in std::env::split_paths(&listed) {
            check(Location::Path(path));
        }
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs the replica, which takes minutes to build"]
    fn the_facts_hold_for_the_replica() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/replica/build.sh");
        let built = process::run(&mut Command::new(script)).unwrap();
        assert!(built.succeeded, "{}", built.stderr);
        for archive in ["install_only.tar.gz", "full.tar.zst"] {
            check(Location::Path(PathBuf::from(&built.stdout).join(archive)));
        }
    }
}
