//! What is collected, excluded and rewritten.

use std::os::unix::fs::symlink;

use pyembed_format::{BundlePath, Kind, Start};

use super::fixture::Fixture;
use crate::testing::assert_fails;

const UNCOMPRESSED: &str = "[bundle]\ncompression = 'none'";

#[test]
fn the_standard_library_loses_its_tests_unless_they_are_included() {
    let fixture = Fixture::new(&[
        ("python/STD/test/__init__.py", ""),
        ("python/STD/lib-dynload/_testcapi.so", ""),
        ("python/STD/config/libpython3.13.so", ""),
        ("python/STD/config/python.o", ""),
        ("python/STD/__pycache__/stale.pyc", ""),
        ("python/SITE/pip.py", ""),
    ]);
    let tests = ["STD/test", "STD/lib-dynload/_testcapi.so"];
    fixture.build("").assert_lacks(&tests);
    let built = fixture.build("[bundle]\ninclude = ['test']");
    built.assert_has(&tests);
    built.assert_lacks(&[
        "STD/config/libpython3.13.so",
        "STD/config/python.o",
        "STD/__pycache__/stale.pyc",
        "SITE/pip.py",
    ]);
}

#[test]
fn exclusions_cover_code_and_data_and_spare_what_the_build_makes() {
    let fixture = Fixture::new(&[
        ("app/old.pyc", ""),
        ("installed/bin/tool", ""),
        ("python/share/terminfo/x", ""),
        ("python/ssl/cert.pem", ""),
    ]);
    let patterns = "[bundle]\nexclude = ['*.pyc', 'terminfo', 'bin', 'fast_exit.py']";
    let built = fixture.try_build(&format!("entry = 'main:main'\n{patterns}"));
    let built = built.unwrap();
    built.assert_lacks(&["app/old.pyc", "bin/tool", "share/terminfo"]);
    built.assert_has(&[
        "app/__pycache__/main.tag.pyc",
        "bin/app-entry",
        ".packager/fast_exit.py",
        "ssl/cert.pem",
    ]);
    assert_fails(
        fixture.try_build("script = 'main.py'\n[bundle]\nexclude = ['main.py']"),
        "the script is excluded",
    );
}

#[test]
fn a_link_stays_one_only_if_it_leads_to_data_inside() {
    let fixture = Fixture::new(&[("app/data", ""), ("outside/file", "")]);
    for (link, target) in [
        ("app/inside", "data"),
        ("app/alias.py", "main.py"),
        ("app/out", "../outside"),
        ("app/broken", "nowhere"),
        ("outside/back", ".."),
    ] {
        symlink(target, fixture.disk.path(link)).unwrap();
    }
    let built = fixture.build("");
    let app = built.entry("app").unwrap();
    let kind = |name: &str| app.child(name.as_bytes()).unwrap().unwrap().kind();
    assert_eq!(kind("inside"), Kind::Link);
    assert!(matches!(kind("alias.py"), Kind::File(_)));
    assert_eq!(kind("out"), Kind::Directory);
    built.assert_has(&["app/out/file"]);
    built.assert_lacks(&["app/broken", "app/out/back"]);
}

#[test]
fn packages_and_the_distribution_forget_where_they_were_installed() {
    let record = "../../../bin/tool,sha256=a,1\na.dist-info/direct_url.json,b,2\na.py,c,3\n";
    let fixture = Fixture::new(&[
        ("installed/bin/tool", "#!/installer/python3\nrun()\n"),
        ("installed/bin/other", "#!/bin/sh\n"),
        ("installed/SITE/a.py", ""),
        ("installed/SITE/a.dist-info/RECORD", record),
        (
            "installed/SITE/a.dist-info/direct_url.json",
            r#"{"url": "file:///a.whl"}"#,
        ),
    ]);
    let mention = format!("{}/lib", fixture.disk.path("python").display());
    fixture.disk.write("python/lib/python3.13/paths", &mention);
    fixture.disk.write("app/paths", &mention);

    let built = fixture.build(UNCOMPRESSED);
    assert_eq!(
        built.raw("bin/tool"),
        b"#!/__bundle__/bin/python3.13\nrun()\n"
    );
    assert_eq!(built.raw("bin/other"), b"#!/bin/sh\n");
    assert_eq!(
        built.raw("SITE/a.dist-info/RECORD"),
        b"../../../bin/tool,,\na.py,c,3\n"
    );
    built.assert_lacks(&["SITE/a.dist-info/direct_url.json"]);
    assert_eq!(built.raw("STD/paths"), b"/__bundle__/lib");
    assert_eq!(built.raw("app/paths"), mention.as_bytes());
}

#[test]
fn a_command_runs_in_place_only_if_it_is_a_script_for_our_python() {
    let fixture = Fixture::new(&[
        ("installed/bin/tool", "#!/installer/python3\n"),
        ("installed/bin/other", "#!/bin/sh\n"),
    ]);
    let build =
        |command| fixture.try_build(&format!("command = '{command}'\nrequirements = ['a']"));
    for (command, script) in [("tool", "bin/tool"), ("other", "bin/app-entry")] {
        let built = build(command).unwrap();
        let expected = Start::Script(BundlePath::new(script));
        assert_eq!(built.settings().start, expected);
    }
    assert_fails(build("absent"), "they install `other`, `tool`");
}
