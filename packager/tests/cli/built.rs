//! `inspect`, `verify` and `extract` on an executable that was really built.

use std::process::Command;

use serde_json::json;

use crate::sandbox::{Sandbox, json};

#[test]
fn a_stripped_executable_is_read_as_it_was_built() {
    let source = "import zlib\ndef main(): pass\n";
    let configuration = "app = { entry = 'tool:main', sources = ['src'] }\nbundle.stdlib = 'used'";
    let sandbox = Sandbox::new(&[("app.toml", configuration), ("src/tool.py", source)]);
    let built = sandbox.run_with_python("build");
    assert!(built.starts_with("exit 0"), "{built}");
    assert!(
        Command::new("strip")
            .arg(sandbox.root.join("dist/tool"))
            .status()
            .unwrap()
            .success()
    );

    let summary = json(&sandbox.run("inspect dist/tool --json --all"));
    assert_eq!(summary["format_version"], pyembed_format::VERSION);
    assert_eq!(
        summary["entry_point"],
        json!({ "kind": "function", "name": "tool:main" })
    );
    let glibc = summary["host"]["glibc"]["version"].as_str().unwrap();
    assert!(
        built.contains(&format!("Needs glibc {glibc} or later")),
        "{built}"
    );
    let inventory = summary["sizes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["path"] == ".packager/inventory.json");
    assert!(inventory.unwrap()["stored"].as_u64().unwrap() < 10_000);

    assert!(
        sandbox
            .run("verify dist/tool")
            .starts_with("exit 0\nVerified")
    );
    assert!(
        sandbox
            .run("extract dist/tool out")
            .starts_with("exit 0\nExtracted")
    );
    assert_eq!(sandbox.read("out/app/src/tool.py"), source);
}
