//! Each form of project, wheels, and tools from the index.

mod locks;

use std::process::Command;

use crate::harness::{Finished, Project, bare, run};

/// Prints its arguments and all that is installed.
const LISTER: &str = "import sys\nfrom importlib.metadata import distributions\n\
    def main():\n    \
    print(*sys.argv[1:], *sorted(f'{it.name}={it.version}' for it in distributions()))\n\
    if __name__ == '__main__': main()\n";
const STANDARD: &str = "[project]\nname = 'tally'\nversion = '1.2'\n\
    dependencies = ['six==1.16.0']\noptional-dependencies.urls = ['mdurl==0.1.1']\n\
    scripts = { count = 'tally:main', other = 'tally:main' }\n\
    [dependency-groups]\ndeploy = ['iniconfig==2.0.0']\n";

/// A directory with these files, `tally.py`, and no `app.toml`.
fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new("", files);
    fs_err::remove_file(project.path("app.toml")).unwrap();
    project.write("tally.py", LISTER);
    project
}

/// `packager` in the project's directory, with no output named.
fn packager(project: &Project, words: &str) -> Command {
    let like = project.build_command("");
    let mut command = Command::new(like.get_program());
    command.envs(
        like.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command
        .args(words.split_whitespace())
        .current_dir(project.path(""));
    command
}

fn try_build(project: &Project, options: &str) -> Finished {
    run(&mut packager(project, &format!("build {options}")))
}

/// What `dist/NAME` prints, after a build with no warning.
#[track_caller]
fn listing(project: &Project, options: &str, name: &str) -> String {
    let built = try_build(project, options);
    assert!(!built.stderr.contains("warning:"), "{}", built.stderr);
    built.ok();
    output_of(project, name)
}

#[track_caller]
fn output_of(project: &Project, name: &str) -> String {
    let printed = run(&mut bare(project.path("dist").join(name))).ok();
    printed.trim().to_owned()
}

fn version_of(project: &Project, name: &str) -> serde_json::Value {
    let report = run(&mut packager(
        project,
        &format!("inspect --json dist/{name}"),
    ))
    .ok();
    serde_json::from_str::<serde_json::Value>(&report).unwrap()["version"].take()
}

#[test]
fn mistakes_are_pointed_at() {
    let project = project(&[]);
    for (settings, options, expected) in [
        ("extras = ['url']", "", "did you mean `urls`?"),
        ("extras = ['url']", "", "10 | extras = ['url']"),
        (
            "extras = ['deploy']",
            "",
            "that is a group, so use `groups`",
        ),
        (
            "groups = ['a, b']",
            "",
            "not a valid name for a group: `a, b`",
        ),
        ("groups = 'deploy'", "", "put the values in brackets"),
        ("version = ''", "", "not a version"),
        ("version = 1.2", "", "write one value in quotes"),
        ("", "--group urls", "that is an extra, so use `--extra`"),
        ("", "--group test", "its groups are `deploy`"),
        ("", "", "several scripts: `count`, `other`"),
        ("", "--command bin/count", "not the name of a program"),
        (
            "",
            "tally.py --extra urls",
            "there is no project that could have the extra",
        ),
        ("", "tally.py --command count", "does not apply to a script"),
        (
            "",
            "--from ./gone.whl",
            "no such file or directory: `./gone.whl`",
        ),
        ("", "--from=-e", "not a requirement"),
        ("", "--from six --group deploy", "it has no groups at all"),
        ("", ". --from six", "cannot be used with"),
    ] {
        let text = format!("{STANDARD}[tool.packager.app]\n{settings}\n");
        project.write("pyproject.toml", text);
        try_build(&project, options).fails_with(expected);
    }
    project.write(
        "pyproject.toml",
        "[tool.poetry.dependencies]\npython = 'three'",
    );
    try_build(&project, "").fails_with("2 | python = 'three'");
}

#[test]
fn a_workspaces_root_names_its_members() {
    let root = "[tool.uv.workspace]\nmembers = ['parts/*']\nexclude = ['parts/old']";
    let members = ["api", "cli", "old"].map(|name| format!("parts/{name}/pyproject.toml"));
    let project = project(&[("pyproject.toml", root), ("parts/notes/README", "")]);
    for member in members {
        project.write(member, STANDARD);
    }
    try_build(&project, "").fails_with("its members are `parts/api`, `parts/cli`\n");
}

#[test]
#[ignore = "builds bundles"]
fn a_project_with_no_build_system_has_metadata_extras_and_groups() {
    let project = project(&[("pyproject.toml", STANDARD)]);
    assert_eq!(
        listing(&project, "--command count", "count"),
        "six=1.16.0 tally=1.2"
    );

    let settings = "[tool.packager.app]\ncommands = ['count', 'other']\n\
        extras = ['URLs']\nversion = '7-beta'";
    project.write("pyproject.toml", format!("{STANDARD}{settings}"));
    try_build(&project, "--group deploy").ok();
    assert_eq!(
        run(bare(project.path("dist/tally")).args(["other", "x"])).ok(),
        "x iniconfig=2.0.0 mdurl=0.1.1 six=1.16.0 tally=1.2\n"
    );
    assert_eq!(version_of(&project, "tally"), "7-beta");
}

#[test]
#[ignore = "builds bundles"]
fn setuptools_is_asked_what_starts_and_init_keeps_the_dependencies() {
    let setup = "from setuptools import setup\n\
        setup(name='tally', version='1.' + '2', py_modules=['tally'],\n\
        install_requires=['six==1.16.0'], extras_require={'urls': ['mdurl==0.1.1']},\n\
        entry_points={'console_scripts': ['count = tally:main']})";
    let project = project(&[("setup.py", setup), ("pyproject.toml", "[tool.ruff]")]);
    run(&mut packager(&project, "init")).ok();
    assert_eq!(listing(&project, "", "count"), "six=1.16.0 tally=1.2");
    assert_eq!(version_of(&project, "count"), "1.2");
}

#[test]
#[ignore = "builds a bundle"]
fn a_setup_cfg_needs_no_other_file() {
    let setup = "[metadata]\nname = tally\nversion = 1.2\n[options]\npy_modules = tally\n\
        [options.extras_require]\nurls = mdurl==0.1.1\n\
        [options.entry_points]\nconsole_scripts = count = tally:main";
    let project = project(&[("setup.cfg", setup), ("requirements.txt", "six==1.16.0")]);
    assert_eq!(
        listing(&project, "--extra urls", "count"),
        "mdurl=0.1.1 six=1.16.0 tally=1.2"
    );
    assert!(!project.path("build").exists() && !project.path("tally.egg-info").exists());
    project.write("setup.cfg", format!("\u{feff}{setup}"));
    try_build(&project, "").fails_with("no byte order mark");
}

#[test]
#[ignore = "builds bundles"]
fn poetrys_tables_work_as_a_package_and_in_place() {
    let tables = "[tool.poetry]\nname = 'tally'\nversion = '1.2'\nscripts.count = 'tally:main'\n\
        extras.urls = ['mdurl']\ngroup.deploy.dependencies.iniconfig = '~2.0'\n\
        [tool.poetry.dependencies]\npython = '^3.9'\nsix = '~1.16'\n\
        mdurl = { version = '0.1.1', optional = true }\n\
        [build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'";
    let project = project(&[("pyproject.toml", tables)]);
    assert_eq!(listing(&project, "", "count"), "six=1.16.0 tally=1.2");

    project.write(
        "pyproject.toml",
        tables.replace("version = '1.2'", "package-mode = false"),
    );
    assert_eq!(
        listing(&project, "--extra urls --group deploy", "count"),
        "iniconfig=2.0.0 mdurl=0.1.1 six=1.16.0 tally=0.0.0"
    );
}

#[test]
#[ignore = "builds a bundle"]
fn a_requirements_file_and_a_script_are_a_project() {
    let project = project(&[
        ("requirements.txt", "six==1.16.0"),
        ("setup.cfg", "[flake8]\nmax-line-length = 100"),
        ("main.py", "__import__('tally').main()"),
    ]);
    assert_eq!(listing(&project, "", "source"), "six=1.16.0");
}

#[test]
#[ignore = "builds bundles"]
fn a_wheel_and_a_tool_from_the_index_are_inputs() {
    let backend = include_str!("../../packager/tests/wheel_backend.py");
    let project = project(&[("pyproject.toml", STANDARD), ("backend.py", backend)]);
    fs_err::create_dir(project.path("dist")).unwrap();
    let mut make_wheel = bare(&project.python);
    run(make_wheel
        .args(["backend.py", "dist"])
        .current_dir(project.path("")))
    .ok();
    let wheel = "dist/tally-1.2-py3-none-any.whl";
    assert_eq!(listing(&project, wheel, "tally"), "six=1.16.0 tally=1.2");
    try_build(&project, &format!("{wheel} --extra x")).fails_with("no such extra: `--extra x`");
    try_build(&project, &format!("{wheel} -o {wheel}")).fails_with("would overwrite an input");

    try_build(&project, "--from pyflakes@3.2.0 --command pyflakes").ok();
    let version = run(bare(project.path("dist/pyflakes")).arg("--version")).ok();
    assert!(version.starts_with("3.2.0 "), "{version}");
    try_build(&project, "--from six==1.16.0").fails_with("`six` has no program to start");
}
