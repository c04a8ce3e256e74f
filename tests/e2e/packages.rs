//! Requirements, projects and what wheels carry.

use crate::harness::{Project, bare, copy, repository, run};

/// Writes `sample-1.0-py3-none-any.whl` with these files.
pub fn add_wheel(project: &Project, files: &[(&str, &str)]) {
    let metadata = [
        (
            "sample-1.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n",
        ),
        (
            "sample-1.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
    ];
    let record: String = files
        .iter()
        .chain(&metadata)
        .map(|(name, _)| format!("{name},,\n"))
        .collect();
    for (name, text) in files
        .iter()
        .chain(&metadata)
        .chain(&[("sample-1.0.dist-info/RECORD", &*record)])
    {
        project.write(format!("../wheel/{name}"), text);
    }
    let zip = "import shutil; shutil.move(shutil.make_archive('w', 'zip', 'wheel'), 'source/sample-1.0-py3-none-any.whl')";
    run(bare(&project.python)
        .args(["-c", zip])
        .current_dir(project.outside("")))
    .ok();
}

#[test]
fn all_that_a_wheel_installs_works() {
    let code = "import importlib.metadata, subprocess, sys, sysconfig, extra\n\
        print(sys.hooked, open(sysconfig.get_path('data') + '/share/sample.txt').read(), flush=True)\n\
        for name in ('greet', 'shell-tool'): subprocess.run([sysconfig.get_path('scripts') + '/' + name, 'you'], check=True)\n\
        print(all(file.locate().exists() for file in importlib.metadata.files('sample')))\n\
        import sample.python2";
    let requirements = "requirements = ['./sample-1.0-py3-none-any.whl']";
    let project = Project::script(requirements, code);
    let files = [
        (
            "sample/__init__.py",
            "import sys\ndef main(): print('hello', sys.argv[1])",
        ),
        ("sample/python2.py", "print 'old'"),
        ("more/extra.py", ""),
        ("sample.pth", "more\nimport sys; sys.hooked = True\n"),
        ("sample-1.0.data/data/share/sample.txt", "shared"),
        (
            "sample-1.0.data/scripts/shell-tool",
            "#!/bin/sh\necho \"shell $1\"\n",
        ),
        (
            "sample-1.0.dist-info/entry_points.txt",
            "[console_scripts]\ngreet = sample:main\n",
        ),
    ];
    add_wheel(&project, &files);
    let finished = project.build_and_run();
    assert_eq!(
        finished.stdout, "True shared\nhello you\nshell you\nTrue\n",
        "{finished:?}"
    );
    finished.fails_with("SyntaxError: Missing parentheses");

    let with_command = |command: &str| {
        project.write(
            "app.toml",
            format!("[app]\n{requirements}\ncommand = '{command}'"),
        )
    };
    for (command, expected) in [("greet", "hello me\n"), ("shell-tool", "shell me\n")] {
        with_command(command);
        assert_eq!(run(bare(project.build()).arg("me")).ok(), expected);
    }
    with_command("great");
    project
        .try_build()
        .fails_with("they install `greet`, `shell-tool`");
}

#[test]
#[ignore = "takes several seconds"]
fn a_rebuilt_wheel_is_noticed_where_the_environment_names_its_directory() {
    for variable in ["PIP_FIND_LINKS", "PIP_CONFIG_FILE", "UV_FIND_LINKS"] {
        let project = Project::script("requirements-file = 'requirements.txt'", "import sample");
        project.write("requirements.txt", "--no-index\nsample");
        let settings = project.write(
            "pip.conf",
            format!("[install]\nfind-links = {}", project.path("").display()),
        );
        let value = if variable == "PIP_CONFIG_FILE" {
            settings
        } else {
            project.path("")
        };
        for word in ["old", "new"] {
            add_wheel(&project, &[("sample.py", &format!("print(end='{word}')"))]);
            run(project
                .build_command("app.toml")
                .env_remove("PIP_FIND_LINKS")
                .env(variable, &value))
            .ok();
            assert_eq!(run(&mut bare(project.output())).ok(), word, "{variable}");
        }
    }
}

#[test]
fn settings_that_uv_cannot_read_are_not_passed_over() {
    let project = Project::script("requirements = ['./sample-1.0-py3-none-any.whl']", "");
    add_wheel(&project, &[("sample.py", "")]);
    project.write("pyproject.toml", b"# caf\xe9");
    project
        .try_build()
        .fails_with("hint: save that file as UTF-8");
    project.write("pyproject.toml", "[tool.uv]\nno-index = yes");
    let said = project.try_build().stderr;
    assert!(
        said.contains("uv went on without some of its settings") && said.contains("no-index = yes"),
        "{said}"
    );
}

#[test]
fn a_script_with_inline_metadata_builds() {
    let script = "# /// script\n# dependencies = ['pyflakes==3.2.0']\n# ///\nimport pyflakes\nprint(pyflakes.__version__)";
    let project = Project::new("", &[("tool.py", script)]);
    run(&mut project.build_command("tool.py")).ok();
    assert_eq!(run(&mut bare(project.output())).ok(), "3.2.0\n");
}

#[test]
fn a_project_builds_and_its_own_code_is_checked() {
    let pyproject = "[project]\nname = 'tool'\ndescription = ''\nversion = '2.0'\n[project.scripts]\ntool = 'tool:main'\n\
        [build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'";
    let code = "from importlib.metadata import version\ndef main(): print(version('tool'))";
    let project = Project::new(
        "",
        &[
            ("p/pyproject.toml", pyproject),
            ("p/tool/__init__.py", code),
        ],
    );
    run(&mut project.build_command("p")).ok();
    assert_eq!(run(&mut bare(project.output())).ok(), "2.0\n");
    project.write("p/tool/broken.py", "def f(:");
    run(&mut project.build_command("p")).fails_with("broken.py:1");
}

#[test]
fn init_writes_a_working_configuration() {
    let project = Project::new("", &[]);
    fs_err::remove_file(project.path("app.toml")).unwrap();
    copy(
        &repository().join("examples/hello/main.py"),
        &project.path("main.py"),
    );
    run(bare(env!("CARGO_BIN_EXE_packager"))
        .arg("init")
        .arg(project.path("")))
    .ok();
    assert_eq!(project.build_and_run().ok(), "Hello, world!\n");
}
