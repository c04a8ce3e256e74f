//! Starts a placed program with the carried `ld.so`, on a host whose own will not do.

use std::ffi::{CStr, c_char};

use pyembed_format::elf::{Elf, FileHeader, PT_INTERP, Segment};
use pyembed_format::glibc;
use zerocopy::FromBytes;

use super::arena::Arena;
use super::command::Command;
use crate::loader::carried::{self, Carried};
use crate::mounted::Mount;
use crate::place;
use crate::system::{self, Fd, Result};

/// What [`through_loader`] needs of an arena.
pub fn room_for(command: Command) -> usize {
    let list = (command.arguments.count() + 8) * size_of::<*const c_char>();
    3 * libc::PATH_MAX as usize + list + hosts_library_path(command).len()
}

/// The carried glibc, if bundled programs need it. The host's is better where it will do, because
/// a program that `ld.so` starts finds that in `/proc/self/exe`, and not itself.
pub fn for_programs(mount: &Mount) -> Option<&'static Carried> {
    let carried = carried::in_use()?;
    let oldest = mount.bundle.settings().glibc.oldest_minor.unwrap_or(0);
    (minor_version(&carried.hosts_loader) < Some(oldest)).then_some(carried)
}

/// `None` if the host has no glibc that can be recognised.
#[inline(never)]
fn minor_version(loader: &CStr) -> Option<u32> {
    let file = Fd::open(loader, libc::O_CLOEXEC).ok()?;
    let length = system::fstat(file.0).ok()?.st_size as usize;
    let (link, mut target) = (system::descriptor_path(file.0), [0u8; 512]);
    let to_read = [
        libc::AT_FDCWD as usize,
        link.as_c_str().as_ptr() as usize,
        target.as_mut_ptr() as usize,
        target.len(),
    ];
    let (protection, flags) = (libc::PROT_READ as usize, libc::MAP_PRIVATE as usize);
    let to_map = [0, length, protection, flags, file.0 as usize, 0];
    // SAFETY: the kernel writes within the buffer, and chooses a free range for the file, which is
    // not used after it is unmapped. A failure only leaves it mapped.
    unsafe {
        let real_path = target.get(..system::call(libc::SYS_readlinkat, to_read).ok()?)?;
        let start = system::call(libc::SYS_mmap, to_map).ok()?;
        let bytes = std::slice::from_raw_parts(start as *const u8, length);
        let version = glibc::minor_version(bytes, real_path);
        let _ = system::call(libc::SYS_munmap, [start, length]);
        version
    }
}

/// Whether the file is a program that asks for glibc's `ld.so`.
#[inline(never)]
pub fn is_linked_with_glibc(path: &CStr) -> bool {
    // The kernel will say what is wrong with a file that cannot be read.
    let mut buffer = [0; 128];
    let interpreter = interpreter_of(path, &mut buffer).unwrap_or_default();
    system::find(interpreter, b"/ld-linux").is_some()
}

fn interpreter_of<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let file = Fd::open(path, libc::O_CLOEXEC).ok()?;
    let mut start = [0; size_of::<FileHeader>()];
    let header = Elf::file_header(file.read_at(&mut start, 0).ok()?).ok()?;
    for number in 0..u64::from(header.segment_count.get()) {
        let mut bytes = [0; size_of::<Segment>()];
        let offset = number * bytes.len() as u64;
        let offset = header.segments_offset.get().checked_add(offset)?;
        let segment = Segment::ref_from_bytes(file.read_at(&mut bytes, offset).ok()?).ok()?;
        if segment.kind == PT_INTERP {
            let text = file.read_at(buffer, segment.offset.get()).ok()?;
            return text.split(|&byte| byte == 0).next();
        }
    }
    None
}

/// The command that has the `ld.so` below the placed `root` run this one.
pub fn through_loader<'c, 'a: 'c>(
    carried: &Carried,
    root: &CStr,
    command: Command<'c>,
    arena: &mut Arena<'a>,
) -> Result<Command<'c>> {
    let loader = place::with_real_path(root, carried.loader, |it| arena.string(&[it.to_bytes()]))?;
    let hosts = hosts_library_path(command);
    // An empty entry would mean the working directory.
    let separator: &[u8] = if hosts.is_empty() { b"" } else { b":" };
    let library_path = place::with_real_path(root, carried.directory, |own| {
        arena.string(&[
            own.to_bytes(),
            separator,
            hosts,
            b":",
            root.to_bytes(),
            b"/lib",
        ])
    })?;
    let mut given = command.arguments;
    let name = given.next().unwrap_or(command.program);
    let own = [
        loader,
        c"--library-path",
        library_path,
        c"--argv0",
        name,
        command.program,
    ];
    Ok(Command {
        program: loader,
        arguments: arena.strings(own.into_iter().chain(given), |_, _, argument| Ok(argument))?,
        environment: command.environment,
    })
}

/// `--library-path` takes the place of this variable.
fn hosts_library_path(mut command: Command<'_>) -> &[u8] {
    let variables = &mut command.environment;
    let value = variables.find_map(|pair| pair.to_bytes().strip_prefix(b"LD_LIBRARY_PATH="));
    value.unwrap_or_default()
}
