//! The arguments, variables and auxiliary vector on a process's first stack.

use core::ffi::{CStr, c_char};

use linux_raw_sys::auxvec::AT_EXECFN;

/// `ld.so`, libc and CPython read the variables that start like this in ways that cannot be seen,
/// so a recorded process has them from the start.
const READ_UNSEEN: [&[u8]; 22] = [
    b"LD_",
    b"LC_",
    b"LANG",
    b"LOCPATH=",
    b"NLSPATH=",
    b"GCONV_",
    b"CHARSET=",
    b"OUTPUT_CHARSET=",
    b"GLIBC_",
    b"MALLOC_",
    b"LIBC_",
    b"TZ",
    b"DATEMSK=",
    b"POSIXLY_CORRECT=",
    b"LOCALDOMAIN=",
    b"HOSTALIASES=",
    b"RES_OPTIONS=",
    b"RESOLV_",
    b"PYTHON",
    b"PYEMBED_GLIBC=",
    b"PYEMBED_LOADER=",
    b"__PYVENV_LAUNCHER__=",
];

#[derive(Clone, Copy)]
pub struct Process {
    pub stack: *mut usize,
}

impl Process {
    /// # Safety
    /// `stack` must be laid out as the kernel does it, and stay so.
    pub unsafe fn new(stack: *mut usize) -> Self {
        Self { stack }
    }

    pub fn argument_count(self) -> usize {
        // SAFETY: the stack starts with this number.
        unsafe { *self.stack }
    }

    pub fn argument_list(self) -> *mut usize {
        self.stack.wrapping_add(1)
    }

    pub fn argument(self, place: usize) -> Option<&'static CStr> {
        strings(self.argument_list()).nth(place)
    }

    fn variable_list(self) -> *mut usize {
        self.argument_list().wrapping_add(self.argument_count() + 1)
    }

    /// Each as `NAME=value`.
    pub fn variables(self) -> impl Iterator<Item = &'static CStr> {
        strings(self.variable_list())
    }

    pub fn variable(self, name: &[u8]) -> Option<&'static CStr> {
        for entry in self.variables() {
            if let Some([b'=', value @ ..]) = entry.to_bytes_with_nul().strip_prefix(name) {
                return CStr::from_bytes_with_nul(value).ok();
            }
        }
        None
    }

    pub fn variables_read_unseen(self) -> impl Iterator<Item = &'static CStr> {
        self.variables().filter(|entry| {
            let entry = entry.to_bytes();
            READ_UNSEEN.iter().any(|start| entry.starts_with(start))
        })
    }

    /// The keys and values.
    pub fn auxiliary_vector(self) -> &'static mut [[usize; 2]] {
        let mut place = self.variable_list();
        // SAFETY: the vector follows the null that ends the variables, and a zero key ends it.
        unsafe {
            while *place != 0 {
                place = place.add(1);
            }
            let entries = place.add(1).cast::<[usize; 2]>();
            let mut count = 0;
            while (*entries.add(count))[0] != 0 {
                count += 1;
            }
            core::slice::from_raw_parts_mut(entries, count)
        }
    }

    /// Zero for a key that is not there.
    pub fn auxiliary(self, key: u32) -> usize {
        let mut entries = self.auxiliary_vector().iter();
        entries
            .find(|[other, _]| *other == key as usize)
            .map_or(0, |[_, value]| *value)
    }

    /// The path that was given to `exec`.
    pub fn path(self) -> &'static CStr {
        match self.auxiliary(AT_EXECFN) {
            0 => c"",
            // SAFETY: the value is a string on the stack.
            address => unsafe { CStr::from_ptr(address as *const c_char) },
        }
    }
}

fn strings(mut list: *const usize) -> impl Iterator<Item = &'static CStr> {
    core::iter::from_fn(move || {
        // SAFETY: this stays at the null that ends the list, and all before it are C strings.
        unsafe {
            let text = (*list as *const c_char).as_ref()?;
            list = list.add(1);
            Some(CStr::from_ptr(text))
        }
    })
}
