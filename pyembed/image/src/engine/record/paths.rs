//! Turns a recorded process's uses of the host's paths into inputs.

use core::ffi::CStr;

use linux_raw_sys::general as abi;
use rustix::fs::{self, OFlags, Stat};
use rustix::thread::Timespec;

use super::super::question::{self, Question, Topic};
use super::super::system;
use super::descriptors::Kind;
use super::tracer::Tracer;
use crate::control::Allowance;
use crate::text::Shown;

/// The parts of `/proc` that say the same to every process, and seldom change.
const STEADY: [&[u8]; 8] = [
    b"/proc/sys/vm/",
    b"/proc/sys/crypto/",
    b"/proc/sys/net/",
    b"/proc/sys/kernel/os",
    b"/proc/sys/kernel/ngroups_max",
    b"/proc/sys/fs/binfmt_misc",
    b"/proc/filesystems",
    b"/proc/version",
];
/// File systems whose files change without their times or sizes showing it.
const GENERATED: [u32; 6] = [
    abi::PROC_SUPER_MAGIC,
    abi::SYSFS_MAGIC,
    abi::CGROUP_SUPER_MAGIC,
    abi::CGROUP2_SUPER_MAGIC,
    abi::SECURITYFS_MAGIC,
    abi::SELINUX_MAGIC,
];
/// The flags that decide whether opening a file for reading works.
const DECIDING_FLAGS: OFlags = OFlags::DIRECTORY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::PATH);

/// A path as a system call was given it.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub directory: usize,
    pub text: &'a CStr,
}

/// What a path leads to.
enum Reach<'a> {
    /// Something that any process would find there.
    Host(&'a CStr),
    /// One of the process's own descriptors.
    Own(Kind),
    /// Something about the process that is known to be harmless.
    Allowed,
}

impl<'a> Path<'a> {
    /// # Safety
    /// `address` must be null or that of a C string.
    pub unsafe fn new(directory: usize, address: usize) -> Self {
        let text = match address {
            0 => c"",
            // SAFETY: the caller vouches for it.
            _ => unsafe { CStr::from_ptr(address as _) },
        };
        Self { directory, text }
    }

    fn shown(self) -> Shown<'a> {
        Shown(self.text.to_bytes())
    }

    fn reach(self, tracer: &mut Tracer) -> Reach<'a> {
        const OWN_ROOT: &[u8] = b"/proc/thread-self/root";
        let bytes = self.text.to_bytes();
        if !bytes.starts_with(b"/") && self.directory as i32 != abi::AT_FDCWD {
            let path = self.shown();
            tracer.stop(format_args!("looks for `{path}` in an open directory"));
        }
        if bytes
            .strip_prefix(OWN_ROOT)
            .is_some_and(|rest| rest.starts_with(b"/"))
        {
            let text = &self.text[OWN_ROOT.len()..];
            return Self { text, ..self }.reach(tracer);
        }
        let is_steady = STEADY.iter().any(|start| bytes.starts_with(start));
        if !bytes.starts_with(b"/proc/") || bytes == b"/proc/self/exe" || is_steady {
            return Reach::Host(self.text);
        }
        if let Some(kind) = self.own_descriptor(tracer) {
            return Reach::Own(kind);
        }
        // `ld.so` opens what the launcher has left for it, and CPython measures its stack.
        if tracer.is_starting() || tracer.allows(Allowance::OwnProc) {
            return Reach::Allowed;
        }
        tracer.stop(format_args!("reads `{}`", self.shown()))
    }

    fn own_descriptor(self, tracer: &Tracer) -> Option<Kind> {
        let name = self.text.to_bytes().rsplit(|&byte| byte == b'/').next()?;
        let number = str::from_utf8(name).ok()?.parse().ok()?;
        let kind = tracer.descriptors.kind(number)?;
        let (named, open) = (
            fs::stat(self.text).ok()?,
            fs::fstat(system::borrow(number)).ok()?,
        );
        ((named.st_dev, named.st_ino) == (open.st_dev, open.st_ino)).then_some(kind)
    }

    /// For a call that only asks about the path.
    pub fn look(self, tracer: &mut Tracer, topic: Topic, flags: usize) {
        if let Reach::Host(path) = self.reach(tracer) {
            if topic == Topic::Status {
                await_tick(fs::stat(path));
            }
            tracer.input(Question::about(topic, path.to_bytes_with_nul(), flags));
        }
    }

    /// For a call that opens it. Returns what the descriptor will be.
    pub fn open(self, tracer: &mut Tracer, flags: OFlags) -> Kind {
        let writes = OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC;
        let path = match self.reach(tracer) {
            Reach::Own(Kind::Memory) => return Kind::Memory,
            _ if flags.intersects(writes) => {
                tracer.stop(format_args!("opens `{}` for writing", self.shown()))
            }
            Reach::Own(kind) => return kind,
            Reach::Allowed => return Kind::File,
            Reach::Host(path) => path,
        };
        let status = fs::stat(path);
        if status.is_ok_and(|status| !question::is_plain(&status)) {
            tracer.stop(format_args!("opens `{}`", self.shown()));
        }
        if status.is_ok() && path == c"/etc/ld.so.preload" {
            tracer.stop(format_args!("loads what `/etc/ld.so.preload` names"));
        }
        let topic = self.topic_of_file(tracer, path, status);
        let flags = (flags & DECIDING_FLAGS).bits() as usize;
        tracer.input(Question::about(topic, path.to_bytes_with_nul(), flags));
        Kind::File
    }

    /// The question that shows whether a file is still the same.
    fn topic_of_file(
        self,
        tracer: &mut Tracer,
        path: &CStr,
        status: rustix::io::Result<Stat>,
    ) -> Topic {
        let system = fs::statfs(path).map_or(0, |system| system.f_type as u32);
        if !GENERATED.contains(&system) {
            await_tick(status);
            return Topic::Opened;
        }
        let is_directory = status.is_ok_and(|it| it.st_mode & abi::S_IFMT == abi::S_IFDIR);
        // A link may have led to the process's own part of `/proc`.
        let is_by_link = system == abi::PROC_SUPER_MAGIC && !path.to_bytes().starts_with(b"/proc/");
        if is_directory || is_by_link {
            tracer.stop(format_args!("reads `{}`", self.shown()));
        }
        Topic::Contents
    }
}

/// Waits until a further change to a file would have another time than its last one.
fn await_tick(status: rustix::io::Result<Stat>) {
    const MILLION: i64 = 1_000_000;
    let Ok(status) = status else {
        return;
    };
    // A file system that keeps no fractions may count in steps of two seconds.
    let tick = if status.st_ctime_nsec == 0 { 2000 } else { 20 };
    let [seconds, nanoseconds] = system::now();
    let age = (seconds - status.st_ctime).saturating_mul(1000)
        + (nanoseconds - status.st_ctime_nsec as i64) / MILLION;
    if (0..tick).contains(&age) {
        let left = tick - age;
        let pause = Timespec {
            tv_sec: left / 1000,
            tv_nsec: left % 1000 * MILLION,
        };
        // No signal is handled that would cut it short.
        let _ = rustix::thread::nanosleep(&pause);
    }
}
