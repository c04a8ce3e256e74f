//! What the names of libraries and their search paths mean to `ld.so`.

/// If `path` starts with `$ORIGIN`, the rest of it.
pub fn strip_origin(path: &[u8]) -> Option<&[u8]> {
    match path.strip_prefix(b"$ORIGIN") {
        Some([next, ..]) if next.is_ascii_alphanumeric() || *next == b'_' => None,
        Some(rest) => Some(rest),
        None => path.strip_prefix(b"${ORIGIN}"),
    }
}

/// Whether every glibc provides a library of this name. Such a library is never bundled.
pub fn is_part_of_glibc(name: &[u8]) -> bool {
    const NAMES: [&[u8]; 12] = [
        b"libc.so.6",
        b"libm.so.6",
        b"libdl.so.2",
        b"libpthread.so.0",
        b"librt.so.1",
        b"libutil.so.1",
        b"libresolv.so.2",
        b"libnsl.so.1",
        b"libanl.so.1",
        b"libmvec.so.1",
        b"libthread_db.so.1",
        b"libBrokenLocale.so.1",
    ];
    NAMES.contains(&name) || name.starts_with(b"ld-linux")
}
