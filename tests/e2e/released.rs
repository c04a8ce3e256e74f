//! Every `app.toml` key of the first release still builds, and still has its effect.
//!
//! The configurations are as their users wrote them then. Never edit one to make a test pass.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;

use pyembed_format::Bundle;

use crate::distributions::fixtures::sha256;
use crate::harness::{Project, bare, repository, run};

const RELEASED_KEYS: [&str; 22] = [
    "app.name",
    "app.script",
    "app.module",
    "app.entry",
    "app.command",
    "app.sources",
    "app.exclude",
    "app.requirements",
    "app.requirements-file",
    "python.version",
    "python.distribution",
    "python.sha256",
    "bundle.stdlib",
    "bundle.include",
    "bundle.compression",
    "bundle.exclude",
    "bundle.extract",
    "bundle.interpreter",
    "bundle.glibc",
    "startup.lazy-imports",
    "startup.eager-imports",
    "startup.fast-exit",
];

const SCRIPT: &str = r#"
[app]
name = "hello"
script = "main.py"
sources = ["."]
exclude = ["tests/**"]

[bundle]
stdlib = "used"
include = ["colorsys"]
compression = "none"
exclude = ["*.draft"]
extract = ["tool.sh"]
"#;

const MODULE: &str = r#"
[app]
module = "tool"
sources = ["src"]

[bundle]
stdlib = "used"
interpreter = false

[startup]
lazy-imports = true
eager-imports = ["eager"]
fast-exit = true
"#;

const ENTRY: &str = r#"
[app]
entry = "greet:main"
requirements = ["./greet-1-py3-none-any.whl"]

[python]
version = "VERSION"

[bundle]
stdlib = "used"
glibc = "2.50"
"#;

const COMMAND: &str = r#"
[app]
command = "greet"
requirements-file = "requirements.txt"

[python]
distribution = "file://ARCHIVE"
sha256 = "HASH"

[bundle]
stdlib = "used"
"#;

#[test]
fn the_apps_use_every_released_key() {
    let mut used = BTreeSet::new();
    for config in [SCRIPT, MODULE, ENTRY, COMMAND] {
        for (table, entries) in config.parse::<toml::Table>().unwrap() {
            for key in entries.as_table().unwrap().keys() {
                used.insert(format!("{table}.{key}"));
            }
        }
    }
    assert_eq!(used, BTreeSet::from(RELEASED_KEYS.map(String::from)));
}

#[test]
fn a_script_with_its_files() {
    let code = "import importlib.util, os, subprocess, sys\n\
        here = os.path.dirname(__file__)\n\
        print([os.path.exists(f'{here}/{name}') for name in ('a.txt', 'tests/a.py', 'a.draft')])\n\
        print([importlib.util.find_spec(name) is not None for name in sys.argv[1:]], flush=True)\n\
        subprocess.run(['sh', here + '/tool.sh'], check=True)";
    let files = [
        ("main.py", code),
        ("tool.sh", "basename \"$0\""),
        ("a.txt", ""),
        ("a.draft", ""),
        ("tests/a.py", ""),
    ];
    let project = Project::new(SCRIPT, &files);
    let mut app = bare(project.build());
    app.env("XDG_CACHE_HOME", project.outside("cache"));
    assert_eq!(
        run(app.args(["colorsys", "turtle"])).ok(),
        "[True, False, False]\n[True, False]\ntool.sh\n"
    );

    let bytes = fs_err::read(project.output()).unwrap();
    let bundle = Bundle::find(&bytes).unwrap();
    assert_eq!(bundle.settings().name, "hello");
    for entry in bundle.entries() {
        let entry = entry.unwrap();
        assert!(!entry.is_file() || entry.raw().is_some());
    }
}

#[test]
fn a_module_with_the_start_up_options() {
    let files = [
        (
            "src/tool.py",
            "import lazy, eager\nprint('main')\nlazy.name",
        ),
        ("src/lazy.py", "print('lazy')\nname = 1"),
        ("src/eager.py", "print('eager')"),
    ];
    let project = Project::new(MODULE, &files);
    assert_eq!(project.build_and_run().ok(), "eager\nmain\nlazy\n");

    let bytes = fs_err::read(project.output()).unwrap();
    let bundle = Bundle::find(&bytes).unwrap();
    assert!(bundle.settings().fast_exit && bundle.settings().no_interpreter);
}

#[test]
fn a_function_of_a_requirement_with_a_version_of_python() {
    let project = with_wheel();
    let version = ask_python(
        &project,
        "import sys; print(end='3.%d' % sys.version_info.minor)",
    );
    project.write("app.toml", ENTRY.replace("VERSION", &version));
    // With no download to be had, the interpreter of that version on `PATH` is taken.
    fs_err::create_dir(project.outside("bin")).unwrap();
    symlink(&project.python, project.outside("bin/python3")).unwrap();
    let mut build = project.build_command("app.toml");
    build
        .env_remove("PACKAGER_PYTHON")
        .env("PACKAGER_PYTHON_MIRROR", "file:///no/such/mirror")
        .env("PATH", path_without_conda(&project));
    run(&mut build).ok();
    assert_eq!(
        run(&mut bare(project.output())).ok(),
        format!("hello from {version}\n")
    );
}

#[test]
fn a_command_of_a_requirement_with_an_archive_of_python() {
    let project = with_wheel();
    project.write("requirements.txt", "./greet-1-py3-none-any.whl\n");
    // A link stands for the interpreter, so that the archive is quick to make and to unpack.
    let archive = project.outside("python.tar");
    let mut tar = tar::Builder::new(fs_err::File::create(&archive).unwrap());
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    tar.append_link(&mut header, "python/bin/python3", &project.python)
        .unwrap();
    tar.finish().unwrap();
    let config = COMMAND
        .replace("ARCHIVE", archive.to_str().unwrap())
        .replace("HASH", &sha256(&fs_err::read(&archive).unwrap()));
    project.write("app.toml", config);

    let mut build = project.build_command("app.toml");
    run(build.env_remove("PACKAGER_PYTHON")).ok();
    let greeting = run(&mut bare(project.output())).ok();
    assert!(greeting.starts_with("hello from 3."), "{greeting}");
}

/// A project that holds `greet-1-py3-none-any.whl`, which installs the command `greet`.
fn with_wheel() -> Project {
    let code = "import sys\ndef main(): print('hello from 3.%d' % sys.version_info.minor)";
    let files = [
        ("pyproject.toml", "[project]\nname = 'greet'\nversion = '1'"),
        ("greet.py", code),
    ];
    let project = Project::new("", &files);
    let backend = repository().join("packager/tests/wheel_backend.py");
    let mut build = bare(&project.python);
    run(build.arg(backend).arg(".").current_dir(project.path(""))).ok();
    project
}

fn ask_python(project: &Project, code: &str) -> String {
    run(bare(&project.python).args(["-c", code])).ok()
}

/// A `PATH` with the test's interpreter and any uv, but no conda to fetch another Python with.
fn path_without_conda(project: &Project) -> std::path::PathBuf {
    if let Ok(uv) = which::which("uv") {
        symlink(uv, project.outside("bin/uv")).unwrap();
    }
    project.outside("bin")
}
