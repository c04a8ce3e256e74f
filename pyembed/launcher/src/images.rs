//! Hands a start to `pyembed_image`, which may resume an earlier one in its place.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use pyembed_format::Bundle;
use pyembed_image::Launcher;

use crate::system::{self, File};

/// A recording starts the launcher over, in a copy of this process.
static HAS_BEEN_OFFERED: AtomicBool = AtomicBool::new(false);

/// Returns the launcher's `file` if the start is to be a normal one.
///
/// # Safety
/// `stack` must be the first of the process, in which nothing but the launcher has run.
pub unsafe fn offer(
    stack: *mut usize,
    headers: &[u8],
    bundle: &Bundle,
    file: File,
) -> Result<File, system::Errno> {
    if HAS_BEEN_OFFERED.load(Relaxed) {
        return Ok(file);
    }
    HAS_BEEN_OFFERED.store(true, Relaxed);
    let launcher = Launcher {
        stack,
        // SAFETY: the launcher's first page stays mapped.
        headers: unsafe { &*core::ptr::from_ref(headers) },
        bundle_id: *bundle.id(),
        uses_images: bundle.settings().image,
        start_normally: |stack, base| {
            // SAFETY: the recorder passes a stack and a mapping like the kernel's.
            unsafe { crate::launcher_main(stack, base) }
        },
    };
    // A resumed process must not find it open.
    if launcher.uses_images {
        file.close();
    }
    // SAFETY: the caller vouches for the moment.
    if let Some(status) = unsafe { pyembed_image::start(&launcher) } {
        system::exit(status.into());
    }
    match launcher.uses_images {
        true => File::open(c"/proc/self/exe"),
        false => Ok(file),
    }
}
