//! What `packager build` accepts and refuses, and what it leaves behind.

mod limits;
mod machines;

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{PYTHON, Project, bare, copy, repository, run};

const LIST: &str = "import os\nhere = os.path.dirname(__file__)\n\
    print(*sorted(os.path.relpath(os.path.join(top, name), here) for top, _, names in os.walk(here) for name in names))";

#[test]
fn the_examples_work() {
    let example = |name: &str| {
        let project = Project::new("", &[]);
        copy(&repository().join("examples").join(name), &project.path(""));
        project.build();
        project
    };
    assert_eq!(
        run(&mut bare(example("hello").output())).ok(),
        "Hello, world!\n"
    );
    assert_eq!(
        run(bare(example("python").output()).args(["-m", "calendar", "2000", "1"]))
            .ok()
            .split_whitespace()
            .next(),
        Some("January")
    );
    assert_eq!(
        run(bare(example("black").output()).args(["-c", "x=[1,'a' ]"])).ok(),
        "x = [1, \"a\"]\n"
    );
}

#[test]
fn every_kind_of_start_runs() {
    let files = [
        ("src/tool/__init__.py", ""),
        ("src/tool/__main__.py", "print(__name__)"),
        ("src/tool/cli.py", "class App:\n def run(): return 7"),
    ];
    let start = |key: &str| {
        Project::new(&format!("[app]\nsources = ['src']\n{key}"), &files).build_and_run()
    };
    assert_eq!(start("module = 'tool'").ok(), "__main__\n");
    assert_eq!(start("entry = 'tool.cli:App.run'").status.code(), Some(7));
    assert_eq!(
        Project::script("", "\u{feff}print('marked')\r\n")
            .build_and_run()
            .ok(),
        "marked\n"
    );
}

#[test]
fn a_broken_app_fails_the_build_and_leaves_the_old_output() {
    let project = Project::script("", "print('old')");
    let old = fs_err::read(project.build()).unwrap();
    project.write("package/__init__.py", "def main(): pass");
    let refused = |start: &str, words: &str| {
        project.write("app.toml", format!("[app]\nsources = ['.']\n{start}"));
        project.try_build().fails_with(words);
        assert!(fs_err::read(project.output()).unwrap() == old);
        assert_eq!(fs_err::read_dir(project.outside("out")).unwrap().count(), 1);
    };
    refused("entry = 'absent:main'", "does not exist: `absent`");
    refused("entry = 'package:mian'", "defines no `mian`");
    refused("module = 'package'", "no `__main__.py`");
    project.write("package/broken.py", "x = 1\ndef f(:\n");
    refused("script = 'main.py'", "package/broken.py:2: ");
}

#[test]
fn the_start_check_runs_none_of_the_app() {
    let project = Project::script(
        "sources = ['.']\n[bundle]\ninterpreter = false",
        "raise SystemExit(3)",
    );
    project.write("sitecustomize.py", "import os; os._exit(4)");
    let finished = project.try_build();
    assert!(
        finished.status.success() && !finished.stderr.contains("note:"),
        "{finished:?}"
    );
}

#[test]
fn native_files_that_cannot_be_loaded_are_named() {
    let project = Project::script("sources = ['.']", "");
    project.write("../empty.c", "int nothing;");
    run(Command::new("cc")
        .args(["-shared", "empty.c", "-o", "source/good.so"])
        .current_dir(project.outside("")))
    .ok();
    let good = fs_err::read(project.path("good.so")).unwrap();
    let with_byte =
        |offset: usize, value: u8| [&good[..offset], &[value], &good[offset + 1..]].concat();
    let files = [
        ("arm.so", with_byte(18, 183), "ELF file is for another CPU"),
        (
            "libnarrow.so.1",
            with_byte(4, 1),
            "ELF file is for another CPU",
        ),
        (
            "cut.abi3.so",
            good[..2000].to_vec(),
            "ELF load command is out of bounds",
        ),
        (
            "mac.so",
            b"\xcf\xfa\xed\xfe".to_vec(),
            "it is built for Windows or macOS",
        ),
        (
            "old.cpython-38-x86_64-linux-gnu.so",
            good.clone(),
            "its name says that it is for another Python",
        ),
    ];
    for (name, bytes, _) in &files {
        project.write(name, bytes);
    }
    project.write("good.cp313-win_amd64.pyd", "MZ");
    let said = project.try_build().stderr;
    for (name, _, reason) in &files {
        assert!(
            said.contains(&format!("warning: `app/{name}` cannot be loaded: {reason}")),
            "{said}"
        );
    }
    assert!(
        !said.contains("good") && !said.contains("more files"),
        "{said}"
    );
}

