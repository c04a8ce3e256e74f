//! `writable`, and what becomes of a write that it does not allow.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::{FIRST, SECOND, User};
use crate::harness::{PYTHON, Project, copy, run};

const HINT: &str = "`writable` under `[bundle]`";
const ROWS: &str = "sql('rollback.db', 'select * from t'), sql('logged.db', 'select * from t')";

#[test]
#[ignore = "builds a bundle"]
fn files_modules_and_databases_behave_as_they_do_from_disk() {
    let user = User::new();
    let on_disk = copy(&FIRST.sources, &user.0.outside("stock")).join("main.py");
    let later = "listing('mixed'), listing('data'), read('tree/c'), read('var/run/pid')";
    let first_run = ["files_and_directories()", "modules()", "databases()"];
    for expressions in [&first_run[..], &[later, ROWS]] {
        let stock = run(user.command(&*PYTHON).arg(&on_disk).args(expressions)).ok();
        assert_eq!(user.evaluate(&FIRST, expressions), stock);
    }
}

#[test]
#[ignore = "builds a bundle"]
fn children_read_and_write_the_users_copies() {
    let user = User::new();
    let on_disk = copy(&FIRST.sources, &user.0.outside("stock")).join("main.py");
    let stock = run(user.command(&*PYTHON).arg(on_disk).arg("children()")).ok();
    let mut command = user.command(&FIRST.bundle);
    command.env("XDG_DATA_HOME", user.0.outside("it's my $data"));
    assert_eq!(run(command.arg("children()")).ok(), stock);
}

#[test]
#[ignore = "builds a bundle"]
fn an_app_that_only_reads_writes_nothing() {
    let user = User::new();
    let reads = "read('data/changed'), listing('tree'), read('var/run'), \
        importlib.import_module('plugins.old').VALUE";
    let printed = user.evaluate(&FIRST, &[reads]);
    assert_eq!(printed, "('first', ['a/', 'c'], None, 'first')\n");
    assert_eq!(fs_err::read_dir(user.home()).unwrap().count(), 0);
}

#[test]
#[ignore = "builds two bundles"]
fn a_release_replaces_only_what_the_user_has_left_unchanged() {
    let user = User::new();
    let changes = [
        "write('data/changed', 'mine'), write('data/rewritten', 'first'), write('data/own', 'own')",
        "os.unlink(HERE / 'data/removed'), os.unlink(HERE / 'mixed/old.log')",
        "os.mkdir(importlib.import_module('sample').__path__[0] + '/cache')",
        "sql('rollback.db', 'select * from t'), die_after_commit()",
    ];
    user.evaluate(&FIRST, &changes);
    assert!(user.data().join("site-packages/sample/cache").is_dir());

    // A file that the old release still has open is replaced only afterwards.
    let upgrade = format!(
        "while_open('data/open', {:?}, 'read(\"data/open\")')",
        SECOND.bundle
    );
    assert_eq!(user.evaluate(&FIRST, &[&upgrade]), "first\n");
    let names = "'changed rewritten removed untouched open own first second'.split()";
    let contents = format!("[read('data/' + name) for name in {names}]");
    assert_eq!(
        user.evaluate(&SECOND, &[&contents, "read('mixed/old.log')", ROWS]),
        "['mine', 'second', None, 'second', 'second', 'own', 'first', 'second']\nNone\n\
         ([('second',)], [('first',), ('in the log',)])\n"
    );
}

