//! Lets a placed console script, `Scripts\NAME.exe`, find the bundle that it belongs to.
//!
//! The slot has a list of the paths from which the bundle has been started, one to a line.

use std::fs::{self, File};
use std::io::Write as _;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use pyembed_format::Bundle;
use pyembed_format::pe::SCRIPT_ENDING;
use pyembed_store::Slot;
use pyembed_windows::{intact, process};

use crate::Start;
use crate::fill::Failure;
use crate::placed::{Placed, key_of};

const LIST: &str = "programs";

/// Adds `program` to the list, if it is new there and the bundle has a console script.
pub fn note_program(bundle: &Bundle, placed: &Placed, program: &Path) -> Result<(), Failure> {
    let Some(scripts) = intact(bundle.get(bundle.settings().scripts)) else {
        return Ok(());
    };
    let mut names = scripts.children().map(|script| intact(script).name());
    if !names.any(|name| name.ends_with(SCRIPT_ENDING.as_bytes())) {
        return Ok(());
    }
    let is_it = |known: &PathBuf| known.as_os_str().eq_ignore_ascii_case(program);
    if programs(placed.slot()).iter().any(is_it) {
        return Ok(());
    }
    let path = placed.slot().join(LIST);
    let list = File::options().append(true).create(true).open(&path);
    // The line starts with its separator, in case a power cut has torn the last one.
    let line = format!("\n{}", program.display());
    let added = list.and_then(|mut list| list.write_all(line.as_bytes()));
    added.map_err(Failure::at(&path))
}

/// The newest first.
fn programs(slot: &Path) -> Vec<PathBuf> {
    // Before the first start there is no list.
    let list = fs::read(slot.join(LIST)).unwrap_or_default();
    let list = String::from_utf8_lossy(&list);
    list.rsplit('\n').map(PathBuf::from).collect()
}

/// Starts the script's code as `sys.executable` would. The error is a sentence for the user.
pub fn start_of(script: &Path) -> Result<Start, String> {
    let slot = script.ancestors().nth(3).unwrap_or(script);
    let mut code = script.with_extension("").into_os_string();
    code.push(SCRIPT_ENDING);
    for program in programs(slot) {
        if let Some(bundle) = bundle_in(&program, slot) {
            let mut arguments = vec![process::marked(&program).into(), code];
            arguments.extend(std::env::args_os().skip(1));
            return Ok(Start {
                bundle,
                program,
                arguments,
            });
        }
    }
    Err("it is a console script of an app that has been moved or replaced; start that first".into())
}

/// `None` if the file is gone, or is no longer the slot's bundle.
fn bundle_in(program: &Path, slot: &Path) -> Option<&'static [u8]> {
    // SAFETY: Windows lets nobody shorten a mapped file, and a program is not edited in place.
    let file = unsafe { Mmap::map(&File::open(program).ok()?) }.ok()?;
    let key = key_of(&Bundle::find(&file).ok()?);
    let expected = Slot::path_in(slot.parent()?, &key);
    if !expected.as_os_str().eq_ignore_ascii_case(slot) {
        return None;
    }
    Some(Bundle::find(crate::for_good(file)).ok()?.bytes())
}
