//! Tells which of this process's ancestors are the same command.
//!
//! Windows does not show another process's arguments. So each app makes a named event that says
//! what it is, for its descendants to look for.

use std::ffi::CStr;
use std::hash::{DefaultHasher, Hash as _, Hasher as _};
use std::iter;
use std::os::windows::io::{AsRawHandle as _, HandleOrNull, OwnedHandle};
use std::ptr::{null, null_mut};

use pyembed_store::wide;
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Threading::{
    CreateEventW, OpenEventW, OpenProcess, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, SYNCHRONIZATION_SYNCHRONIZE,
};

use crate::launch;

/// A process that started this one, directly or not.
pub struct Ancestor {
    pub is_this_program: bool,
    pub has_same_arguments: bool,
}

/// The parent first. Arguments count as the same if their `essence` is.
pub fn ancestors(
    arguments: &[&CStr],
    essence: fn(&[u8]) -> Vec<u8>,
) -> impl Iterator<Item = Ancestor> {
    let mut hasher = DefaultHasher::new();
    let program = launch::current().program;
    program.as_os_str().to_ascii_lowercase().hash(&mut hasher);
    for argument in arguments {
        essence(argument.to_bytes()).hash(&mut hasher);
    }
    let command = hasher.finish();
    let name_for = move |process: u32| wide(format!(r"Local\pyembed-{process}-{command:x}"));

    let mut process = std::process::id();
    // SAFETY: the name ends with a zero. The handle stays open until the process ends.
    unsafe { CreateEventW(null(), 0, 0, name_for(process).as_ptr()) };
    iter::from_fn(move || {
        process = parent_of(process)?;
        let name = name_for(process);
        // SAFETY: the name ends with a zero, and the result is null or ours.
        let event = unsafe { owned(OpenEventW(SYNCHRONIZATION_SYNCHRONIZE, 0, name.as_ptr())) };
        Some(Ancestor {
            is_this_program: event.is_some(),
            has_same_arguments: event.is_some(),
        })
    })
}

/// `None` if the process has ended, or is another user's.
fn parent_of(id: u32) -> Option<u32> {
    let mut facts = PROCESS_BASIC_INFORMATION::default();
    // SAFETY: the handle is null or ours, and the structure is the one for this question.
    let status = unsafe {
        let process = owned(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, id))?;
        NtQueryInformationProcess(
            process.as_raw_handle(),
            ProcessBasicInformation,
            (&raw mut facts).cast(),
            size_of_val(&facts) as u32,
            null_mut(),
        )
    };
    (status == 0).then_some(facts.InheritedFromUniqueProcessId as u32)
}

/// # Safety
/// `handle` must be null, or open and nobody else's.
unsafe fn owned(handle: HANDLE) -> Option<OwnedHandle> {
    // SAFETY: the caller vouches for it.
    unsafe { HandleOrNull::from_raw_handle(handle) }
        .try_into()
        .ok()
}
