//! `commands`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::{add_wheel, packager};
use crate::harness::{Project, bare, copy, run};

const SUITE: &str = "
import os, sys

def report(function):
    print(function, os.path.basename(sys.argv[0]), *sys.argv[1:], flush=True)

def first():
    report('first')

def name_in_child(_):
    return os.path.basename(sys.argv[0])

def second():
    report('second')
    if restart := os.environ.pop('RESTART', ''):
        command = eval(restart)
        os.execv(command[0], command)
    if 'pool' in sys.argv:
        import multiprocessing
        with multiprocessing.get_context('spawn').Pool(1) as pool:
            print(*pool.map(name_in_child, [0]))
";

const CONFIG: &str = "[app]
name = 'suite'
commands = ['first', 'second', 'loose', 'shell']
arguments = ['fixed']
requirements = ['./suite-1.0-py3-none-any.whl']
[bundle]
stdlib = 'used'
";

fn project(config: &str) -> Project {
    let project = Project::new(config, &[]);
    let files = [
        ("suite.py", SUITE),
        // Nothing else imports this module, so only the script can keep it from being pruned.
        (
            "suite-1.0.data/scripts/loose",
            "#!python\nimport colorsys\nprint(colorsys.rgb_to_hsv(1, 0, 0))\n",
        ),
        ("suite-1.0.data/scripts/shell", "#!/bin/sh\necho shell $*\n"),
    ];
    let scripts = "[console_scripts]\nfirst = suite:first\nsecond = suite:second\n";
    add_wheel(&project, "suite", scripts, &files);
    project
}

/// The bundle is `out/app`, with a link beside it for each command. A static is never dropped, so
/// the directory is one that the next run of the tests replaces.
static LINKED: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = project(CONFIG);
    let directory = PathBuf::from(concat!(env!("CARGO_TARGET_TMPDIR"), "/commands"));
    if directory.exists() {
        fs_err::remove_dir_all(&directory).unwrap();
    }
    fs_err::create_dir(&directory).unwrap();
    copy(&project.build(), &directory.join("app"));
    for name in ["first", "second", "loose", "shell"] {
        symlink("app", directory.join(name)).unwrap();
    }
    directory
});

#[track_caller]
fn shell(line: &str) -> String {
    run(bare("bash").args(["-c", line]).current_dir(&*LINKED)).ok()
}

#[test]
fn the_name_or_else_the_first_argument_chooses() {
    assert_eq!(shell("./first second"), "first first fixed second\n");
    assert_eq!(shell("PATH=$PWD second"), "second second fixed\n");
    assert_eq!(shell("exec -a second ./first"), "second second fixed\n");
    assert_eq!(shell("./app second a"), "second second fixed a\n");
    assert_eq!(shell("./app loose; ./loose"), "(0.0, 1.0, 1)\n".repeat(2));
    assert_eq!(
        shell("./app shell a; ./shell a"),
        "shell fixed a\n".repeat(2)
    );
}

#[test]
#[ignore = "needs Linux 5.11"]
fn each_resumes_from_an_image_of_its_own() {
    let project = project(&format!("{CONFIG}[startup]\nimage = true"));
    project.build();
    symlink("app", project.outside("out/first")).unwrap();
    let start = |line: &str, mode| {
        let mut command = bare("bash");
        command.args(["-c", line]).env("PYEMBED_IMAGE", mode);
        let directory = project.outside("out");
        run(command.env("HOME", &directory).current_dir(directory))
    };
    let lines = [
        "./first a",
        "./app first a",
        "./app second a",
        "./app loose",
    ];
    for line in lines {
        start(line, "record").ok();
    }
    for line in lines.map(|line| line.to_owned() + " more") {
        let resumed = start(&line, "explain");
        assert!(resumed.stderr.contains("image: hit"), "{resumed:?}");
        assert_eq!(resumed.ok(), start(&line, "off").ok());
    }
}

#[test]
fn without_a_command_they_are_listed() {
    let list = "commands:\n  first\n  second\n  loose\n  shell\n";
    assert!(shell("./app --help").contains(list));
    for (arguments, cause) in [
        (&[][..], "no command was named"),
        (&["third"], "no such command: `third`"),
    ] {
        let finished = run(bare(LINKED.join("app")).args(arguments));
        finished.fails_with(cause);
        finished.fails_with(list);
        assert_eq!((finished.status.code(), &*finished.stdout), (Some(2), ""));
    }
}

#[test]
#[ignore = "takes several seconds"]
fn children_and_restarts_stay_with_the_command() {
    for start in ["./second", "./app second"] {
        assert_eq!(
            shell(&format!("{start} pool")),
            "second second fixed pool\nsecond\n"
        );
        for restart in ["sys.argv", "[sys.executable, *sys.argv]", "sys.orig_argv"] {
            assert_eq!(
                shell(&format!("RESTART='{restart}' {start} a")),
                "second second fixed a\n".repeat(2)
            );
        }
    }
    let python = "'/proc/thread-self/root'$PWD/first -c 'import sys; print(sys.argv)'";
    assert_eq!(shell(python), "['-c']\n");
}

#[test]
#[ignore = "builds a bundle"]
fn under_another_name_command_runs_and_a_missing_one_is_pointed_at() {
    let project = project(&CONFIG.replace("name = 'suite'", "command = 'second'"));
    let bundle = project.build();
    assert_eq!(
        run(bare(&bundle).arg("first")).ok(),
        "second app fixed first\n"
    );
    let renamed = copy(&bundle, &project.outside("first"));
    assert_eq!(run(&mut bare(renamed)).ok(), "first first fixed\n");

    // The app has the name of a command, which must not overrule the option.
    project.write("app.toml", CONFIG.replace("'suite'", "'first'"));
    let chosen = run(&mut packager(&project, &["run", "--command", "second"]));
    assert_eq!(chosen.ok(), "second second fixed\n");

    project.write("app.toml", CONFIG.replace("'loose'", "'lose'"));
    let refused = project.try_build();
    refused.fails_with("app.toml:3:32");
    refused.fails_with("did you mean `loose`?");
}

#[test]
#[ignore = "builds a bundle"]
fn the_scripts_of_a_project_are_its_commands() {
    let manifest = "[project]\nname = 'suite'\nversion = '1'\n\
        scripts = { first = 'suite:first', second = 'suite:second' }\n\
        [tool.packager]\napp.commands = ['first', 'second']\nbundle.stdlib = 'used'";
    let project = Project::new("", &[("pyproject.toml", manifest), ("suite.py", SUITE)]);
    let arguments = ["run", "pyproject.toml", "--", "second", "a"];
    assert_eq!(
        run(&mut packager(&project, &arguments)).ok(),
        "second second a\n"
    );
}

#[test]
#[ignore = "builds a bundle"]
fn bench_measures_the_command_that_the_first_argument_names() {
    let project = project(CONFIG);
    let bench = ["bench", "--runs", "1", "--json", "--", "second", "a"];
    let results = run(&mut packager(&project, &bench));
    assert!(!results.stderr.contains("warning"), "{results:?}");
    assert!(results.ok().contains("\"outputs_compared\": true"));
}
