//! Whose process this is, and folders that nobody else can change.

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::{io, slice};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
    GetNamedSecurityInfoW, SDDL_REVISION_1, SE_FILE_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_ELEVATION,
    TOKEN_INFORMATION_CLASS, TOKEN_QUERY, TOKEN_USER, TokenElevation, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::CreateDirectoryW;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

const SYSTEM: &str = "S-1-5-18";
const ADMINISTRATORS: &str = "S-1-5-32-544";
/// The owner of all on a file system that has no owners.
const EVERYONE: &str = "S-1-1-0";
/// The last rule takes away the right of a file's owner to change its rules, which the same user
/// would have without elevation too.
const FOR_ADMINISTRATORS: &str = "O:BAD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;RC;;;OW)";

/// Who may change a folder, beside the system and elevated administrators.
pub enum Account {
    /// Nobody: this process is elevated.
    Elevated,
    /// The user with this security identifier.
    User(String),
}

impl Account {
    pub fn of_process() -> io::Result<Self> {
        let mut token = null_mut();
        // SAFETY: on success, the handle is ours.
        let token = unsafe {
            check(OpenProcessToken(
                GetCurrentProcess(),
                TOKEN_QUERY,
                &mut token,
            ))?;
            OwnedHandle::from_raw_handle(token)
        };
        let (elevation, user) = (ask(&token, TokenElevation)?, ask(&token, TokenUser)?);
        // SAFETY: each answer starts with the structure for its question, and is aligned for it.
        unsafe {
            if (*elevation.as_ptr().cast::<TOKEN_ELEVATION>()).TokenIsElevated != 0 {
                return Ok(Self::Elevated);
            }
            spell((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid).map(Self::User)
        }
    }

    /// Makes a folder that inherits no rights. It is an error if the name exists.
    pub fn create_private(&self, path: &Path) -> io::Result<()> {
        let rules = wide(match self {
            Self::Elevated => FOR_ADMINISTRATORS.to_owned(),
            Self::User(user) => format!("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;{user})"),
        });
        let mut attributes = SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            ..Default::default()
        };
        // SAFETY: both strings end with a zero, and the descriptor is freed after its last use.
        unsafe {
            check(ConvertStringSecurityDescriptorToSecurityDescriptorW(
                rules.as_ptr(),
                SDDL_REVISION_1,
                &mut attributes.lpSecurityDescriptor,
                null_mut(),
            ))?;
            let created = check(CreateDirectoryW(wide(path).as_ptr(), &attributes));
            LocalFree(attributes.lpSecurityDescriptor);
            created
        }
    }

    /// Fails if another user owns the folder, and so could change what is in it.
    pub fn check_owner(&self, path: &Path) -> io::Result<()> {
        let owner = owner_of(path)?;
        let is_own = matches!(self, Self::User(user) if *user == owner);
        if is_own || [SYSTEM, ADMINISTRATORS, EVERYONE].contains(&owner.as_str()) {
            return Ok(());
        }
        Err(io::Error::other("it belongs to another user"))
    }
}

fn owner_of(path: &Path) -> io::Result<String> {
    let (mut owner, mut descriptor) = (null_mut(), null_mut());
    // SAFETY: the path ends with a zero. The owner lies in the descriptor, which is freed last.
    unsafe {
        let status = GetNamedSecurityInfoW(
            wide(path).as_ptr(),
            SE_FILE_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor,
        );
        if status != 0 {
            return Err(io::Error::from_raw_os_error(status as i32));
        }
        let spelled = match owner.is_null() {
            true => Ok(EVERYONE.to_owned()),
            false => spell(owner),
        };
        LocalFree(descriptor);
        spelled
    }
}

/// The answer is on the heap, since it may point into itself.
fn ask(token: &OwnedHandle, question: TOKEN_INFORMATION_CLASS) -> io::Result<Vec<u64>> {
    let mut answer = vec![0; 32];
    // Windows insists on the exact size for an answer that has a fixed one.
    let size = if question == TokenElevation {
        size_of::<TOKEN_ELEVATION>()
    } else {
        size_of_val(&answer[..])
    };
    let (token, start) = (token.as_raw_handle(), answer.as_mut_ptr().cast());
    // SAFETY: the buffer has at least that size.
    check(unsafe { GetTokenInformation(token, question, start, size as u32, &mut 0) })?;
    Ok(answer)
}

/// # Safety
/// `identifier` must be valid.
unsafe fn spell(identifier: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success there is a string, which ends with a zero and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(identifier, &mut text))?;
        let spelled = String::from_utf16_lossy(until_zero(text));
        LocalFree(text.cast());
        Ok(spelled)
    }
}

/// # Safety
/// `text` must end with a zero, and outlive the result.
pub unsafe fn until_zero<'a>(text: *const u16) -> &'a [u16] {
    // SAFETY: the caller vouches for the string.
    unsafe { slice::from_raw_parts(text, (0..).take_while(|&at| *text.add(at) != 0).count()) }
}

/// A string as Windows takes it.
pub fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

fn check(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
