//! What each function of `pyembed.h` promises.

use std::os::unix::process::ExitStatusExt as _;

use super::fixture::DEFAULT;
use crate::harness::run;

/// Makes each call in one host, and compares the last line of what it gives.
#[track_caller]
fn check_calls(calls: &[(&str, &str)]) {
    let mut steps = "start".to_owned();
    for (call, _) in calls {
        steps += &format!("|call|app:echo|---|call|{call}");
    }
    let output = DEFAULT.output(&steps);
    let results = Vec::from_iter(output.split("---\n").skip(1));
    assert_eq!(results.len(), calls.len(), "{output}");
    for ((call, expected), result) in calls.iter().zip(results) {
        let last = result.lines().last().unwrap();
        // Only some versions leave frames of `importlib` in a traceback, and so the status apart.
        let last = last.replace("1: ModuleNotFoundError", "ModuleNotFoundError");
        assert_eq!(last, *expected, "{call}: {result}");
    }
}

#[test]
#[ignore = "builds a library"]
fn a_function_is_found_by_its_name_and_returns_bytes() {
    check_calls(&[
        ("base64:b64encode|hi", "aGk="),
        ("os.path:basename|a/b", "b"),
        ("builtins:bytes.upper|a", "A"),
        ("builtins:bytearray|a", "a"),
        ("builtins:memoryview|a", "a"),
        ("app:execute|", ""),
        (
            "builtins:bytes.decode|a",
            "1: TypeError: the function must return bytes, a bytes-like object or None, not 'str'",
        ),
        ("absent:f|", "ModuleNotFoundError: No module named 'absent'"),
        (
            "app:absent|",
            "1: AttributeError: module 'app' has no attribute 'absent'",
        ),
        (
            "app.echo|",
            "2: a function's name must be `module:function` in UTF-8, not `app.echo`",
        ),
        ("app:execute|sys.exit(9)", "SystemExit: 9"),
        ("app:execute|raise OSError('a\\0b')", "OSError: a\\x00b"),
    ]);
}

#[test]
#[ignore = "builds a library"]
fn the_last_error_is_the_traceback() {
    let output = DEFAULT.output("start|call|app:fail|wrong|stop");
    let start =
        "ok\n1: Traceback (most recent call last):\n  File \"/__bundle__/app/app.py\", line";
    assert!(output.starts_with(start), "{output}");
    let end = "in fail\n    raise ValueError(data.decode())\nValueError: wrong\nok\n";
    assert!(output.ends_with(end), "{output}");
}

#[test]
#[ignore = "builds a library"]
fn python_calls_the_host() {
    let wrong = "TypeError: a host function takes one bytes-like argument or none";
    check_calls(&[
        ("app:evaluate|host.prefix(b'a\\0')", "b'host says a\\x00'"),
        (
            "app:evaluate|host.prefix(bytearray(b'a'))",
            "b'host says a'",
        ),
        ("app:evaluate|host.prefix()", "b'host says '"),
        ("app:evaluate|host.call_back(b'back')", "b'back'"),
        ("app:evaluate|host.fail(b'no')", "RuntimeError: no"),
        (
            "app:evaluate|host.fail()",
            "RuntimeError: `fail` has failed with status 7",
        ),
        (
            "app:evaluate|host.prefix('a')",
            &format!("{wrong}, not 'str'"),
        ),
        ("app:evaluate|host.prefix(b'', b'')", wrong),
        ("app:evaluate|hasattr(host, 'late')", "False"),
    ]);
    let late = DEFAULT.output("start|call|app:echo||register|late|call|pyembed_host:late|news");
    assert_eq!(late, "ok\n\nok\nlate news\n");
}

#[test]
#[ignore = "builds a library"]
fn an_exception_of_the_hosts_never_unwinds_python() {
    let ended = run(&mut DEFAULT.command("host", "start|catching|call|pyembed_host:throw|"));
    assert_eq!(ended.status.signal(), Some(libc::SIGABRT), "{ended:?}");
    assert!(
        ended.stderr.contains("what():  thrown by the host"),
        "{ended:?}"
    );
}

#[test]
#[ignore = "builds a library"]
fn a_thread_that_holds_pythons_lock_may_call() {
    let steps = "start|call|app:while_attached||on-thread|call|app:while_attached||stop";
    assert_eq!(DEFAULT.output(steps), "ok\n0\n0\nok\n");
}

#[test]
#[ignore = "builds a library"]
fn threads_call_at_once_and_each_has_its_own_error() {
    assert_eq!(DEFAULT.output("start|crowd|stop"), "ok\nok\nok\n");
}

#[test]
#[ignore = "builds a library"]
fn a_thread_keeps_its_locals_until_it_ends() {
    let steps = "start|on-thread|twice|call|app:count_locally||call|app:count_locally||stop";
    assert_eq!(DEFAULT.output(steps), "ok\n1\n2\nfreed\n1\nfreed\nok\n");
}

#[test]
#[ignore = "builds a library"]
fn the_globals_of_a_called_module_are_finalised() {
    let steps = "start|call|app:execute|kept = Counter()|stop";
    assert_eq!(DEFAULT.output(steps), "ok\n\nfreed\nok\n");
}

#[test]
#[ignore = "builds a library"]
fn the_app_runs_and_python_goes_on() {
    let once = "['app', 'one'] default\n5\n";
    assert_eq!(
        DEFAULT.output("start|run|on-thread|run|call|app:echo|alive|stop"),
        format!("ok\n{once}{once}alive\nok\n")
    );
}

#[test]
#[ignore = "builds a library"]
fn each_flag_does_what_it_says() {
    let facts = "(__import__('signal').getsignal(2) != 0, '/outside' in sys.path, \
        sys.getallocatedblocks() == 0, sys.argv[1])";
    for (flags, expected) in [
        (0, "False, False, False"),
        (1, "True, False, False"),
        (2, "False, True, False"),
        (4, "False, False, True"),
    ] {
        let steps = format!("start-with|{flags}|call|app:evaluate|{facts}");
        let output = run(DEFAULT
            .command("host", &steps)
            .env("PYTHONPATH", "/outside"));
        assert_eq!(output.ok(), format!("ok\n({expected}, 'start-with')\n"));
    }
}

#[test]
#[ignore = "builds a library"]
fn shutting_down_waits_for_calls_and_works_at_exit() {
    assert_eq!(
        DEFAULT.output("start|stop-during-call"),
        "ok\nfinished\nok\n"
    );
    assert_eq!(
        DEFAULT.output("stop-at-exit|start|call|app:execute|print('flushed')"),
        "ok\n\nflushed\nok\n2: Python has been shut down\n"
    );
}

#[test]
#[ignore = "builds a library"]
fn misuse_is_refused_and_does_no_harm() {
    let steps = "misuse|call|app:echo||run|stop|start|start|call|pyembed_host:shut_down||stop|\
        call|app:echo||stop|start";
    assert_eq!(
        DEFAULT.output(steps),
        "2: `argc` is negative
2: `argv[0]` is NULL
2: this library does not know these flags: 0x100000
2: `name` is NULL
2: `data` is NULL
2: `length` is negative or too large
2: `function` is NULL
2: a host function's name must be a letter followed by letters, digits and `_`, not `a.b`
2: a host function has this name already: `fail`
2: `target` is NULL
2: Python is not running; call `pyembed_start` first
2: Python is not running; call `pyembed_start` first
2: Python is not running; call `pyembed_start` first
ok
2: Python has already been started in this process
2: a host function cannot shut Python down, which is waiting for it

ok
2: Python has been shut down
2: Python has been shut down
2: Python has already been started in this process
"
    );
}
