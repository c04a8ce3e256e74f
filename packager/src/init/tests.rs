use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;
use crate::report::Verbosity;
use crate::testing::{Tree, assert_fails};

fn init(files: &[(&str, &str)]) -> (Tree, App) {
    let tree = Tree::new(files);
    write_app_toml(&tree.root, &Report::new(Verbosity::Quiet)).unwrap();
    let app = tree.load("app.toml").unwrap();
    (tree, app)
}

#[test]
fn an_empty_directory_gets_a_script_and_nothing_is_overwritten() {
    let (tree, app) = init(&[]);
    assert_eq!(app.start, Start::Script(tree.path("main.py")));
    assert_fails(
        write_app_toml(&tree.root, &Report::new(Verbosity::Quiet)),
        "already exists",
    );
}

#[test]
fn finds_a_package_and_its_requirements() {
    let (tree, app) = init(&[("src/tool/__main__.py", ""), ("requirements.txt", "rich\n")]);
    assert_eq!(app.start, Start::Module("tool".into()));
    assert_eq!(app.sources, [tree.path("src")]);
    assert_eq!(app.requirements.files[0].text, "rich\n");
}

#[test]
fn finds_the_script_that_runs_and_its_metadata() {
    let script =
        "# /// script\n# dependencies = ['rich']\n# ///\nif __name__ == '__main__': pass\n";
    let (tree, app) = init(&[("helpers.py", ""), ("tool.py", script)]);
    assert_eq!(app.start, Start::Script(tree.path("tool.py")));
    assert_eq!(app.requirements.specifiers, ["rich"]);
}

#[test]
fn any_directory_gets_a_name_that_builds() {
    let long = [0xff; 255];
    let names: [(&[u8], String); 5] = [
        (b"backup 12:30", "backup 12-30".into()),
        (b" ", "app".into()),
        (b"a\x1b\n'\"\\b", "a--'\"\\b".into()),
        (b"taken", "taken-app".into()),
        (&long, "-".repeat(251)),
    ];
    let tree = Tree::new(&[("taken/dist/taken/library.so", "")]);
    for (name, expected) in names {
        let directory = tree.root.join(OsStr::from_bytes(name));
        fs_err::create_dir_all(&directory).unwrap();
        fs_err::write(directory.join(OsStr::from_bytes(b"caf\xe9.py")), "").unwrap();
        write_app_toml(&directory, &Report::new(Verbosity::Quiet)).unwrap();
        let mut app = App::load(&directory).unwrap();
        assert_eq!(
            app.choose_output(None, crate::target::Target::HOST)
                .unwrap(),
            directory.join("dist").join(expected)
        );
    }
}

#[test]
fn nothing_is_written_that_would_be_refused() {
    let tree = Tree::new(&[("main.py", ""), ("requirements.txt", "-e ./gone")]);
    assert_fails(
        write_app_toml(&tree.root, &Report::new(Verbosity::Quiet)),
        "no such file or directory: `./gone`",
    );
    assert!(!tree.path("app.toml").exists());
}

#[test]
fn credentials_and_ignored_files_are_excluded() {
    let private = [
        ".ssh/id_ed25519",
        ".netrc",
        "logs/today",
        "a[1]{,}\\*.log",
        "src/local.cfg",
    ];
    let public = [
        "main.py",
        "docs/.netrc.md",
        "keep.log",
        "a1.txt",
        "local.cfg",
    ];
    let mut files: Vec<_> = private
        .iter()
        .chain(&public)
        .map(|name| (*name, ""))
        .collect();
    files.extend([
        (".gitignore", "logs/\n*.log\n!keep.log\n"),
        ("src/.gitignore", "local.cfg\n"),
    ]);
    let (_tree, app) = init(&files);
    for name in private {
        assert!(app.exclude.is_match(name), "{name}");
    }
    for name in public {
        assert!(!app.exclude.is_match(name), "{name}");
    }
    let (_tree, app) = init(&[("main.py", ""), ("helper.py", ""), (".gitignore", "*")]);
    assert!(app.exclude.is_empty());
}

#[test]
fn follows_a_project() {
    let project = "[project]\nname = 'p'\nrequires-python = '>=3.14'\n\
        scripts.go = 'p:main'\n[build-system]\n";
    let (tree, app) = init(&[("pyproject.toml", project)]);
    assert_eq!((&*app.name, app.python.version.unwrap().minor), ("go", 14));
    assert_eq!(app.requirements.package, Some(tree.root.clone()));
}
