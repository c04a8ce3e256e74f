//! Names and depths at the edge of what a bundle holds, and names that collide with bytecode's.

use crate::harness::{Project, bare, run};

#[test]
fn a_module_with_no_room_for_bytecode_is_imported_from_source() {
    let long = "x".repeat(252);
    let project = Project::script("sources = ['.']", &format!("import {long}, taken.inner"));
    project.write(format!("{long}.py"), "print('long')");
    project.write("taken/__pycache__", "a file");
    project.write(
        "taken/inner.py",
        "print(open(__file__[:-8] + '__pycache__').read())",
    );
    assert_eq!(project.build_and_run().ok(), "long\na file\n");

    let script = "y".repeat(255);
    let project = Project::new(
        &format!("[app]\nname = 'app'\nscript = '{script}'"),
        &[(&script, "print('script')")],
    );
    assert_eq!(project.build_and_run().ok(), "script\n");
}

#[test]
#[ignore = "takes several seconds"]
fn a_tree_as_deep_as_a_path_allows_is_bundled() {
    // With `app/` in front, the module's path just fits, and its bytecode's would not.
    let directory = "d/".repeat(1994);
    let code = format!("import sys\nsys.path.append(sys.path[0] + '/{directory}')\nimport deep");
    let project = Project::script("sources = ['.']", &code);
    project.write(format!("{directory}deep.py"), "print('deep')");
    let finished = project.build_and_run();
    let packager = || bare(env!("CARGO_BIN_EXE_packager"));
    let inspected = run(packager().args(["inspect", "--all"]).arg(project.output()));
    let extracted = run(packager()
        .arg("extract")
        .arg(project.output())
        .arg(project.outside("x")));
    // Rust's own removal recurses, on a test's small stack.
    run(bare("rm")
        .arg("-rf")
        .arg(project.path("d"))
        .arg(project.outside("x")))
    .ok();
    assert_eq!(finished.ok(), "deep\n");
    inspected.ok();
    extracted.ok();
}

#[test]
fn a_script_and_a_module_of_the_same_stem_keep_their_own_code() {
    for script in ["tool", "tool.pyw", "tool.py.in"] {
        let files = [
            (script, "import tool\nprint('script', tool.NAME)"),
            ("tool.py", "NAME = 'module'"),
        ];
        let project = Project::new(
            &format!("[app]\nscript = '{script}'\nsources = ['.']"),
            &files,
        );
        assert_eq!(project.build_and_run().ok(), "script module\n");
    }
}
