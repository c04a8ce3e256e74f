//! Bundles that are damaged or made to do harm, and outputs that are in the way.

use std::os::unix::fs::symlink;

use crate::fixture::{FIXTURE, holding};
use crate::sandbox::Sandbox;
use crate::seal::reseal;

/// The fixture with the first `old` replaced.
fn edited(old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut bytes = FIXTURE.to_vec();
    let start = memchr::memmem::find(FIXTURE, old).unwrap();
    bytes[start..start + old.len()].copy_from_slice(new);
    bytes
}

fn names(sandbox: &Sandbox, directory: &str) -> Vec<String> {
    let entries = sandbox.root.join(directory).read_dir().unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn assert_refused(bytes: &[u8], reason: &str) {
    let sandbox = holding(bytes);
    for command in ["inspect bundle", "verify bundle", "extract bundle out"] {
        let output = sandbox.run(command);
        assert!(
            output.starts_with(&format!("exit 1\nerror: cannot read `bundle`: {reason}; ")),
            "{output}"
        );
        assert_eq!(output.lines().count(), 2, "{output}");
    }
    assert_eq!(names(&sandbox, "."), ["bundle"]);
}

#[test]
fn damage_gets_one_line() {
    assert_refused(b"", "it is not a bundle, or its header is damaged");
    assert_refused(&FIXTURE[..3000], "it is truncated");
    assert_refused(
        &edited(b"name=fixture", b"name=fixturE"),
        "its header is damaged",
    );
    assert_refused(&edited(b"large.txt", b"Large.txt"), "its index is damaged");
    assert_refused(
        &edited(b"BUNDL\x01", b"BUNDL\x7f"),
        "its format version is unknown to this reader",
    );
}

#[test]
fn names_and_links_cannot_leave_the_directory() {
    let bad_name = "a name that is not allowed";
    let astray = "a link that leads astray: `app/link`";
    for (old, new, reason) in [
        ("nothing", "x/../..", format!("{bad_name}: `x/../..`")),
        ("nothing", "noth\0ng", format!("{bad_name}: `noth\\0ng`")),
        (
            ".packagerapp",
            "../escapeapp",
            format!("{bad_name}: `../escape`"),
        ),
        (
            ".packagerapp",
            "/absoluteapp",
            format!("{bad_name}: `/absolute`"),
        ),
        (
            "main.pynothing",
            "main.pymain.py",
            "a repeated or misplaced entry: `app/main.py`".to_owned(),
        ),
        ("../lib/python3.13", "../../../../../..", astray.to_owned()),
        ("../lib/python3.13", "///lib/python3.13", astray.to_owned()),
        ("../lib/python3.13", "link/../../../../", astray.to_owned()),
    ] {
        let mut bytes = edited(old.as_bytes(), new.as_bytes());
        reseal(&mut bytes);
        assert_refused(&bytes, &format!("its index has {reason}"));
    }
}

#[test]
fn a_parent_directory_and_a_file_below_a_link_are_refused() {
    let bundle = pyembed_format::Bundle::open(FIXTURE).unwrap();
    let id = |path: &[u8], name| {
        bundle
            .get(path)
            .unwrap()
            .unwrap()
            .child(name)
            .unwrap()
            .unwrap()
            .id() as usize
    };
    let record = |id| usize::from_le_bytes(FIXTURE[56..64].try_into().unwrap()) + 40 * id;

    let mut bytes = edited(b".packagerapp", b"..ackagerapp");
    bytes[record(id(b"", b".packager")) + 36] = 2;
    reseal(&mut bytes);
    assert_refused(&bytes, "its index has a name that is not allowed: `..`");

    let mut bytes = FIXTURE.to_vec();
    bytes[record(id(b"lib/python3.13", b"LICENSE.txt")) + 4] = id(b"app", b"link") as u8;
    reseal(&mut bytes);
    assert_refused(
        &bytes,
        "its index has a directory that holds another's entries: `lib/python3.13`",
    );
}

#[test]
fn damaged_contents_are_named_and_not_left_behind() {
    let chunk_table = b"\x50\x2a\x4d\x18\x18\0\0\0\x20";
    for (bytes, path) in [
        (
            edited(b"the demo", b"the Demo"),
            "lib/python3.13/site-packages/demo_pkg-1.0.dist-info/licenses/TERMS",
        ),
        (
            edited(b"Metadata-Version", b"metadata-version"),
            "lib/python3.13/site-packages/demo_pkg-1.0.dist-info/METADATA",
        ),
        (
            edited(chunk_table, b"\x50\x2a\x4d\x18\x18\0\0\0\x21"),
            "app/large.txt",
        ),
    ] {
        let sandbox = holding(&bytes);
        let cause = format!("the contents of `{path}` are damaged");
        let expected = format!(
            "exit 1\nerror: 1 of 9 files in `bundle` failed: {cause}; get a new copy of the file\n"
        );
        assert_eq!(sandbox.run("verify bundle"), expected);
        assert!(sandbox.run("extract bundle .").contains(&cause));
        assert_eq!(names(&sandbox, "."), ["bundle"]);
    }
}

#[test]
fn what_is_already_there_is_kept() {
    let sandbox = holding(FIXTURE);
    std::fs::create_dir(sandbox.root.join("out")).unwrap();
    symlink("../elsewhere", sandbox.root.join("out/lib")).unwrap();
    let expected =
        "exit 1\nerror: `out` already holds `lib`\nhint: name a new or empty directory\n";
    assert_eq!(sandbox.run("extract bundle out"), expected);
    assert_eq!(names(&sandbox, "out"), ["lib"]);

    assert!(sandbox.run("extract bundle .").starts_with("exit 0"));
    assert!(
        sandbox
            .run("inspect bundle --sbom ./bundle")
            .contains("would overwrite the input")
    );
    assert!(
        sandbox
            .run("inspect bundle --licenses out/lib")
            .contains("not a regular file")
    );
    assert!(sandbox.run("verify out").contains("not a regular file"));
    assert!(sandbox.run("verify bundle").starts_with("exit 0"));
}
