//! How a bundle starts, and what it does when it cannot.

use std::os::unix::fs::FileExt;
use std::process::Command;

use crate::harness::{PYTHON, Project, bare, copy, run};
use crate::sample::{DEFAULT, Sample};

const CASE: &str = "process.same_native_modules";

#[test]
fn runs_under_any_name_through_a_link_from_path_and_after_strip() {
    let project = Project::new(
        "",
        &[
            ("bin/pyvenv.cfg", "home = /nowhere"),
            ("bin/python._pth", "/nowhere"),
        ],
    );
    let expected = run(&mut DEFAULT.stock_command(CASE)).ok();
    let renamed = copy(&DEFAULT.bundle, &project.path("bin/python"));
    std::os::unix::fs::symlink(&renamed, project.path("my t\u{f6}\u{f6}l")).unwrap();
    assert_eq!(
        run(bare(project.path("my t\u{f6}\u{f6}l")).arg(CASE)).ok(),
        expected
    );
    assert_eq!(
        run(bare("python").arg(CASE).env(
            "PATH",
            format!("{}:/usr/bin", project.path("bin").display())
        ))
        .ok(),
        expected
    );
    run(Command::new("strip").arg(&renamed)).ok();
    assert_eq!(run(bare(&renamed).arg(CASE)).ok(), expected);
}

#[test]
fn the_hosts_python_settings_do_not_reach_an_app() {
    let trap = "raise SystemExit('the host got in')";
    let project = Project::new(
        "",
        &[
            ("sitecustomize.py", trap),
            ("cases/__init__.py", trap),
            ("encodings/__init__.py", trap),
        ],
    );
    let user_site = run(bare(&*PYTHON)
        .args(["-c", "import site; print(site.getusersitepackages())"])
        .env("HOME", project.path("")))
    .ok();
    project.write(
        format!("{}/trap.pth", user_site.trim()),
        "import os; os._exit(9)",
    );
    let host = project.path("");
    let mut command = DEFAULT.command("process.show_search_path");
    command
        .envs(["PYTHONPATH", "PYTHONHOME", "HOME"].map(|name| (name, &host)))
        .env("PYTHONINSPECT", "1");
    let shown = run(command.env("PYTHONUNBUFFERED", "1").current_dir(&host)).ok();
    let (search_path, rest) = shown.split_once("] ").unwrap();
    assert!(
        search_path
            .split(", ")
            .all(|entry| entry.contains("'/__bundle__/")),
        "{search_path}"
    );
    assert_eq!(rest, format!("{0} {0} True\n", host.display()));
}

#[test]
fn keeps_running_when_its_file_is_replaced_or_deleted() {
    let project = Project::new("", &[]);
    let bundle = copy(&DEFAULT.bundle, &project.path("app"));
    assert_eq!(
        run(bare(bundle)
            .arg("children.outlive_own_file")
            .current_dir(project.path("")))
        .ok(),
        "_bz2 1\n2\n"
    );
}

#[test]
fn endless_restarts_are_stopped() {
    run(&mut DEFAULT.command("children.restart_without_end"))
        .refuses_in_one_line("keeps starting itself");
}

#[test]
fn damage_is_reported_in_one_line() {
    let project = Project::new("", &[]);
    let bytes = fs_err::read(&DEFAULT.bundle).unwrap();
    let bundle = pyembed_format::Bundle::find(&bytes).unwrap().bytes();
    let start = bundle.as_ptr() as usize - bytes.as_ptr() as usize;
    let damaged = |damage: &dyn Fn(&std::fs::File)| {
        let path = copy(&DEFAULT.bundle, &project.path("damaged"));
        damage(&std::fs::File::options().write(true).open(&path).unwrap());
        run(bare(copy(&path, &project.path("run"))).arg(CASE))
    };
    for length in [
        start,
        start + 100,
        bytes.len() / 2,
        start + bundle.len() - 1,
    ] {
        damaged(&|file| file.set_len(length as u64).unwrap()).refuses_in_one_line("truncated");
    }
    for (offset, words) in [
        (0, "header is damaged"),
        (9, "version"),
        (70, "header is damaged"),
        (150, "header is damaged"),
        (2000, "index is damaged"),
    ] {
        damaged(&|file| {
            file.write_all_at(&[!bytes[start + offset]], (start + offset) as u64)
                .unwrap()
        })
        .refuses_in_one_line(words);
    }
}

#[test]
fn low_limits_are_lifted_or_explained() {
    let limited = |limit: &str| {
        run(bare("sh")
            .args(["-c", &format!("ulimit {limit}; exec \"$@\""), "-"])
            .arg(&DEFAULT.bundle)
            .arg(CASE))
    };
    limited("-S -f 0").ok();
    limited("-f 1").refuses_in_one_line("ulimit -f");
    limited("-n 4").refuses_in_one_line("ulimit -n");
}

#[test]
fn a_bundle_can_refuse_to_be_an_interpreter() {
    let sample = Sample::build("no-interpreter", &PYTHON, "[bundle]\ninterpreter = false");
    let finished = run(&mut sample.command("children.start_python"));
    assert!(
        finished.stdout.ends_with(" 126\n") && finished.stderr.contains("`interpreter = false`"),
        "{finished:?}"
    );
}

#[test]
fn a_packages_start_up_code_sees_the_arguments_and_can_name_a_warning() {
    let project = Project::script(
        "requirements = ['./noisy-1-py3-none-any.whl']",
        "import noisy; noisy.warn()",
    );
    let make_wheel = r#"
import zipfile
with zipfile.ZipFile("noisy-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("noisy.pth", "import sys; print(sys.argv[1:])")
    wheel.writestr("noisy.py", "import warnings\nclass Own(Warning): pass\n"
                               "def warn(): warnings.warn('', Own)")
    wheel.writestr("noisy-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: noisy\nVersion: 1")
    wheel.writestr("noisy-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
    wheel.writestr("noisy-1.dist-info/RECORD", "")
"#;
    run(bare(&*PYTHON)
        .args(["-c", make_wheel])
        .current_dir(project.path("")))
    .ok();
    let finished = run(bare(project.build())
        .arg("first")
        .env("PYTHONWARNINGS", "ignore::noisy.Own"));
    assert_eq!(finished.stderr, "");
    assert_eq!(finished.ok(), "['first']\n");
}
