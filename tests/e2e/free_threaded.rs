//! Bundles of free-threaded CPython.

use std::path::PathBuf;

use crate::exits::{check_fast_exit, check_single_leftovers};
use crate::harness::{Project, bare, interpreter_of, listed_in, run};
use crate::parity::MODULES;
use crate::sample::Sample;

const FREE_THREADED: &str = "[python]\nfree-threaded = true";

fn interpreters() -> Vec<PathBuf> {
    let listed = listed_in("PACKAGER_TEST_FREE_THREADED");
    listed.iter().map(interpreter_of).collect()
}

/// The app of `races.py`. `startup` has the keys of that table.
fn races(python: PathBuf, startup: &str) -> Project {
    let settings = format!("sources = ['.']\n{FREE_THREADED}\n[startup]\n{startup}");
    let mut project = Project::script(&settings, include_str!("free_threaded/races.py"));
    project.python = python;
    let lines: String = (0..150_000).map(|line| format!("{line:07}\n")).collect();
    project.write("numbers.txt", lines);
    for number in 0..8 {
        let text =
            format!("import re, sys\nsys.barrier.wait()\nPATTERN = re.compile('{number}x+')");
        project.write(format!("pattern_{number}.py"), text);
    }
    let (mut imports, mut names) = (String::new(), String::new());
    for number in 0..100 {
        project.write(
            format!("target_{number}.py"),
            format!("n{number} = {number}"),
        );
        imports += &format!("from target_{number} import n{number}\n");
        names += &format!("n{number},");
    }
    project.write(
        "user.py",
        format!("{imports}def numbers(): return [{names}]"),
    );
    project.build();
    project
}

fn repeat(project: &Project, case: &str, times: usize) {
    for _ in 0..times {
        let mut command = bare(project.output());
        let finished = run(command.arg(case).current_dir(project.outside("out")));
        assert!(
            finished.status.success() && finished.stderr.is_empty(),
            "{case} on {}: {finished:?}",
            project.python.display()
        );
    }
}

fn check_races(times: usize) {
    for python in interpreters() {
        let project = races(python.clone(), "");
        for case in [
            "imports",
            "imports_while_sys_changes",
            "search_under_the_import_lock",
            "patterns",
            "compressed_files",
            "one_large_file",
        ] {
            repeat(&project, case, times);
        }
        let project = races(python, "lazy-imports = true\nfast-exit = true");
        repeat(&project, "lazy_names", times);
        repeat(&project, "exit_among_daemons", times);
        let saved = fs_err::read_to_string(project.outside("out/out")).unwrap();
        assert_eq!(saved, "kept");
    }
}

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn threads_meet_in_the_runtime_without_harm() {
    check_races(1);
}

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn numpy_and_cryptography_run_in_threads_and_pools_with_the_gil_off() {
    for python in interpreters() {
        let settings = format!("requirements = ['numpy', 'cryptography']\n{FREE_THREADED}");
        let mut project = Project::script(&settings, include_str!("free_threaded/packages.py"));
        project.python = python;
        assert_eq!(
            project.build_and_run().ok(),
            "threads 2 4 8 16\nforkserver 2 4 8 16\nspawn 2 4 8 16\n"
        );
    }
}

#[test]
#[ignore = "needs the interpreters that `.ci/run` installs"]
fn an_image_is_done_without() {
    let settings = format!("{FREE_THREADED}\n[bundle]\nstdlib = 'used'\n[startup]\nimage = true");
    let mut project = Project::script(&settings, "print('started')");
    project.python = interpreters().remove(0);
    let warnings = project.try_build().stderr;
    assert!(
        warnings.contains("`image` does not apply to free-threaded"),
        "{warnings}"
    );
    assert_eq!(run(&mut bare(project.output())).ok(), "started\n");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "takes a minute"]
    fn it_behaves_as_it_does_from_disk() {
        for (number, python) in interpreters().iter().enumerate() {
            let sample = Sample::build(&format!("free-threaded-{number}"), python, "");
            for module in MODULES {
                sample.check_module(module, |_| {});
            }
        }
    }

    #[test]
    #[ignore = "takes minutes"]
    fn rare_races_do_no_harm() {
        check_races(20);
    }

    #[test]
    #[ignore = "takes a minute"]
    fn exits_and_lazy_imports_are_as_with_the_gil() {
        for (number, python) in interpreters().into_iter().enumerate() {
            let name = format!("free-threaded-exits-{number}");
            // The order in which this collector finalises several follows their addresses.
            check_single_leftovers(&Sample::build(&name, &python, ""));
            check_fast_exit(&format!("{name}-fast"), &python);
            crate::lazy_imports::check(python);
        }
    }
}
