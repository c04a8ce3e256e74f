//! What the launcher lends to this crate.

pub struct Launcher {
    /// The first stack of the process, as the kernel set it up.
    pub stack: *mut usize,
    /// The launcher's first page, which holds its headers.
    pub headers: &'static [u8],
    pub bundle_id: [u8; 16],
    /// Whether the bundle was built to use images.
    pub uses_images: bool,
    /// Starts normally, on another stack and from another mapping of the launcher's file.
    pub start_normally: unsafe fn(stack: *mut usize, base: *const u8) -> !,
}
