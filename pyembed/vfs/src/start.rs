//! Mounts a bundle.

use std::ffi::CString;

use pyembed_format::{Bundle, elf};

use crate::mounted::{self, Mount, Options, Overlay};
use crate::paths::{PLACED_ROOT, intact};
use crate::{cwd, date, environment, exec, hidden, limits, loader, place, writable};

/// Makes the bundle's files appear, for the rest of the process's life.
/// The error is a sentence for the user.
pub fn mount(bundle: &'static Bundle<'static>, options: Options) -> Result<(), String> {
    // SAFETY: this only reads the auxiliary vector.
    elf::learn_from_kernel(|key| unsafe { libc::getauxval(key) });
    hidden::resolve_all();
    let mount = describe(bundle, options).map_err(|error| error.to_string())?;
    date::prepare();
    writable::prepare(bundle);
    let mount = mounted::install(mount).ok_or("a bundle is already in use in this process")?;

    cwd::take_ownership();
    exec::prepare();
    if let Some(root) = place::at_start(mount)? {
        PLACED_ROOT.get_or_init(|| root);
    }
    // SAFETY: the handler only makes system calls and stores their results.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    if mount.options.launched {
        loader::adopt_preloads(mount);
    }
    Ok(())
}

/// What [`mount`] installs. Making it changes nothing.
pub(crate) fn describe(
    bundle: &'static Bundle<'static>,
    options: Options,
) -> pyembed_format::Result<Mount> {
    Ok(Mount {
        bundle,
        root: bundle.root()?,
        stamp: stamp_of(bundle),
        overlays: overlays_of(bundle),
        options,
        copy_libraries: environment::get(environment::LOADER).is_some_and(|value| value == "copy"),
    })
}

extern "C" fn after_fork() {
    cwd::take_ownership();
    limits::restore_after_fork();
}

/// A second between 2001 and 2018 that is fixed by the bundle's contents, so that no bundle takes
/// another's in-memory files for its own.
fn stamp_of(bundle: &Bundle) -> i64 {
    let [a, b, c, d, ..] = *bundle.id();
    1_000_000_000 + i64::from(u32::from_le_bytes([a, b, c, d]) >> 4) * 2
}

fn overlays_of(bundle: &'static Bundle<'static>) -> Vec<Overlay> {
    let settings = bundle.settings();
    let mut overlays = Vec::new();
    for (list, only_if_missing) in [(settings.overlays, false), (settings.fallbacks, true)] {
        for overlay in list.iter() {
            // `exclude` may have removed the directory. No setting can hold a zero byte.
            if let Some(entry) = intact(bundle.get(overlay.path))
                && let Ok(host) = CString::new(overlay.host)
            {
                overlays.push(Overlay {
                    host,
                    entry,
                    only_if_missing,
                });
            }
        }
    }
    overlays
}
