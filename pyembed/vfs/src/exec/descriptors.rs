//! What another program can be given where nothing can be placed: a file as `/proc/self/fd/N`.
//!
//! That has neither the file's name nor its neighbours, so it is refused wherever there is a sign
//! that they matter.

use std::ffi::CStr;

use pyembed_format::{Entry, ROOT};

use super::arena::Arena;
use super::strings::Strings;
use super::substitution::{self, Target};
use crate::mounted::Mount;
use crate::system::{self, Errno, Result};
use crate::{contents, descriptor};

/// Programs that record a file's name, or make another file after it.
const NAME_USERS: &str = "7z ar basename bzip2 cp cpio dirname gzip install jar ln mv readlink \
                          realpath rsync scp tar xz zip zstd";
/// How scripts ask where they are.
const OWN_PATH: [&str; 8] = [
    "$0",
    "${0",
    "BASH_SOURCE",
    "__file__",
    "__FILE__",
    "__dir",
    "FindBin",
    "import.meta",
];
const LARGEST_SCRIPT: u64 = 1 << 20;

/// Whether descriptors can stand for all that the arguments mention.
pub fn suffice(mount: &Mount, program: &CStr, arguments: Strings) -> bool {
    let mut any_file = false;
    for argument in arguments.skip(1) {
        if !needs_bundled_file(mount, argument) {
            continue;
        }
        match whole_file(mount, argument) {
            // An interpreter of the bundle turns the descriptor back into the path.
            Some((_, file)) if runs_bundled_python(mount, arguments) || !asks_own_path(file) => {
                any_file = true;
            }
            _ => return false,
        }
    }
    let name = program.to_bytes().rsplit(|&byte| byte == b'/').next();
    let uses_names = NAME_USERS.split(' ').any(|it| Some(it.as_bytes()) == name);
    // A directory among the arguments is probably where the file is to go.
    !any_file || !(uses_names || arguments.skip(1).any(is_directory))
}

fn needs_bundled_file(mount: &Mount, argument: &CStr) -> bool {
    substitution::all(mount, argument.to_bytes())
        .any(|found| !matches!(found.target, Target::Interpreter(_) | Target::Writable(_)))
}

fn runs_bundled_python(mount: &Mount, mut arguments: Strings) -> bool {
    arguments.any(|argument| Some(argument) == mount.options.interpreter.as_deref())
}

fn is_directory(path: &CStr) -> bool {
    system::stat(path).is_ok_and(|status| status.st_mode & libc::S_IFMT == libc::S_IFDIR)
}

/// Whether this looks like a script that finds files by its own path.
pub fn asks_own_path(file: Entry) -> bool {
    let mut search = |part: &[u8]| {
        let is_text = !part.iter().take(256).any(|&byte| byte == 0);
        if is_text
            && OWN_PATH
                .iter()
                .any(|it| system::find(part, it.as_bytes()).is_some())
        {
            return Err(Errno(libc::ECANCELED));
        }
        Ok(())
    };
    // One that cannot be read could not be handed over either.
    file.size() <= LARGEST_SCRIPT && contents::for_each_part(file, &mut search).is_err()
}

/// The option, which may be empty, and the file, if the argument is `FILE` or `--option=FILE`.
fn whole_file<'a>(mount: &Mount, argument: &'a CStr) -> Option<(&'a [u8], Entry<'static>)> {
    let argument = argument.to_bytes();
    let (option, path) = argument.split_at_checked(system::find(argument, ROOT.as_bytes())?)?;
    let is_option = option.starts_with(b"-") && option.ends_with(b"=");
    let file = mount
        .find(path)
        .filter(|it| it.is_file() && !mount.is_python(*it))?;
    (option.is_empty() || is_option).then_some((option, file))
}

/// `None` if the argument is not a file. The child inherits the descriptor.
pub fn argument<'a>(mount: &Mount, text: &CStr, arena: &mut Arena<'a>) -> Result<Option<&'a CStr>> {
    let Some((option, file)) = whole_file(mount, text).filter(|_| needs_bundled_file(mount, text))
    else {
        return Ok(None);
    };
    let copy = descriptor::open_entry(mount, file, libc::O_CLOEXEC)?;
    let inherited = descriptor::out_of_the_way(&copy, true)?;
    let path = system::descriptor_path(inherited.0);
    arena.hold(inherited)?;
    arena
        .string(&[option, path.as_c_str().to_bytes()])
        .map(Some)
}
