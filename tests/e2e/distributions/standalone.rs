//! Each trait of python-build-standalone, given to an interpreter at hand. `slow::replica` has them
//! all at once.

use std::path::Path;
use std::process::Command;

use super::fixtures::{Prefix, check_first_command};
use crate::harness::{PYTHON, Project, bare, run};

#[test]
#[ignore = "needs patchelf, llvm-strip and Debian's Python, which has a fixed address"]
fn the_readmes_first_command_works_on_a_patched_interpreter() {
    let project = Project::new("", &[]);
    let prefix = Prefix::like(Path::new("/usr/bin/python3.11"), project.outside("python"));
    run(Command::new("patchelf")
        .args(["--force-rpath", "--set-rpath", "$ORIGIN/../lib"])
        .arg(&prefix.python))
    .ok();
    run(Command::new("llvm-strip")
        .arg("--strip-debug")
        .arg(&prefix.python))
    .ok();
    run(Command::new("tar")
        .args(["-cf", "python.tar", "python"])
        .current_dir(project.outside("")))
    .ok();
    check_first_command(&project.outside("python.tar"));
}

#[test]
#[ignore = "takes several seconds"]
fn source_packages_compile_though_the_distributions_tools_are_absent() {
    let code = "import ctypes, importlib.util\n\
        print(*(ctypes.CDLL(importlib.util.find_spec(name).origin).answer() for name in ('in_c', 'in_cpp')))";
    let mut project = Project::script("requirements = ['./package']", code);
    project.write("package/a.c", "int answer(void) { return 42; }");
    project.write(
        "package/b.cpp",
        "extern \"C\" int answer() { return *new int(43); }",
    );
    project.write(
        "package/setup.py",
        "from setuptools import Extension, setup\nsetup(name='answers', version='1', \
         libraries=[('static', {'sources': ['a.c']})], \
         ext_modules=[Extension('in_c', ['a.c']), Extension('in_cpp', ['b.cpp'])])",
    );
    let prefix = Prefix::like(&PYTHON, project.outside("python"));
    prefix.configure(
        "CC='absent -pthread', LDSHARED='absent -pthread -shared', CXX='ccache absent++', \
         LDCXXSHARED='absent++ -shared', AR='/tools/absent-ar'",
    );
    project.python = prefix.python;
    assert_eq!(project.build_and_run().ok(), "42 43\n");
}

#[test]
#[ignore = "takes several seconds"]
fn sysconfig_in_a_bundle_names_the_bundle_and_the_usual_compiler() {
    let code = "import sysconfig; print(*sysconfig.get_config_vars('BINDIR', 'CC', 'INSTALL'))";
    let mut project = Project::script("", code);
    let prefix = Prefix::like(&PYTHON, project.outside("python"));
    prefix.configure(r#"BINDIR="/install/bin", CC="clang -pthread", INSTALL="/usr/bin/install""#);
    project.python = prefix.python;
    assert_eq!(
        project.build_and_run().ok(),
        "/__bundle__/bin cc -pthread /usr/bin/install\n"
    );
}

#[test]
#[ignore = "takes several seconds"]
fn a_default_that_cannot_be_bundled_gives_way_but_a_named_one_fails() {
    let mut project = Project::script("", "print('started')");
    let prefix = Prefix::like(
        &PYTHON,
        project.outside("uv/cpython-3.13.18-linux-x86_64-gnu"),
    );
    prefix.append(
        "encodings/__init__.py",
        "if __file__.startswith('/__bundle__'): raise OSError('not in a bundle')",
    );
    fs_err::create_dir(project.outside("bin")).unwrap();
    std::os::unix::fs::symlink(&*PYTHON, project.outside("bin/python3")).unwrap();
    let check_default = |reason: &str| {
        let mut build = project.build_command("app.toml");
        build
            .env_remove("PACKAGER_PYTHON")
            .env("PACKAGER_PYTHON_MIRROR", "file:///absent");
        let finished = run(build
            .env("UV_PYTHON_INSTALL_DIR", project.outside("uv"))
            .env("PATH", project.outside("bin")));
        for words in [
            "warning: passing over the Python at",
            reason,
            "; using CPython",
        ] {
            assert!(
                finished.stderr.contains(words),
                "{words}: {}",
                finished.stderr
            );
        }
        assert_eq!(run(&mut bare(project.output())).ok(), "started\n");
    };
    check_default("not in a bundle");

    let moved = project.outside("named");
    run(Command::new("cp").arg("-a").arg(&prefix.root).arg(&moved)).ok();
    fs_err::write(&prefix.python, "").unwrap();
    fs_err::remove_file(project.output()).unwrap();
    check_default("python3");

    project.python = moved;
    project.write("main.py", "print('new')");
    project
        .try_build()
        .fails_with("the bundled interpreter does not start");
    assert_eq!(run(&mut bare(project.output())).ok(), "started\n");
    assert_eq!(fs_err::read_dir(project.outside("out")).unwrap().count(), 1);
}
