//! Other programs and the kernel see bundled files.
