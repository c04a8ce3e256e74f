//! Looks among the loaded libraries for native code that could take part in Python's teardown.

use std::ffi::{CStr, c_int, c_void};

use pyembed_format::elf::{DT_NULL, DT_STRSZ, DT_STRTAB};
use pyembed_format::{Bundle, settings};

use crate::support;

/// Any other user of Python's C API may have exit hooks and destructors that we cannot judge.
pub fn only_cpython_uses_python(bundle: &Bundle) -> bool {
    unsafe extern "C" fn is_foreign(info: *mut libc::dl_phdr_info, _: usize, known: *mut c_void) -> c_int {
        // SAFETY: `ld.so` describes a loaded object, which has a name, and `known` is the list below.
        let (path, known) = unsafe { (CStr::from_ptr((*info).dlpi_name).to_bytes(), &*known.cast::<[Vec<u8>; 3]>()) };
        // The program and the vDSO have no directory.
        let is_cpython = !path.contains(&b'/') || known.iter().any(|start| path.starts_with(start));
        // SAFETY: the object stays loaded during this call.
        c_int::from(!is_cpython && unsafe { symbol_names(&*info) }.is_none_or(mentions_python))
    }
    let extensions = [bundle.settings().get(settings::STDLIB).unwrap_or_default(), b"/lib-dynload/"].concat();
    let mut known = [&b"lib/lib"[..], b".packager/", &extensions].map(support::absolute);
    // SAFETY: the callback expects this list.
    unsafe { libc::dl_iterate_phdr(Some(is_foreign), (&raw mut known).cast()) == 0 }
}

fn mentions_python(names: &[u8]) -> bool {
    names.windows(3).any(|letters| matches!(letters, [b'P', b'y', b'_' | b'A'..=b'Z']))
}

/// The object's dynamic string table.
///
/// # Safety
/// `info` must come from `dl_iterate_phdr`, which has not yet returned.
unsafe fn symbol_names(info: &libc::dl_phdr_info) -> Option<&[u8]> {
    // SAFETY: the headers, the dynamic section up to `DT_NULL`, and its strings are all mapped.
    unsafe {
        let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let dynamic = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC)?;
        let entries = (0..).map(|index| *(info.dlpi_addr.wrapping_add(dynamic.p_vaddr) as *const [u64; 2]).add(index));
        let value = |tag| entries.clone().take_while(|entry| entry[0] != DT_NULL).find(|entry| entry[0] == tag);
        let ([_, start], [_, length]) = (value(DT_STRTAB)?, value(DT_STRSZ)?);
        // `ld.so` adds the bias in place, unless the section is read-only.
        let start = if start < info.dlpi_addr { start + info.dlpi_addr } else { start };
        Some(std::slice::from_raw_parts(start as *const u8, length as usize))
    }
}
