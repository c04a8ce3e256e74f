//! Bundled files behave as files on disk do.

mod writable;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{PYTHON, Project, bare, copy, run};
use crate::packages::add_wheel;

const CONFIG: &str = r#"
sources = ["."]
requirements = ["./sample-1.0-py3-none-any.whl"]
[bundle]
writable = [
    "{data,tree,plugins,many}", "mixed/*.log", "state.json*", "var/run", "settings.py",
    "rollback.db", "logged.db*", "sample/cache",
]
"#;

/// Leaves a row in the write-ahead log, as a program that was killed does.
const MAKE_DATABASES: &str = "
import os, sqlite3, sys
held = []
for name, mode in ('rollback', 'delete'), ('logged', 'wal'), ('fixed', 'wal'), ('closed', 'wal'):
    database = sqlite3.connect(name + '.db', isolation_level=None)
    database.executescript(f'pragma journal_mode = {mode}; create table t (x)')
    database.execute('insert into t values (?)', sys.argv[1:])
    held.append(database)
database.close()
os._exit(0)";

/// Copying this many files takes long enough for processes to meet.
const MANY: usize = 60;

struct Release {
    sources: PathBuf,
    bundle: PathBuf,
    warnings: String,
}

static FIRST: LazyLock<Release> = LazyLock::new(|| Release::build("first"));
static SECOND: LazyLock<Release> = LazyLock::new(|| Release::build("second"));

impl Release {
    /// Its files hold its name, and one has that name.
    fn build(name: &str) -> Self {
        let project = Project::script(CONFIG, include_str!("on_disk/main.py"));
        let in_data = ["changed", "rewritten", "removed", "untouched", "open", name];
        let others = [
            "mixed/fixed.txt",
            "mixed/old.log",
            "mixed/state.json",
            "tree/a/b",
            "tree/c",
        ];
        let mut files = Vec::from(others.map(str::to_owned));
        files.extend(in_data.map(|file| format!("data/{file}")));
        files.extend((0..MANY).map(|number| format!("many/{number}")));
        for file in files {
            project.write(file, name);
        }
        for module in ["settings.py", "plugins/__init__.py", "plugins/old.py"] {
            project.write(module, format!("VALUE = '{name}'"));
        }
        let tool = project.write("data/tool", "#!/bin/sh\necho tool\n");
        fs_err::set_permissions(tool, PermissionsExt::from_mode(0o755)).unwrap();
        symlink("../mixed/fixed.txt", project.path("data/link")).unwrap();
        let mut python = bare(&*PYTHON);
        python.args(["-c", MAKE_DATABASES, name]);
        run(python.current_dir(project.path(""))).ok();
        let entry_points = "[console_scripts]\ngreet = sample:main\n";
        let wheel = [
            ("sample/__init__.py", "def main(): print('hello')"),
            ("sample-1.0.dist-info/entry_points.txt", entry_points),
        ];
        add_wheel(&project, &wheel);

        let built = project.try_build();
        assert!(built.status.success(), "{built:?}");
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("on-disk-{name}"));
        run(Command::new("rm").arg("-rf").arg(&kept)).ok();
        copy(&project.outside(""), &kept);
        Self {
            sources: kept.join("source"),
            bundle: kept.join("out/app"),
            warnings: built.stderr,
        }
    }
}

/// A home directory, and a working directory beside it.
struct User(Project);

impl User {
    fn new() -> Self {
        let user = Self(Project::new("", &[]));
        fs_err::create_dir(user.home()).unwrap();
        user
    }

    fn home(&self) -> PathBuf {
        self.0.outside("home")
    }

    fn data(&self) -> PathBuf {
        self.home().join(".local/share/pyembed/app")
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = bare(program.as_ref());
        command
            .env("HOME", self.home())
            .current_dir(self.0.path(""));
        command
    }

    /// The value of each expression, on a line of its own.
    #[track_caller]
    fn evaluate(&self, release: &Release, expressions: &[&str]) -> String {
        run(self.command(&release.bundle).args(expressions)).ok()
    }
}

#[test]
#[ignore = "builds a bundle"]
fn files_have_the_executables_date_but_none_before_1980() {
    let user = User::new();
    let bundle = copy(&FIRST.bundle, &user.0.outside("dated"));
    let dates = "{os.stat(it).st_mtime_ns for it in (HERE, __file__, os.open(os.__file__, 0))}";
    let zip = "os.path.basename(shutil.make_archive('all', 'zip', HERE / 'mixed'))";
    for (set, shown) in [
        ("@1900000000.5", "1900000000500000000"),
        ("@1", "315619200000000000"),
    ] {
        run(Command::new("touch").args(["-d", set]).arg(&bundle)).ok();
        let mut command = user.command(&bundle);
        command.args([dates, zip]).env("TZ", "WEST+12");
        assert_eq!(run(&mut command).ok(), format!("{{{shown}}}\nall.zip\n"));
    }
    // Python's own importer takes the bytecode too, whatever the date.
    let mut command = user.command(&bundle);
    command.arg("importlib.import_module('settings').VALUE");
    let log = run(command.env("PYTHONVERBOSE", "1")).stderr;
    assert!(log.contains("code object from '/__bundle__/app/__pycache__/settings."));
}

#[test]
#[ignore = "builds a bundle"]
fn a_virtual_environment_of_copies_works_and_has_pip() {
    let user = User::new();
    assert_eq!(
        user.evaluate(&FIRST, &["environments()"]),
        "('copied True', 'pip')\nnested True\n"
    );
    // A bundle that is installed in that environment is still its app.
    let installed = copy(&FIRST.bundle, &user.0.path("copied/bin/tool"));
    assert_eq!(run(user.command(installed).arg("6 * 7")).ok(), "42\n");
}

#[test]
#[ignore = "builds a bundle"]
fn scripts_lie_beside_the_executable_and_where_sysconfig_says() {
    let for_each = "('hello', 'hello')\nNone\n('hello', 'hello', 'hello')\n\
        hello\nhello\n['hello', 'sample']\n";
    let printed = User::new().evaluate(&FIRST, &["scripts()"]);
    assert_eq!(printed, for_each.repeat(2) + "python\n");
}

#[test]
#[ignore = "builds a bundle"]
fn an_extension_compiles_against_the_bundled_headers() {
    let compiled = User::new().evaluate(&FIRST, &["compile_extension()"]);
    assert_eq!(compiled, "True\n");
}
