//! A program that embeds Python. Its first argument names a scenario, and the others are options.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use pyembed::{Allocator, Bundle, Config, Error, Interpreter};
use pyo3::prelude::*;

static BUNDLE: &[u8] = pyembed::include_bundle!();

#[pymodule]
mod native {
    #[pyo3::pyfunction]
    fn double(number: i64) -> i64 {
        number * 2
    }
}

fn has(option: &str) -> bool {
    std::env::args().any(|argument| argument == option)
}

fn config() -> Config {
    Config::new(BUNDLE)
        .module(pyembed::module!(native))
        .isolated(!has("--open"))
        .signal_handlers(has("--signals"))
        .allocator(if has("--malloc") {
            Allocator::Malloc
        } else {
            Allocator::Python
        })
}

fn main() -> Result<(), Error> {
    if std::env::var_os("HOST_ALLOWS_CHILDREN").is_some() {
        pyembed::allow_child_interpreters(&config());
    }
    if has("--own-handler") {
        handle_interrupts();
    }
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "read" => read()?,
        "threads" => threads(&config().start()?),
        "errors" => errors()?,
        "environment" => watch_environment()?,
        "app" => println!("{}", config().arguments(["name", "é"]).start()?.run_app()?),
        function => {
            let python = config().start()?;
            python.attach(|py| {
                match py
                    .import("scenarios")
                    .and_then(|module| module.call_method0(function))
                {
                    Ok(result) => println!("{result}"),
                    Err(error) => error.display(py),
                }
            });
            python.shut_down()?;
        }
    }
    Ok(())
}

fn read() -> Result<(), Error> {
    let bundle = Bundle::open(BUNDLE)?;
    assert_eq!(BUNDLE.as_ptr() as usize % 4096, 0);
    assert!(bundle.get("app/missing").is_none());
    let note = bundle.get("app/note.txt").unwrap().bytes()?;
    assert!(
        matches!(note, Cow::Borrowed(bytes) if BUNDLE.as_ptr_range().contains(&bytes.as_ptr()))
    );
    let compressed = bundle.get("app/scenarios.py").unwrap();
    assert_eq!(*compressed.bytes()?, *include_bytes!("../scenarios.py"));
    // SAFETY: this may be called at any time.
    assert_eq!(unsafe { pyo3::ffi::Py_IsInitialized() }, 0);
    let own = bundle
        .files()
        .map(|file| file.path())
        .filter(|path| path.starts_with("app"));
    let own: Vec<_> = own
        .filter(|path| !path.starts_with("app/__pycache__"))
        .collect();
    println!("{own:?} {}", String::from_utf8_lossy(&note).trim());
    Ok(())
}

fn threads(python: &Interpreter) {
    let double = |py: Python, number: i64| {
        py.import("scenarios")?
            .call_method1("double", (number,))?
            .extract::<i64>()
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let spawn = |number| scope.spawn(move || python.attach(|py| double(py, number).unwrap()));
        let threads: Vec<_> = (1..=4).map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });
    let unscoped = std::thread::spawn(move || Python::attach(|py| double(py, 5).unwrap()));
    println!("{results:?} {}", unscoped.join().unwrap());
}

/// Another thread must see the same variables before, while and after Python starts.
fn watch_environment() -> Result<(), Error> {
    let read = || {
        (
            std::env::vars_os().collect::<Vec<_>>(),
            std::env::var_os("PYTHONPATH"),
        )
    };
    let before = read();
    let is_started = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_started.load(Ordering::Relaxed) {
                assert_eq!(read(), before);
            }
            println!("unchanged: {}", read() == before);
        });
        let started = config().start();
        is_started.store(true, Ordering::Relaxed);
        started?.shut_down()
    })
}

fn errors() -> Result<(), Error> {
    let flipped = |position: usize| {
        let mut bytes = BUNDLE.to_vec();
        bytes[position] ^= 1;
        &*bytes.leak()
    };
    let name = BUNDLE
        .windows(12)
        .position(|window| window == b"scenarios.py")
        .unwrap();
    for damaged in [b"", &BUNDLE[..BUNDLE.len() / 2], flipped(40), flipped(name)] {
        assert!(matches!(
            Config::new(damaged).start(),
            Err(Error::Bundle(_))
        ));
    }
    assert!(matches!(
        config().arguments(["a\0b"]).start(),
        Err(Error::Start(_))
    ));
    let python = config().start()?;
    assert!(matches!(config().start(), Err(Error::AlreadyStarted)));
    python.shut_down()?;
    println!("{:?}", config().start().err());
    Ok(())
}

fn handle_interrupts() {
    unsafe extern "C" {
        fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
        fn write(descriptor: i32, bytes: *const u8, length: usize) -> isize;
    }
    extern "C" fn handler(_: i32) {
        // SAFETY: the length is the string's, and `write` may be called in a handler.
        unsafe { write(1, b"host\n".as_ptr(), 5) };
    }
    // SAFETY: this is glibc's signature, and 2 is `SIGINT`.
    unsafe { signal(2, handler) };
}
