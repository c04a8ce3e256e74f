//! What `sources` leaves out, and what the build says about it.

use crate::harness::{Project, bare, run};

const LIST_FILES: &str = "import pathlib\nroot = pathlib.Path(__file__).parent\n\
    print(*sorted(str(path.relative_to(root)) for path in root.rglob('*')))";

/// What the build said, and the paths in the app's directory.
fn build(project: &Project) -> (String, String) {
    let built = project.try_build();
    assert!(built.status.success(), "{built:?}");
    (built.stderr, run(&mut bare(project.output())).ok())
}

#[test]
fn what_is_left_out_is_named_and_can_be_included() {
    let project = Project::script("sources = ['.']\nexclude = ['data']", LIST_FILES);
    for name in [
        ".env",
        ".env.example",
        ".git/a.json",
        "v/pyvenv.cfg",
        "v/a/b.json",
        "v/c/d",
        "data/e",
        "data/f",
    ] {
        project.write(name, "");
    }
    let (said, files) = build(&project);
    let note = "note: left out `.env`, `.env.example` (may hold secrets), `v` (Python environment), \
        `.git` (version control); `include` under `[app]` brings a file back\n";
    assert!(said.contains(note), "{said}");
    assert_eq!(files, "main.py\n");

    let settings = fs_err::read_to_string(project.path("app.toml")).unwrap();
    project.write(
        "app.toml",
        settings + "\ninclude = ['.env.example', 'v/*/*.json', 'data/e', '*.json', 'gone']",
    );
    let (said, files) = build(&project);
    assert!(
        said.contains("left out `.env` (may hold secrets), `.git` (version control);"),
        "{said}"
    );
    assert!(
        said.contains("matches nothing in `sources`: `gone`"),
        "{said}"
    );
    assert_eq!(files, ".env.example data data/e main.py v v/a v/a/b.json\n");
}

#[test]
fn credentials_and_ignored_files_are_named_until_the_user_decides() {
    let project = Project::script("sources = ['src']", "");
    project.write(".gitignore", b"# caf\xe9\nlogs/\n*.db\n!shipped.db\n");
    for name in [
        ".ssh/id_rsa",
        ".netrc",
        "logs/a",
        "logs/b",
        "local.db",
        "shipped.db",
    ] {
        project.write(format!("src/{name}"), "");
    }
    let (said, _) = build(&project);
    assert!(
        said.contains("private keys or credentials: `src/.netrc`, `src/.ssh/id_rsa`\n"),
        "{said}"
    );
    assert!(
        said.contains("what git ignores: `src/local.db`, `src/logs`\n"),
        "{said}"
    );

    let settings = fs_err::read_to_string(project.path("app.toml")).unwrap();
    project.write(
        "app.toml",
        settings + "\nexclude = ['.ssh', 'logs']\ninclude = ['.netrc', 'local.db']",
    );
    let (said, _) = build(&project);
    assert!(!said.contains("bundling what"), "{said}");
}
