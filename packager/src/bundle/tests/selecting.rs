//! What is checked, pruned and added for the modules that stay.

use super::fixture::Fixture;
use crate::testing::assert_fails;

const USED: &str = "[bundle]\nstdlib = 'used'\ncompression = 'none'";

fn with_imports(imports: &str) -> Fixture {
    Fixture::new(&[
        ("app/main.py", imports),
        ("python/STD/json/__init__.py", "?called ~tested"),
        ("python/STD/json/tool.py", ""),
        ("python/STD/json/table.txt", ""),
        ("python/STD/called.py", ""),
        ("python/STD/tested.py", ""),
        ("python/STD/_strptime.py", ""),
        ("python/STD/zoneinfo.py", ""),
        ("python/ssl/cert.pem", ""),
        ("system/zoneinfo/UTC", ""),
        ("installed/SITE/unused.py", ""),
    ])
}

#[test]
fn pruning_keeps_whole_packages_and_what_their_functions_import() {
    let built = with_imports("!json").build(USED);
    built.assert_has(&[
        "STD/os.py",
        "STD/json/tool.py",
        "STD/json/table.txt",
        "STD/called.py",
        "STD/__pycache__/called.tag.pyc",
        "SITE/unused.py",
    ]);
    built.assert_lacks(&["STD/tested.py", "STD/__pycache__/tested.tag.pyc"]);
    let list = built.settings().pruned.unwrap().to_string();
    assert_eq!(built.raw(&list), b"_strptime\ntested\nzoneinfo");
}

#[test]
fn pruning_sees_imports_that_no_statement_of_the_app_shows() {
    let fixture = with_imports("!time");
    let hook = "installed/lib/python3.13/site-packages/hook.pth";
    fixture.disk.write(hook, "import called; called.go()");
    let built = fixture.build(&format!("{USED}\ninclude = ['tested']"));
    built.assert_has(&["STD/_strptime.py", "STD/called.py", "STD/tested.py"]);
    built.assert_lacks(&["STD/json"]);
    assert!(!built.settings().plain_site);
}

#[test]
fn the_greatest_compression_drops_only_the_bytecode_of_what_is_out_of_reach() {
    let built = with_imports("!json").build("[bundle]\ncompression = 'max'");
    built.assert_has(&["STD/tested.py", "STD/__pycache__/called.tag.pyc"]);
    built.assert_lacks(&["STD/__pycache__/tested.tag.pyc"]);
}

#[test]
fn data_comes_with_the_modules_that_read_it() {
    let data = ["ssl/cert.pem", "share/zoneinfo/UTC"];
    let built = with_imports("").build(USED);
    built.assert_lacks(&data);
    assert_eq!(built.settings().ca_file, None);

    let built = with_imports("!_ssl !zoneinfo").build(USED);
    built.assert_has(&data);
    let settings = built.settings();
    assert_eq!(settings.ca_file, Some(&b"/__bundle__/ssl/cert.pem"[..]));
    let fallback = settings.fallbacks.iter().next().unwrap();
    assert!(fallback.host.ends_with(b"/system/zoneinfo"));
    assert_eq!(fallback.path.to_string(), "share/zoneinfo");
}

#[test]
fn an_entry_point_that_could_not_run_is_refused() {
    let fixture = Fixture::new(&[("app/package/__init__.py", ""), ("app/space/a.py", "")]);
    for (start, expected) in [
        ("module = 'absent'", "module does not exist: `absent`"),
        ("module = 'package'", "no `__main__.py`"),
        ("entry = 'package:other'", "`package` defines no `other`"),
        ("entry = 'space:main'", "`space` defines no `main`"),
    ] {
        assert_fails(fixture.try_build(start), expected);
    }
    fixture.try_build("entry = 'space.a:main.run'").unwrap();
}
