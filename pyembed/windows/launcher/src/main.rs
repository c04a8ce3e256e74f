//! Finds the bundle in its own image, has its files placed, and runs CPython in this process.
//!
//! Without a bundle, the same program is one of a placed bundle's console scripts.

mod fill;
mod libraries;
mod placed;
mod scripts;

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use pyembed_format::Bundle;
use pyembed_windows::launch::Launch;
use pyembed_windows::{image, process};

use placed::Placed;

/// What is to run.
struct Start {
    bundle: &'static [u8],
    /// The file that holds it.
    program: PathBuf,
    arguments: Vec<OsString>,
}

fn main() {
    let Err(reason) = launch();
    process::report(&format!("this program cannot start: {reason}"));
    process::exit(process::CANNOT_EXECUTE)
}

/// The error is a sentence for the user.
fn launch() -> Result<Infallible, String> {
    let own_path = env::current_exe().map_err(|error| format!("it cannot find itself: {error}"))?;
    let start = match image::bundle() {
        Some(bundle) => Start {
            bundle,
            program: own_path,
            arguments: env::args_os().collect(),
        },
        None => scripts::start_of(&own_path)?,
    };
    let bundle = Bundle::open(start.bundle)
        .map_err(|error| format!("{error}; get a new copy of the file"))?;
    let bundle = for_good(bundle);
    let placed = for_good(Placed::prepare(bundle)?);
    scripts::note_program(bundle, placed, &start.program)?;

    let loaded = match libraries::load(bundle, placed.root()) {
        Ok(loaded) => loaded,
        // A file that was changed, and not deleted, shows only now.
        Err(_) => {
            placed.rewrite()?;
            libraries::load(bundle, placed.root())?
        }
    };
    let launch = Launch {
        bundle: start.bundle,
        root: placed.root(),
        program: for_good(start.program),
        arguments: Vec::leak(start.arguments.iter().map(process::c_string).collect()),
        python: loaded.python,
        // The app is failing already, and its own error is the one to show.
        restore_files: for_good(|| placed.restore() == Ok(true)),
    };
    // SAFETY: CPython is loaded, and the threads that placed the files have ended.
    unsafe { (loaded.run)(for_good(launch)) }
}

fn for_good<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
