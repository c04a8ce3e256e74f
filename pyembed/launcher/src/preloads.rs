//! Copies the runtime, and the libraries that `ld.so` would not find, to in-memory files.

use pyembed_format::{Bundle, BundlePath, Entry, List};

use crate::failure::Failure;
use crate::holes::{LIBC, Sparse};
use crate::hook::Hook;
use crate::system::{self, Errno, File};
use crate::tables::Tables;
use crate::{DAMAGED_INTERPRETER, copy, named_file};

/// Whether the copies may have holes, because the carried libc can take the hook that fills them.
pub fn can_take_hook<'a>(
    bundle: &Bundle,
    carried: List<'a, &'a BundlePath>,
) -> Result<bool, Failure> {
    let Some(libc) = carried.iter().find(|path| path.name() == LIBC) else {
        return Ok(false);
    };
    let hook = Sparse::of(named_file(bundle, libc)?).and_then(Hook::within);
    Ok(hook.is_some())
}

pub fn add<'a>(
    bundle: &Bundle,
    paths: impl Iterator<Item = &'a BundlePath>,
    with_holes: bool,
    tables: &mut Tables,
) -> Result<(), Failure> {
    let mut last = None;
    for path in paths {
        let file = copy_of(named_file(bundle, path)?, with_holes)?;
        tables.add_preload(file).ok_or(DAMAGED_INTERPRETER)?;
        last = Some(file);
    }
    // Two things that `ld.so` would report in words that help nobody.
    let last = last.ok_or(DAMAGED_INTERPRETER)?;
    if system::limit(system::RLIMIT_NOFILE).soft <= last.0 as u64 + 1 {
        return Err(Failure::NoMemoryFiles(Errno::TOO_MANY_FILES));
    }
    // SAFETY: the kernel chooses a free range.
    unsafe { system::map(0, 1, system::PROT_READ_EXECUTE, 0, Some((last, 0))) }
        .map_err(Failure::mapping)?;
    Ok(())
}

fn copy_of(entry: Entry, with_holes: bool) -> Result<File, Failure> {
    if with_holes && let Some(library) = Sparse::of(entry) {
        return copy::filled(entry.size(), |file| {
            library.write(file).map_err(Failure::Map)?;
            match Hook::within(library) {
                Some(hook) => hook.plant(file).map_err(Failure::Map),
                None => Ok(()),
            }
        });
    }
    copy::of(entry)
}
