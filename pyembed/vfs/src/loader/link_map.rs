//! `ld.so`'s list of loaded objects, through the part of it that `<link.h>` makes public.
//! It may be used only under `ld.so`'s lock, or before there are threads.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::NonNull;

use pyembed_format::elf::{DT_NULL, DT_STRTAB, LinkMap, Segment};

use super::host::open_on_host;

#[derive(Clone, Copy)]
pub struct Object(NonNull<LinkMap>);

/// Every object of the program's namespace, the program first.
pub fn objects() -> impl Iterator<Item = Object> {
    let program = match open_on_host(None, libc::RTLD_LAZY) {
        // SAFETY: the handle is fresh from `dlopen`.
        Ok(handle) => unsafe { Object::from_handle(handle) },
        // The program is always open, so this does not happen.
        Err(_) => None,
    };
    std::iter::successors(program, |object| object.get().next.map(Object))
}

impl Object {
    /// # Safety
    /// `handle` must be null or come from `dlopen`; glibc's handles are link maps.
    pub unsafe fn from_handle(handle: *mut c_void) -> Option<Self> {
        NonNull::new(handle.cast()).map(Self)
    }

    /// The object whose code or data holds `address`.
    pub fn containing(address: usize) -> Option<Self> {
        const RTLD_DL_LINKMAP: i32 = 2;
        let (mut info, mut map) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut());
        // SAFETY: `dladdr1` writes to the two places given, and leaves the second null or a link
        // map.
        unsafe {
            libc::dladdr1(
                address as *const c_void,
                info.as_mut_ptr(),
                &raw mut map,
                RTLD_DL_LINKMAP,
            );
            Self::from_handle(map)
        }
    }

    fn get(&self) -> &LinkMap {
        // SAFETY: the object cannot be unloaded while the lock is held.
        unsafe { self.0.as_ref() }
    }

    /// What `dlopen` gives for it.
    pub fn handle(&self) -> *mut c_void {
        self.0.as_ptr().cast()
    }

    /// What was added to the addresses in its file.
    pub fn bias(&self) -> u64 {
        self.get().bias
    }

    pub fn name(&self) -> &CStr {
        // SAFETY: `ld.so` gives every object a name, if only an empty one.
        unsafe { CStr::from_ptr(self.get().name) }
    }

    /// The old name is left allocated: another thread may be reading it, and it may not be
    /// `malloc`'s.
    pub fn rename(self, name: &[u8]) {
        // No path has a zero byte. With no memory for the new name, the object keeps the old.
        let Ok(name) = CString::new(name) else { return };
        // SAFETY: `dlclose` frees the name with `free`, so it comes from `strdup`.
        unsafe {
            if let Some(copy) = NonNull::new(libc::strdup(name.as_ptr())) {
                (*self.0.as_ptr()).name = copy.as_ptr();
            }
        }
    }

    fn values(&self, tag: u64) -> impl Iterator<Item = u64> {
        let mut cursor = self.get().dynamic;
        let entries = std::iter::from_fn(move || {
            // SAFETY: a dynamic section, if there is one, goes on until `DT_NULL`, at which this
            // stops.
            let entry = unsafe { cursor.as_ref() }.filter(|entry| entry.tag != DT_NULL)?;
            cursor = cursor.wrapping_add(1);
            Some(entry)
        });
        entries.filter_map(move |entry| (entry.tag == tag).then_some(entry.value.get()))
    }

    /// Of a repeated tag, `ld.so` takes the last.
    pub fn value(&self, tag: u64) -> Option<u64> {
        self.values(tag).last()
    }

    /// Where the table that an entry of the dynamic section names has been loaded.
    pub fn address(&self, tag: u64) -> Option<u64> {
        Some(loaded_address(self.value(tag)?, self.bias()))
    }

    /// The strings that the entries with this tag name.
    pub fn texts(&self, tag: u64) -> impl Iterator<Item = &[u8]> {
        self.values(tag).filter_map(|offset| {
            let start = self.address(DT_STRTAB)?.wrapping_add(offset);
            // SAFETY: such entries hold the offset of a C string in the loaded string table.
            Some(unsafe { CStr::from_ptr(start as *const c_char) }.to_bytes())
        })
    }

    pub fn text(&self, tag: u64) -> Option<&[u8]> {
        self.texts(tag).last()
    }

    /// Its program headers.
    pub fn segments(&self) -> &[Segment] {
        struct Question<'a> {
            name: *const c_char,
            segments: &'a [Segment],
        }
        unsafe extern "C" fn answer(
            info: *mut libc::dl_phdr_info,
            _: usize,
            question: *mut c_void,
        ) -> c_int {
            // SAFETY: `ld.so` describes a loaded object, and `question` is the one below.
            let (info, question) = unsafe { (&*info, &mut *question.cast::<Question>()) };
            if info.dlpi_name != question.name {
                return 0;
            }
            let count = info.dlpi_phnum.into();
            // SAFETY: the object has that many program headers there.
            question.segments = unsafe { std::slice::from_raw_parts(info.dlpi_phdr.cast(), count) };
            1
        }
        let mut question = Question {
            name: self.get().name,
            segments: &[],
        };
        // SAFETY: the callback expects a `Question`.
        unsafe { libc::dl_iterate_phdr(Some(answer), (&raw mut question).cast()) };
        question.segments
    }
}

/// Where an address in a dynamic section leads. `ld.so` adds the bias in place, unless the section
/// is read-only.
fn loaded_address(value: u64, bias: u64) -> u64 {
    // gVisor's vDSO, which is read-only, is linked for an address in the kernel's half.
    let is_as_linked = value < bias || value >= 1 << 63;
    if is_as_linked {
        value.wrapping_add(bias)
    } else {
        value
    }
}

#[cfg(test)]
mod tests {
    use super::loaded_address;

    #[test]
    fn addresses_are_moved_exactly_once() {
        const BASE: u64 = 0x7f00_0000_0000;
        const PRELINKED: u64 = 0xffff_ffff_ff70_0000;
        assert_eq!(loaded_address(BASE + 0x300, BASE), BASE + 0x300);
        assert_eq!(loaded_address(0x300, BASE), BASE + 0x300);
        assert_eq!(loaded_address(0x40_0300, 0), 0x40_0300);
        assert_eq!(
            loaded_address(PRELINKED + 0x300, BASE.wrapping_sub(PRELINKED)),
            BASE + 0x300
        );
    }
}