#[test]
#[ignore = "builds a bundle"]
fn processes_that_start_together_share_one_copy() {
    let user = User::new();
    let work = "sql('rollback.db', 'insert into t values (1)'), \
        sql('logged.db', 'insert into t values (1)'), open(HERE / 'many/0', 'a').write('+')";
    let mut children = Vec::new();
    for _ in 0..10 {
        let mut command = user.command(&FIRST.bundle);
        children.push(command.arg(work).stdout(Stdio::null()).spawn().unwrap());
    }
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    let totals = format!("[len(rows) for rows in ({ROWS})], read('many/0')");
    let printed = user.evaluate(&FIRST, &[&totals]);
    assert_eq!(printed, "([11, 11], 'first++++++++++')\n");
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_step_of_a_copy_or_an_upgrade_loses_nothing() {
    let contents = "listing('tree'), listing('tree/a'), read('tree/a/b'), read('tree/c')";
    // Two files and four records are renamed into place. Each kill comes just before one of those.
    for step in 1..=6 {
        let user = User::new();
        for (release, name) in [(&FIRST, "first"), (&SECOND, "second")] {
            let mut command = user.command("strace");
            command.arg(format!("--inject=renameat:signal=KILL:when={step}"));
            command.arg(&release.bundle).arg("os.utime(HERE / 'tree')");
            let trace = run(&mut command).stderr;
            assert!(trace.contains("killed by SIGKILL"), "{step}: {trace}");
            assert_eq!(
                user.evaluate(release, &[contents]),
                format!("(['a/', 'c'], ['b'], '{name}', '{name}')\n")
            );
        }
    }
}

#[test]
#[ignore = "builds a bundle"]
fn the_rules_hold_under_the_real_paths_of_a_bundle_on_disk() {
    let config = "[bundle]\nstdlib = 'used'\nfiles = 'disk'\nwritable = ['log']";
    let code = "here = __file__.removesuffix('main.py')\n\
        print('kept', file=open(here + 'log', 'w'), flush=True)\n\
        __import__('os').system(f'echo child >> {here}log')\n\
        open(here + 'other', 'w')";
    let (user, project) = (User::new(), Project::script(config, code));
    run(&mut user.command(project.build())).fails_with(HINT);
    let kept = fs_err::read_to_string(user.data().join("app/log"));
    assert_eq!(kept.unwrap(), "kept\nchild\n");
}

#[test]
#[ignore = "builds a bundle"]
fn a_refused_write_names_the_setting_but_a_probe_is_silent() {
    let user = User::new();
    let attempt = |expression| run(user.command(&FIRST.bundle).arg(expression));
    for expression in [
        "write('mixed/fixed.txt', '')",
        "os.mkdir(HERE / 'other')",
        "write('state.json', ''), os.rename(HERE / 'state.json', HERE / 'other')",
        "sql('other.db', 'create table t (x)')",
        "sql('fixed.db', 'delete from t')",
    ] {
        attempt(expression).fails_with(HINT);
    }
    let probe = attempt("error_of(write, 'other', '')[:10], os.strerror(30)");
    assert_eq!(probe.stderr, "");
    assert_eq!(probe.ok(), "('[Errno 30]', 'Read-only file system')\n");
    assert!(!attempt("sql('fixed.db', 'nonsense')").stderr.contains(HINT));
}

#[test]
#[ignore = "builds a bundle"]
fn a_database_in_wal_mode_is_read_in_place_with_a_warning() {
    let reads = "sql('closed.db', 'select * from t'), sql('fixed.db', 'select * from t'), \
        [name for name in listing('.') if name.startswith('closed')]";
    assert_eq!(
        User::new().evaluate(&FIRST, &[reads]),
        "([('first',)], [('first',)], ['closed.db'])\n"
    );
    let warnings = &FIRST.warnings;
    assert!(warnings.contains("add `closed.db*` to `writable`"));
    assert_eq!(warnings.matches("WAL mode").count(), 2, "{warnings}");
}

#[test]
#[ignore = "builds a bundle"]
fn the_data_directory_is_the_one_named_and_there_is_no_silent_substitute() {
    let user = User::new();
    let attempt = |directory| {
        let mut command = user.command(&FIRST.bundle);
        command.env_remove("HOME").env("XDG_DATA_HOME", directory);
        run(command.args([ROWS, "write('data/own', 'own')"]))
    };
    attempt(user.0.path("new/data")).ok();
    let kept = user.0.path("new/data/pyembed/app");
    assert!(kept.join("app/data/own").is_file());
    let mode = fs_err::metadata(kept).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);

    let refused = attempt(user.0.path("app.toml/below a file"));
    refused.fails_with("set `XDG_DATA_HOME`");
    assert_eq!(refused.stdout, "([('first',)], [('first',)])\n");
}

#[test]
#[ignore = "needs root"]
fn a_user_with_no_home_and_a_privileged_bundle_read_what_was_shipped() {
    let user = User::new();
    user.evaluate(&FIRST, &["write('data/changed', 'planted')"]);
    let bundle = copy(&FIRST.bundle, &user.0.outside("app"));
    let as_nobody = || {
        let mut command = user.command("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
        command.arg(&bundle);
        command.args(["read('data/changed')", "write('data/own', '')"]);
        command
    };
    let homeless = run(as_nobody().env_remove("HOME"));
    homeless.fails_with("set `XDG_DATA_HOME`");
    fs_err::set_permissions(&bundle, PermissionsExt::from_mode(0o4755)).unwrap();
    let privileged = run(&mut as_nobody());
    privileged.fails_with("setuid");
    assert_eq!([homeless.stdout, privileged.stdout], ["first\n"; 2]);
}

#[test]
fn a_pattern_that_leaves_the_bundle_is_refused() {
    let project = Project::script("[bundle]\nwritable = ['../logs']", "");
    project.try_build().fails_with("contain `..`");
}
