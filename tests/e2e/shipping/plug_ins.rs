//! `pythonpath`, and the manual's recipe for plug-ins.

use super::add_wheel;
use crate::harness::{Project, bare, run};

const MANUAL: &str = include_str!("../../../docs/shipping.md");

#[test]
#[ignore = "builds a bundle"]
fn pythonpath_is_honoured_as_on_stock_python_and_nothing_else_is() {
    let code = "import sys, theirs\n\
        print(theirs.__file__, sys.path[1:3], sys.customised, sys.pycache_prefix)";
    let project = Project::script(
        "[python]\npythonpath = true\n[bundle]\nstdlib = 'used'",
        code,
    );
    project.write("../lib/theirs.py", "");
    project.write(
        "../lib/sitecustomize.py",
        "import sys; sys.customised = True",
    );
    let bundle = project.build();
    let (mut bundled, mut stock) = (bare(&bundle), bare(&project.python));
    for command in [&mut bundled, &mut stock] {
        command.env("PYTHONPATH", "lib:lib:/absent");
        command.current_dir(project.outside(""));
    }
    bundled.env("PYTHONHOME", "/absent");
    bundled.env("PYTHONPYCACHEPREFIX", "/absent");
    assert_eq!(
        run(&mut bundled).ok(),
        run(stock.arg(project.path("main.py"))).ok()
    );
    run(&mut bare(&bundle)).fails_with("No module named 'theirs'");
}

/// The first block of code in this language under the heading.
fn from_manual(language: &str) -> &'static str {
    let (_, section) = MANUAL.split_once("\n## Plug-ins\n").unwrap();
    let (_, rest) = section.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

#[test]
#[ignore = "bundles pip, which takes some seconds"]
fn the_manuals_recipe_works() {
    let project = Project::new(from_manual("toml"), &[("notes.py", from_manual("python"))]);
    let plug_in = (
        "greeting.py",
        "def greet(): print('hello from the plug-in')",
    );
    let entry_points = "[notes.plugins]\ngreet = greeting:greet\n";
    add_wheel(&project, "notes_greeting", entry_points, &[plug_in]);
    let bundle = project.build();
    let programs = bundle.parent().unwrap();
    fs_err::rename(&bundle, programs.join("notes")).unwrap();

    let mut user = bare("sh");
    user.args(["-ec", from_manual("sh")])
        .current_dir(project.path(""))
        .env("HOME", project.outside("home"))
        .env("PATH", format!("{}:/usr/bin:/bin", programs.display()))
        .env("PIP_NO_INDEX", "1")
        .env("PIP_QUIET", "1");
    assert_eq!(run(&mut user).ok(), "hello from the plug-in\n");
    assert_eq!(run(&mut bare(programs.join("notes"))).ok(), "");
}
