//! Installing for a CPU other than this machine's. Nothing that is installed has to run.

use super::*;
use crate::target::Target;

fn fixture() -> Fixture {
    let mut fixture = Fixture::new(&[]);
    fixture.python.target = Target::foreign();
    fixture
}

impl Fixture {
    /// Its module holds `platform`, the last of its tags.
    fn wheel_for(&self, name: &str, version: u32, platform: &str) {
        let wheel = self.wheel_of(name, &version.to_string(), platform);
        let renamed = format!("{name}-{version}-py3-none-{platform}.whl");
        fs_err::rename(&wheel, wheel.with_file_name(renamed)).unwrap();
    }

    /// Its backend makes a wheel for this machine's CPU, as a compiler would.
    fn native_source_archive(&self, name: &str, version: u32) {
        self.project("archive-source", name, version, "");
        let tag = format!("py3-none-linux_{}", Target::HOST.payload_name());
        let backend = BACKEND.replace("py3-none-any", &tag);
        self.tree.write("archive-source/backend.py", backend);
        self.pack_source(name, version);
    }
}

fn manylinux(minor: u32, target: Target) -> String {
    format!("manylinux_2_{minor}_{}", target.payload_name())
}

#[test]
#[ignore = "takes seconds"]
fn markers_and_wheels_are_the_targets_with_or_without_a_lock() {
    let mut fixture = fixture();
    let (host, foreign) = (Target::HOST, Target::foreign());
    for platform in [
        manylinux(17, host),
        manylinux(28, foreign),
        manylinux(34, foreign),
    ] {
        fixture.wheel_for("alpha", 1, &platform);
    }
    fixture.wheel("here", 1);
    fixture.wheel("there", 1);
    let dependencies = format!(
        r#"['alpha', 'here; platform_machine == "{}"', 'there; platform_machine == "{}"']"#,
        host.payload_name(),
        foreign.payload_name()
    );
    let project = format!(
        "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'\n\
         dependencies = {dependencies}\n[tool.packager.app]\nmodule = 'alpha'\n"
    );
    fixture.tree.write("pyproject.toml", &project);
    let installed = |fixture: &Fixture| {
        let packages = fixture.install("").unwrap();
        let has = |name| module(&packages, name).is_some();
        (
            module(&packages, "alpha").unwrap(),
            has("here"),
            has("there"),
        )
    };
    assert_eq!(installed(&fixture), (manylinux(28, foreign), false, true));

    fixture.uv("", &["lock"]);
    assert_eq!(installed(&fixture), (manylinux(28, foreign), false, true));
    // The cache keeps the targets apart.
    fixture.python.target = host;
    assert_eq!(installed(&fixture), (manylinux(17, host), true, false));

    fixture.python.target = foreign;
    let newer = project + "[tool.packager.bundle]\nglibc = '2.35'";
    fixture.tree.write("pyproject.toml", newer);
    assert_eq!(installed(&fixture), (manylinux(34, foreign), false, true));
}

#[test]
#[ignore = "takes seconds"]
fn pure_source_is_built_even_if_an_older_release_has_a_wheel() {
    let fixture = fixture();
    fixture.wheel("pure", 1);
    fixture.source_archive("pure", 2, "from source");
    let packages = fixture.install_file("pure").unwrap();
    assert_eq!(module(&packages, "pure").unwrap(), "from source");
}

#[test]
#[ignore = "takes seconds"]
fn source_that_needs_compiling_is_named_unless_another_release_has_a_wheel() {
    let fixture = fixture();
    let target = Target::foreign();
    fixture.native_source_archive("compiled", 2);
    let expected = format!(
        "`compiled==2` has no wheel for {} with glibc 2.28, and its source is not pure Python",
        target.description()
    );
    assert_fails(fixture.install_file("compiled"), &expected);

    fixture.wheel_for("compiled", 1, &manylinux(17, target));
    let packages = fixture.install_file("compiled").unwrap();
    assert_eq!(
        module(&packages, "compiled").unwrap(),
        manylinux(17, target)
    );
    assert_fails(fixture.install_file("compiled>1"), &expected);
}

#[test]
#[ignore = "takes seconds"]
fn what_an_older_uv_has_compiled_for_this_machine_is_refused() {
    let fixture = Fixture::new(&[]);
    fixture.native_source_archive("compiled", 1);
    let packages = fixture.install_file("compiled").unwrap();
    let app = fixture.tree.load("").unwrap();
    foreign::check_installed(&packages, &app, Target::HOST).unwrap();
    let checked = foreign::check_installed(&packages, &app, Target::foreign());
    assert_fails(checked, "`compiled==1` has no wheel");
}