#[test]
fn sources_leave_out_what_is_not_the_app() {
    let project = Project::script("sources = ['.']\nexclude = ['tests/**', '*.log']", LIST);
    for name in [
        ".git/HEAD",
        ".env",
        "v/pyvenv.cfg",
        "__pycache__/a.pyc",
        "tests/a.py",
        "data/a.log",
        "data/kept.txt",
        "{{name}}/a.py",
    ] {
        project.write(name, "{% not python %}");
    }
    fs_err::create_dir(project.path("dist")).unwrap();
    copy(&project.build(), &project.path("dist/earlier"));
    assert_eq!(
        project.build_and_run().ok(),
        "data/kept.txt main.py {{name}}/a.py\n"
    );
    project.write("app.toml", "[app]\nscript = 'main.py'");
    assert_eq!(project.build_and_run().ok(), "main.py\n");
}

#[test]
fn odd_files_work_or_are_named() {
    let project = Project::script(
        "sources = ['.']",
        &format!("{LIST}\nprint(open(here + '/self/self/shared/a b').read())"),
    );
    project.write("../elsewhere/a b", "followed");
    for (target, link) in [
        ("../elsewhere", "shared"),
        (".", "self"),
        ("..", "up"),
        ("nowhere", "dangling"),
        ("loop", "loop"),
    ] {
        symlink(target, project.path(link)).unwrap();
    }
    run(Command::new("mkfifo").arg(project.path("pipe"))).ok();
    let _socket = std::os::unix::net::UnixListener::bind(project.path("socket")).unwrap();
    let warnings = project.try_build().stderr;
    for name in ["up", "dangling", "loop", "pipe", "socket"] {
        assert!(
            warnings.contains(&format!("/{name}`")),
            "{name}: {warnings}"
        );
    }
    assert_eq!(
        run(&mut bare(project.output())).ok(),
        "main.py shared/a b\nfollowed\n"
    );
}

/// Runs a build through a shell that first does `set_up`.
pub fn build_after(project: &Project, set_up: &str) -> Command {
    let build = project.build_command("app.toml");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!("{set_up}; exec \"$@\""), "-"])
        .arg(build.get_program())
        .args(build.get_args());
    shell.envs(
        build
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    shell
}

#[test]
#[ignore = "takes several seconds"]
fn the_output_is_reproducible_and_survives_races_kills_and_a_damaged_cache() {
    let project = || {
        let project = Project::script(
            "sources = ['.']\nrequirements = ['pyflakes==3.2.0']",
            "print({'a', 'b'} & {'a'})",
        );
        project.write("data/file.txt", "text ".repeat(100));
        project
    };
    let (first, second, third) = (project(), project(), project());
    let expected = fs_err::read(first.build()).unwrap();
    let cache = second.outside("cache");
    let build = |project: &Project| {
        let mut command = build_after(project, "umask 077");
        command
            .env("PACKAGER_CACHE_DIR", &cache)
            .env("PYTHONOPTIMIZE", "2")
            .env("TZ", "Asia/Tokyo");
        command
    };
    let check = |project: &Project| {
        run(&mut build(project)).ok();
        assert!(fs_err::read(project.output()).unwrap() == expected);
    };

    let mut killed = build(&second).spawn().unwrap();
    let objects = || {
        walkdir::WalkDir::new(cache.join("packager-store-1/objects"))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
    };
    while objects().nth(20).is_none() {
        assert!(killed.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert!(!second.output().exists());
    std::thread::scope(|scope| {
        [&second, &third]
            .map(|project| scope.spawn(|| check(project)))
            .into_iter()
            .for_each(|build| build.join().unwrap())
    });
    for object in objects().step_by(50) {
        let mut bytes = fs_err::read(object.path()).unwrap();
        bytes.iter_mut().take(1).for_each(|byte| *byte ^= 1);
        fs_err::write(object.path(), bytes).unwrap();
    }
    for record in fs_err::read_dir(cache.join("packager-store-1/probes")).unwrap() {
        let path = record.unwrap().path();
        fs_err::write(
            &path,
            fs_err::read_to_string(&path)
                .unwrap()
                .replace("cpython-3", "cpython-2"),
        )
        .unwrap();
    }
    check(&second);
}

#[test]
fn no_path_of_the_build_machine_is_in_the_output() {
    let project = Project::script(
        "sources = ['.']\nrequirements = ['pyflakes==3.2.0']\n[bundle]\ncompression = 'none'",
        "",
    );
    let bytes = fs_err::read(project.build()).unwrap();
    let prefix = PYTHON
        .parent()
        .unwrap()
        .parent()
        .filter(|prefix| !prefix.starts_with("/usr"));
    let cargo = std::env::home_dir().unwrap().join(".cargo");
    for path in [&project.outside(""), repository(), &cargo]
        .into_iter()
        .chain(prefix)
    {
        assert_eq!(
            memchr::memmem::find(&bytes, path.as_os_str().as_encoded_bytes()),
            None,
            "{}",
            path.display()
        );
    }
}

#[test]
fn running_out_of_space_leaves_the_old_output() {
    let project = Project::script("", "print('old')");
    project.build();
    project.write("main.py", "print('new')");
    run(&mut build_after(&project, "trap '' XFSZ; ulimit -f 8000")).fails_with("cannot write");
    assert_eq!(run(&mut bare(project.output())).ok(), "old\n");
    assert_eq!(fs_err::read_dir(project.outside("out")).unwrap().count(), 1);
}
