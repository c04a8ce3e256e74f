//! `arguments`, `environment` and `options`, against stock CPython.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::packager;
use crate::harness::{Project, bare, run};

const MAIN: &str = r#"
import sys
compiled = []
sys.addaudithook(lambda event, what: event == 'compile' and compiled.append(what[1]))
import helper

if __name__ == '__main__':
    import multiprocessing, subprocess
    print(sys.argv[1:], sys.orig_argv[1:sys.orig_argv.index(sys.argv[0])], sys._xoptions)
    print(helper.state(), __debug__, [name for name in compiled if str(name).endswith('.py')])
    with multiprocessing.get_context('spawn').Pool(1) as pool:
        print(pool.apply(helper.state), flush=True)
    code = f'import sys; sys.path += {sys.path}; import helper; print(helper.state())'
    child = [sys.executable, '-c', code]
    subprocess.run(child, check=True)
    subprocess.run(child, check=True, env={'PYTHONHASHSEED': '1', 'PYTHONDONTWRITEBYTECODE': '1'})
"#;

const HELPER: &str = r#"
"""A docstring."""
import locale, os, sys, time

def state():
    try:
        assert False
        asserts = False
    except AssertionError:
        asserts = True
    flags = sys.flags.optimize, sys.flags.utf8_mode, sys.warnoptions
    from_libc = time.tzname, locale.setlocale(locale.LC_CTYPE)
    return flags, asserts, __doc__, from_libc, hash('a'), os.environ.get('GREETING')
"#;

const VARIABLES: [(&str, &str); 5] = [
    ("TZ", "ABC-3"),
    ("LC_ALL", "POSIX"),
    ("PYTHONUTF8", "0"),
    ("PYTHONHASHSEED", "7"),
    ("GREETING", "a=$HOME b"),
];
const OPTIONS: [&str; 5] = ["-OO", "-W", "ignore::UserWarning", "-uXtracemalloc=0", "-b"];

fn project() -> Project {
    let mut config = format!(
        "sources = ['.']\narguments = ['fixed', '', '--x=a b']\n\
        [python]\noptions = {OPTIONS:?}\n[bundle]\nstdlib = 'used'\n[app.environment]\n"
    );
    for (name, value) in VARIABLES {
        config += &format!("{name} = '{value}'\n");
    }
    let project = Project::script(&config, MAIN);
    project.write("helper.py", HELPER);
    project
}

/// The files that a command compiles, as `-v` reports them.
fn compiled_by(command: &mut Command) -> Vec<String> {
    let log = run(command.env("PYTHONVERBOSE", "1")).stderr;
    let loads: Vec<_> = log
        .lines()
        .filter_map(|line| line.strip_prefix("# code object from "))
        .collect();
    assert!(loads.iter().any(|path| path.contains("helper")), "{log}");
    let sources = loads.into_iter().filter(|path| path.ends_with(".py"));
    sources.map(String::from).collect()
}

#[test]
#[ignore = "builds a bundle"]
fn the_app_and_its_children_run_as_on_stock_python_and_compile_nothing() {
    let project = project();
    let bundle = project.build();
    let stock = || {
        let mut command = bare(&project.python);
        // Stock Python gets its bytecode from a first run.
        command.env_remove("PYTHONDONTWRITEBYTECODE");
        command.env("PYTHONPYCACHEPREFIX", project.outside("bytecode"));
        command.envs(VARIABLES).args(OPTIONS);
        command.arg(project.path("main.py"));
        command.args(["fixed", "", "--x=a b"]);
        command
    };
    run(&mut stock()).ok();

    let printed = run(bare(&bundle).arg("own")).ok();
    assert_eq!(printed, run(stock().arg("own")).ok());
    assert!(
        printed.contains("False, None, (('ABC', 'ABC'), 'C')"),
        "{printed}"
    );

    let callers = [("TZ", "XYZ+1"), ("PYTHONHASHSEED", "8"), ("GREETING", "")];
    let overridden = run(bare(&bundle).envs(callers)).ok();
    assert_eq!(overridden, run(stock().envs(callers)).ok());
    assert!(overridden.contains("XYZ"), "{overridden}");

    assert_eq!(compiled_by(&mut bare(&bundle)), [""; 0]);
}

#[test]
#[ignore = "builds a bundle"]
fn bench_gives_the_stock_side_the_same_settings() {
    let project = project();
    // Each of these keeps stock Python from its bytecode or the sources, unless `bench` sees to it.
    let strict = "[app]\nmodule = 'main'\nsources = ['.']\narguments = ['fixed']\n\
        environment.GREETING = 'hello'\n\
        [python]\noptions = ['-IBOO']\n[bundle]\nstdlib = 'used'";
    let code = "import os, sys\nprint(sys.argv[1:], __debug__, os.environ['GREETING'])";
    project.write("main.py", code);
    project.write("app.toml", strict);
    let results = run(&mut packager(&project, &["bench", "--runs", "1", "--json"]));
    assert!(!results.stderr.contains("warning"), "{results:?}");
    assert!(results.ok().contains("\"outputs_compared\": true"));
    let cached = fs_err::read_dir(project.path("__pycache__")).unwrap();
    let names: Vec<_> = cached.map(|entry| entry.unwrap().file_name()).collect();
    assert!(format!("{names:?}").contains(".opt-2.pyc"), "{names:?}");
}

#[test]
#[ignore = "builds a bundle"]
fn a_plain_python_takes_the_settings_and_a_safe_path_holds() {
    let code = "import os, sys; print(sys.argv[1:], sys.flags.utf8_mode, os.environ['A'])";
    let config = format!(
        "[app]\narguments = ['-c', {code:?}]\nenvironment.A = 'b'\n\
        [python]\noptions = ['-Xutf8']\n[bundle]\nstdlib = 'used'"
    );
    let project = Project::new(&config, &[]);
    assert_eq!(run(bare(project.build()).arg("x")).ok(), "['x'] 1 b\n");

    let code = "import os, sys; print(os.path.dirname(__file__) in sys.path)";
    let safe = Project::script(
        "[python]\noptions = ['-P']\n[bundle]\nstdlib = 'used'",
        code,
    );
    assert_eq!(safe.build_and_run().ok(), "False\n");
}

#[test]
#[ignore = "needs root"]
fn under_privilege_the_defaults_hold_and_pythonpath_does_not() {
    let config = "environment = { PYTHONHASHSEED = '0', PYTHONPATH = '/shared', A = 'default' }\n\
        [python]\npythonpath = true\n[bundle]\nstdlib = 'used'";
    let code = "import os, sys\n\
        outside = [path for path in sys.path if not path.startswith(sys.prefix)]\n\
        print(os.geteuid(), sys.flags.hash_randomization, outside, os.environ['A'])";
    let project = Project::script(config, code);
    let bundle = project.build();
    let as_nobody = |variables: &[&str]| {
        let mut command = bare("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups", "env"]);
        run(command.args(variables).arg(&bundle).current_dir("/")).ok()
    };
    let callers = ["PYTHONPATH=/own", "PYTHONHASHSEED=random", "A=own"];
    assert_eq!(as_nobody(&[]), "65534 0 ['/shared'] default\n");
    assert_eq!(as_nobody(&callers), "65534 1 ['/own'] own\n");
    fs_err::set_permissions(&bundle, PermissionsExt::from_mode(0o4755)).unwrap();
    assert_eq!(as_nobody(&[]), "0 0 [] default\n");
    assert_eq!(as_nobody(&callers), "0 0 [] own\n");
}
