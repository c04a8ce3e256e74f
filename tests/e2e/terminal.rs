//! No command lets a file name, a source line or another program's output control the terminal.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{PYTHON, Project, run};

/// Would set the window's title.
const SEQUENCE: &str = "\x1b]0;title\x07";

/// What `command` writes to a terminal. Elsewhere, escape sequences are stripped along with the
/// colours.
fn on_terminal(command: &Command) -> String {
    let mut python = Command::new(&*PYTHON);
    python
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(command.get_program())
        .args(command.get_args());
    python
        .envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .env("TERM", "xterm");
    run(python.env_remove("NO_COLOR")).ok()
}

#[track_caller]
fn assert_escaped(command: &Command, expected: &str) {
    let shown = on_terminal(command);
    assert!(
        shown.contains(expected) && !shown.contains("\x1b]") && !shown.contains('\x07'),
        "{shown:?}"
    );
}

#[test]
fn a_build_escapes_names_source_lines_and_what_a_backend_prints() {
    let project = Project::script("sources = ['.']", "");
    symlink(
        "nowhere",
        project.path(format!("link{SEQUENCE}\nerror: forged")),
    )
    .unwrap();
    assert_escaped(
        &project.build_command("app.toml"),
        r"link\u{1b}]0;title\u{7}\nerror: forged",
    );

    project.write("main.py", format!("x = = '{SEQUENCE}'"));
    assert_escaped(
        &project.build_command("app.toml"),
        r"x = = '\u{1b}]0;title\u{7}'",
    );

    project.write("app.toml", format!("app.name = = '{SEQUENCE}'"));
    assert_escaped(&project.build_command("app.toml"), "]0;title");

    project.write("app.toml", "app.requirements = ['./p']");
    project.write(
        "p/pyproject.toml",
        "[build-system]\nrequires = []\nbuild-backend = 'b'\nbackend-path = ['.']",
    );
    project.write(
        "p/b.py",
        "raise SystemExit('from \\u202e the backend\\x1b]0;title\\x07')",
    );
    assert_escaped(
        &project.build_command("app.toml"),
        r"from \u{202e} the backend",
    );
}

#[test]
fn every_command_escapes_its_arguments() {
    let project = Project::new("", &[]);
    let path = project.outside(SEQUENCE);
    let packager = |words: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_packager"));
        command
            .args(words.split(' '))
            .env("PACKAGER_CACHE_DIR", &path);
        command
    };
    for words in [
        "build",
        "bench",
        "inspect",
        "verify",
        "verify one",
        "completions",
        "init",
    ] {
        assert_escaped(packager(words).arg(&path), r"\u{1b}]0;title\u{7}");
    }
    for words in ["cache dir", "cache info", "cache clean"] {
        assert_escaped(&packager(words), r"\u{1b}]0;title\u{7}");
    }
}
