//! What the keys mean, and where their errors point.

use super::*;
use crate::testing::Tree;

fn read(settings: &str) -> Result<Invocation> {
    let tree = Tree::new(&[("app.toml", settings)]);
    Ok(tree.load("app.toml")?.invocation)
}

/// The text that an error underlines.
fn marked(message: &str) -> String {
    let lines: Vec<_> = message.lines().collect();
    let marks = lines.iter().position(|line| line.contains('^')).unwrap();
    let pairs = lines[marks - 1].chars().zip(lines[marks].chars());
    pairs.filter(|it| it.1 == '^').map(|it| it.0).collect()
}

/// Each line of `cases` has a value for `key`, the part that is wrong, and words of the message.
fn assert_refused(key: &str, cases: &str) {
    for case in cases.trim().lines() {
        let [value, wrong, words] = case.trim().split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{case}");
        };
        let message = format!("{:#}", read(&format!("{key} = {value}")).unwrap_err());
        assert!(message.contains(words), "{case}: {message}");
        assert_eq!(marked(&message), wrong, "{message}");
    }
}

#[test]
fn options_are_read_as_python_reads_them() {
    let options = "['-uO', '-Xutf8=0', '-BX', 'dev', '-W', 'i:a b:m.Warn', '-Wd', '-O', '-I']";
    let invocation = read(&format!("python.options = {options}")).unwrap();
    assert_eq!(invocation.options.words.len(), 9);
    assert_eq!(invocation.optimisation(), 2);
    assert!(invocation.safe_path() && invocation.options.ignores_variables);

    // These letters are a value, and no options.
    let invocation = read("python.options = ['-Wignore:OIP']").unwrap();
    assert_eq!(invocation.optimisation(), 0);
    assert!(!invocation.safe_path() && !invocation.options.ignores_variables);
}

#[test]
fn variables_count_as_the_options_that_they_stand_for() {
    let settings = "python.options = ['-O']\n\
        app.environment = { PYTHONOPTIMIZE = '2', PYTHONSAFEPATH = '1', MALLOC_CONF = '' }";
    let invocation = read(settings).unwrap();
    assert_eq!(
        (invocation.optimisation(), invocation.safe_path()),
        (2, true)
    );
    let invocation =
        read("app.environment = { PYTHONOPTIMIZE = '', PYTHONSAFEPATH = '' }").unwrap();
    assert_eq!(
        (invocation.optimisation(), invocation.safe_path()),
        (0, false)
    );
}

#[test]
fn a_bad_option_is_pointed_at() {
    assert_refused(
        "python.options",
        "
        '-O' | '-O' | put the values in brackets
        ['-u', '-Z'] | '-Z' | unknown option `-Z`
        ['-é'] | '-é' | unknown option `-é`
        ['O'] | 'O' | not an option of the interpreter
        ['–O'] | '–O' | not an option of the interpreter
        ['--version'] | '--version' | go in `arguments`
        ['-X utf8'] | '-X utf8' | quotes of its own
        ['-O -u'] | '-O -u' | quotes of its own
        ['-OO', '-O'] | '-O' | no further than `-OO`
        ['-m', 'tool'] | '-m' | with `script`, `module` or `entry`
        ['-uS'] | '-uS' | `-S` makes no sense
        ['-i'] | '-i' | `-i` makes no sense
        ['-O', '-X'] | '-X' | `-X` needs a value
        ['-X', 'utf-8'] | 'utf-8' | did you mean `utf8`?
        ['-X', '-O'] | '-O' | unknown option `-X -O`
        ['-Xutf8=yes'] | '-Xutf8=yes' | takes `0` or `1`
        ['-Xdev=0'] | '-Xdev=0' | takes no value
        ['-Xint_max_str_digits'] | '-Xint_max_str_digits' | needs `=` and a value
        ['-Xint_max_str_digits=5'] | '-Xint_max_str_digits=5' | `0` or a number from 640
        ['-Xpycache_prefix=/c'] | '-Xpycache_prefix=/c' | each start would compile
        ['-W', 'errors'] | 'errors' | unknown action
        ['-We::Deprecation'] | '-We::Deprecation' | unknown category
        ['-We::::x'] | '-We::::x' | not a filter
        ",
    );
    let with_pythonpath = "python.pythonpath = true\npython.options";
    assert_refused(with_pythonpath, "['-u', '-I'] | '-I' | ignore `PYTHONPATH`");
}

#[test]
fn a_bad_variable_is_pointed_at() {
    assert_refused(
        "app.environment",
        r#"
        ['TZ=UTC'] | ['TZ=UTC'] | expected a
        { PORT = 80 } | 80 | in quotes
        { 'A=B' = '' } | 'A=B' | not a name
        { '' = 'a' } | '' | not a name
        { A = "\u0000" } | "\u0000" | zero character
        { LD_LIBRARY_PATH = '/l' } | LD_LIBRARY_PATH | before any code of the bundle
        { MALLOC_ARENA_MAX = '2' } | MALLOC_ARENA_MAX | before any code of the bundle
        { PYTHONHOME = '/h' } | PYTHONHOME | ignores this variable
        { PYTHONPATH = '/p' } | PYTHONPATH | set `pythonpath = true`
        { PYTHONUTF8 = 'true' } | 'true' | takes `0` or `1`
        { PYTHONHASHSEED = '-1' } | '-1' | `random` or a number
        "#,
    );
    let with_option = "python.options = ['-E']\napp.environment";
    assert_refused(
        with_option,
        "{ PYTHONUTF8 = '1' } | PYTHONUTF8 | `-E` or `-I`",
    );
}

#[test]
fn a_bad_command_or_argument_is_pointed_at() {
    assert_refused(
        "app.commands",
        "
        ['a', 'b', \"a\"] | \"a\" | listed twice
        ['a, b'] | 'a, b' | one command
        ['a --flag'] | 'a --flag' | in `arguments`
        ['bin/a'] | 'bin/a' | not a valid name
        [''] | '' | not a valid name
        ",
    );
    assert_refused(
        "app.arguments",
        r#"
        'serve' | 'serve' | in brackets
        ['--port', 80] | 80 | in quotes
        ["a\u0000"] | "a\u0000" | zero character
        "#,
    );
}

#[test]
fn mistakes_that_show_later_are_pointed_at_too() {
    let invocation = read("app.commands = ['a', 'tol']\npython.options = ['-X', 'perf']").unwrap();
    let version = |minor| PythonVersion {
        major: 3,
        minor,
        patch: 0,
    };
    invocation.check_version(version(12)).unwrap();
    let message = invocation
        .check_version(version(11))
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("bundle CPython 3.12 or later"),
        "{message}"
    );
    assert_eq!(marked(&message), "'perf'");

    let message = invocation
        .no_such_command("tol", &["tool".into()])
        .to_string();
    assert!(message.ends_with("did you mean `tool`?"), "{message}");
    assert_eq!(marked(&message), "'tol'");
}
