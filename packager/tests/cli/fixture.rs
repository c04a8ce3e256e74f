//! A bundle of format version 1 with every kind, codec and flag. It is never written again: every
//! later `packager` must read it as it is.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::sandbox::{Sandbox, json};

pub const FIXTURE: &[u8] = include_bytes!("fixtures/version-1.bundle");

/// A sandbox with these bytes in the file `bundle`.
pub fn holding(bytes: &[u8]) -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    std::fs::write(sandbox.root.join("bundle"), bytes).unwrap();
    sandbox
}

#[test]
fn inspect_prints_a_summary() {
    let expected = r#"exit 0
Name         fixture
Target       x86_64-unknown-linux-gnu
Python       3.13.1
Entry point  script app/main.py
Size         5.22 kB
glibc        2.28 or later, set by lib/libreadline.so.8

Packages
  Demo_Pkg  1.0+local  MIT

Interpreter and libraries
  CPython   3.13.1  Python-2.0
  readline  8.2     GPL-3.0-only

Copyleft parts
  readline  GNU readline, GPL-3.0; exclude `readline.*.so` to drop it

Host libraries, beyond glibc
  libtinfo.so.6  needed by lib/libreadline.so.8

Sizes (`exclude` under `[bundle]` drops any path without a *)
  stored  unpacked  path
   643 B     685 B  lib/ *
   520 B     520 B    lib/libreadline.so.8 *
   123 B     165 B    lib/python3.13/
    92 B     143 B      lib/python3.13/site-packages/
    92 B     143 B        lib/python3.13/site-packages/demo_pkg-1.0.dist-info/
    69 B     120 B          lib/python3.13/site-packages/demo_pkg-1.0.dist-info/METADATA
    23 B      23 B          lib/python3.13/site-packages/demo_pkg-1.0.dist-info/licenses/
    23 B      23 B            lib/python3.13/site-packages/demo_pkg-1.0.dist-info/licenses/TERMS
    31 B      22 B      lib/python3.13/LICENSE.txt
   185 B   1.05 MB  app/
   170 B   1.05 MB    app/large.txt
    15 B      15 B    app/\u{1b}[31m<"\xff
   118 B     134 B  .packager/ *
   118 B     134 B    .packager/inventory.json *
"#;
    assert_eq!(holding(FIXTURE).run("inspect bundle"), expected);
}

#[test]
fn inspect_writes_json_a_bill_of_materials_and_licences() {
    let sandbox = holding(FIXTURE);
    let summary =
        json(&sandbox.run("inspect bundle --json --all --sbom sbom.json --licenses licenses.txt"));
    assert_eq!(summary["format_version"], 1);
    assert_eq!(
        summary["entry_point"],
        json!({ "kind": "script", "name": "app/main.py" })
    );
    assert_eq!(
        summary["host"]["libraries"],
        json!({ "libtinfo.so.6": ["lib/libreadline.so.8"] })
    );
    assert_eq!(summary["sizes"].as_array().unwrap().len(), 18);
    assert_eq!(summary["sizes"][11]["path"], r#"app/\u{1b}[31m<"\xff"#);

    let sbom: serde_json::Value = serde_json::from_str(&sandbox.read("sbom.json")).unwrap();
    let package = json!({
        "type": "library", "bom-ref": "3-Demo_Pkg", "name": "Demo_Pkg", "version": "1.0+local",
        "purl": "pkg:pypi/demo-pkg@1.0%2Blocal", "licenses": [{ "license": { "id": "MIT" } }],
        "evidence": { "occurrences": [{ "location": "lib/python3.13/site-packages/demo_pkg-1.0.dist-info" }] },
    });
    assert_eq!(
        (&sbom["bomFormat"], &sbom["components"][2]),
        (&json!("CycloneDX"), &package)
    );
    let needs = |node: usize| &sbom["dependencies"][node]["dependsOn"];
    assert_eq!(needs(0), &json!(["1-CPython", "3-Demo_Pkg"]));
    assert_eq!(needs(1), &json!(["2-readline"]));

    let licenses = sandbox.read("licenses.txt");
    let lines: Vec<_> = licenses
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('='))
        .collect();
    let expected = [
        "Third-party software in fixture",
        "CPython 3.13.1 (Python-2.0)",
        "The terms of CPython.",
        "readline 8.2 (GPL-3.0-only)",
        "The terms of readline.",
        "Demo_Pkg 1.0+local (MIT)",
        "The terms of the demo.",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn verify_passes_wherever_the_bundle_starts() {
    let embedded = [&[7; 8192], FIXTURE, b"more of the program"].concat();
    for bytes in [FIXTURE, &embedded] {
        assert_eq!(
            holding(bytes).run("verify bundle"),
            "exit 0\nVerified 9 files (1.05 MB) in `bundle`\n"
        );
    }
}

#[test]
fn extract_restores_every_kind_of_entry() {
    let sandbox = holding(FIXTURE);
    assert_eq!(
        sandbox.run("extract bundle new/out"),
        "exit 0\nExtracted 9 files to `new/out`\n"
    );
    let app = sandbox.root.join("new/out/app");
    let read = |name| sandbox.read(&format!("new/out/{name}"));
    assert_eq!(read("app/main.py"), "print('hello')\n");
    assert_eq!(
        std::fs::read(app.join(std::ffi::OsStr::from_bytes(b"\x1b[31m<\"\xff"))).unwrap(),
        b"print('hello')\n"
    );
    assert_eq!(read("app/nothing"), "");
    assert!(read("app/large.txt") == "0123456789abcdef".repeat(65537));
    assert_eq!(read("app/link/LICENSE.txt"), "The terms of CPython.\n");
    assert!(
        read("app/link/site-packages/demo_pkg-1.0.dist-info/METADATA")
            .contains("\nName: Demo_Pkg\n")
    );
    assert!(read(".packager/inventory.json").starts_with(r#"[{"name":"readline""#));
    assert_eq!(
        app.join("link").read_link().unwrap().to_str(),
        Some("../lib/python3.13")
    );
    assert_eq!(app.join("empty").read_dir().unwrap().count(), 0);
    let is_executable = |name| app.join(name).metadata().unwrap().permissions().mode() & 0o100 != 0;
    assert!(is_executable("main.py") && !is_executable("large.txt"));
}
