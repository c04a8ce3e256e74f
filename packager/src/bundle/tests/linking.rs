//! Which libraries are added, and which the launcher loads.

use super::fixture::Fixture;

#[test]
fn libraries_come_from_the_distribution_only_if_something_needs_them() {
    let fixture = Fixture::new(&[]);
    fixture.library("python/lib/libinner.so", &[]);
    fixture.library("python/lib/libouter.so", &["python/lib/libinner.so"]);
    fixture.library("python/lib/libvendored.so", &[]);
    fixture.library("python/lib/libpython3.13.so", &[]);
    fixture.library("installed/SITE/libs/libvendored.so", &[]);
    fixture.library("elsewhere/libabsent.so", &[]);
    let needs = [
        "python/lib/libouter.so",
        "python/lib/libvendored.so",
        "python/lib/libpython3.13.so",
        "elsewhere/libabsent.so",
    ];
    fixture.library("installed/SITE/a/native.so", &needs);
    // A damaged file, as the last that is looked at, must not end the search.
    let damaged = "installed/lib/python3.13/site-packages/z.bin";
    fixture.disk.write(damaged, b"\x7fELF\x02\x01");

    let built = fixture.build("");
    built.assert_has(&["lib/libouter.so", "lib/libinner.so"]);
    built.assert_lacks(&[
        "lib/libvendored.so",
        "lib/libpython3.13.so",
        "lib/libabsent.so",
    ]);
}

#[cfg(feature = "cli")]
#[test]
fn the_launcher_loads_the_runtime_and_all_that_the_interpreter_needs() {
    let mut fixture = Fixture::new(&[]);
    fixture.launch = crate::bundle::link::Launch::Standalone;
    fixture.library("python/lib/libinner.so", &[]);
    fixture.library("python/lib/libpython3.13.so", &["python/lib/libinner.so"]);
    fixture.library("python/bin/python3.13", &["python/lib/libpython3.13.so"]);

    let built = fixture.build("");
    let preloads = built.settings().preloads.iter();
    assert_eq!(
        preloads.map(|path| path.to_string()).collect::<Vec<_>>(),
        [
            ".packager/libpyembed.so",
            "lib/libpython3.13.so",
            "lib/libinner.so"
        ]
    );

    fs_err::remove_file(fixture.disk.path("python/lib/libpython3.13.so")).unwrap();
    fixture.library("elsewhere/libgone.so", &[]);
    fixture.library("python/bin/python3.13", &["elsewhere/libgone.so"]);
    let error = fixture.try_build("script = 'main.py'").unwrap_err();
    assert!(error.is::<crate::interpreter::Unusable>());
    assert!(error.to_string().contains("needs: `libgone.so`"));
}
