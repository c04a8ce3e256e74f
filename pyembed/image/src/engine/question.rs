//! The inputs of a recorded process. One function answers each question, both when it is recorded
//! and when a later start asks it again.

use core::ffi::CStr;
use core::fmt;

use linux_raw_sys::{auxvec, general as abi};
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, Stat};
use rustix::io::Result;
use zerocopy::{Immutable, IntoBytes, KnownLayout, TryFromBytes};

use super::streams::{Query, Streams};
use super::system::{self, Action, address_for, address_of};
use crate::cpu;
use crate::process::Process;
use crate::text::Shown;

/// The entries of the auxiliary vector that libc keeps, and that are not addresses.
const AUXILIARY_FACTS: [u32; 11] = [
    auxvec::AT_PAGESZ,
    auxvec::AT_UID,
    auxvec::AT_EUID,
    auxvec::AT_GID,
    auxvec::AT_EGID,
    auxvec::AT_HWCAP,
    auxvec::AT_HWCAP2,
    auxvec::AT_CLKTCK,
    auxvec::AT_MINSIGSTKSZ,
    auxvec::AT_RSEQ_FEATURE_SIZE,
    auxvec::AT_RSEQ_ALIGN,
];
/// The length of each of the six fields that `uname` gives.
const NAME_LENGTH: usize = 65;
/// The `time` module divides the clock by this, to find this year's time zones.
const YEAR_SECONDS: i64 = 31_557_600;

#[derive(Clone, Copy, Debug, PartialEq, TryFromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(u32)]
pub enum Topic {
    /// The CPU, the kernel and the user.
    Machine,
    /// All that `uname` says.
    HostName,
    Memory,
    Affinity,
    /// The number is a resource.
    Limit,
    Directory,
    Year,
    /// The subject is its name.
    Variable,
    /// How many variables there are of those that are read unseen.
    VariablesReadUnseen,
    Program,
    FirstArgument,
    /// The number is a signal.
    IgnoredSignal,
    SignalMask,
    /// The number is a standard stream.
    Terminal,
    /// The number is a query about one.
    Stream,
    /// The subject of these five is a path, and the number has the call's flags.
    Status,
    Opened,
    Contents,
    Access,
    LinkTarget,
    /// Whether a socket can be made, and bound to the subject if there is one. The number has the
    /// family, the type and the protocol in 16 bits each.
    Socket,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Question<'a> {
    pub topic: Topic,
    pub number: usize,
    /// A path has its zero.
    pub subject: &'a [u8],
}

/// Where answers come from, besides the kernel.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub process: Process,
    pub streams: Streams,
    /// Whether the signals are still as the process got them. A recorder has changed its own.
    pub signals: Option<InheritedSignals>,
}

#[derive(Clone, Copy)]
pub struct InheritedSignals {
    /// A bit for each signal, from 1.
    pub ignored: u64,
    pub blocked: u64,
}

/// Takes an answer in pieces.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);

impl<'a> Question<'a> {
    pub fn of(topic: Topic, number: usize) -> Self {
        Self::about(topic, &[], number)
    }

    pub fn about(topic: Topic, subject: &'a [u8], number: usize) -> Self {
        Self {
            topic,
            number,
            subject,
        }
    }

    fn path(&self) -> &'a CStr {
        CStr::from_bytes_until_nul(self.subject).unwrap_or_default()
    }

    pub fn has_answer(&self, surroundings: &Surroundings, expected: &[u8]) -> bool {
        let mut rest = Some(expected);
        self.answer(surroundings, &mut |piece| {
            rest = rest.and_then(|rest| rest.strip_prefix(piece));
        });
        rest.is_some_and(<[u8]>::is_empty)
    }

    pub fn answer(&self, surroundings: &Surroundings, sink: Sink) {
        if let Err(errno) = self.try_answer(surroundings, sink) {
            // No other answer has five bytes that start so.
            sink(&[0]);
            sink(errno.raw_os_error().as_bytes());
        }
    }

    fn try_answer(&self, surroundings: &Surroundings, sink: Sink) -> Result<()> {
        let Surroundings {
            process,
            streams,
            signals,
        } = *surroundings;
        let number = self.number;
        match self.topic {
            Topic::Machine => {
                sink(cpu::features().as_bytes());
                sink(AUXILIARY_FACTS.map(|key| process.auxiliary(key)).as_bytes());
                sink(names()?[2..4].as_bytes());
            }
            Topic::HostName => sink(names()?.as_bytes()),
            Topic::Memory => sink(total_memory()?.as_bytes()),
            Topic::Affinity => written_by(abi::__NR_sched_getaffinity, [0], sink)?,
            Topic::Limit => {
                let mut limit = [0u64; 2];
                let arguments = [0, number, 0, address_for(&mut limit)];
                // SAFETY: the kernel writes one limit.
                unsafe { system::call(abi::__NR_prlimit64, arguments)? };
                sink(limit.as_bytes());
            }
            Topic::Directory => {
                let mut path = [0u8; abi::PATH_MAX as usize];
                let arguments = [address_for(&mut path), path.len()];
                // SAFETY: the kernel writes within the buffer.
                sink(&path[..unsafe { system::call(abi::__NR_getcwd, arguments)? }]);
            }
            Topic::Year => sink((system::now()[0] / YEAR_SECONDS).as_bytes()),
            Topic::Variable => text(process.variable(self.subject), sink),
            Topic::VariablesReadUnseen => sink(process.variables_read_unseen().count().as_bytes()),
            Topic::Program => {
                text(Some(process.path()), sink);
                text(process.argument(0), sink);
            }
            Topic::FirstArgument => text(process.argument(1), sink),
            Topic::IgnoredSignal => sink(&[match signals {
                Some(signals) => (signals.ignored >> (number - 1) & 1) as u8,
                None => Action::of(number).handler as u8,
            }]),
            Topic::SignalMask => match signals {
                Some(signals) => sink(signals.blocked.as_bytes()),
                None => sink(system::swap_signal_mask(None).as_bytes()),
            },
            Topic::Terminal => sink(&[(streams.reply(Query::Settings, number).result >= 0).into()]),
            Topic::Stream => {
                let (query, stream) = Query::from_number(number);
                let reply = streams.reply(query, stream);
                sink(reply.result.as_bytes());
                sink(reply.written());
            }
            Topic::Status => {
                let flags = AtFlags::from_bits_retain(number as u32);
                let status = fs::statat(CWD, self.path(), flags)?;
                // A directory's times change with each file in it, and matter only to a listing.
                match FileType::from_raw_mode(status.st_mode) {
                    FileType::Directory => sink(identity(&status)[..4].as_bytes()),
                    _ => sink(identity(&status).as_bytes()),
                }
            }
            Topic::Opened => {
                let status = fs::stat(self.path())?;
                sink(identity(&status).as_bytes());
                // Opening a device or a pipe can have effects.
                if is_plain(&status) {
                    self.open()?;
                }
            }
            Topic::Contents => {
                let (file, mut buffer) = (self.open()?, [0; 4096]);
                while let length @ 1.. = rustix::io::read(&file, &mut buffer)? {
                    sink(&buffer[..length]);
                }
            }
            Topic::Access => {
                let (mode, flags) = (number & 0xffff, number >> 16);
                let path = address_of(self.path());
                let arguments = [abi::AT_FDCWD as usize, path, mode, flags];
                let call = match flags {
                    0 => abi::__NR_faccessat,
                    _ => abi::__NR_faccessat2,
                };
                // SAFETY: the path ends with a zero.
                unsafe { system::call(call, arguments)? };
            }
            Topic::LinkTarget => {
                let mut target = [0; abi::PATH_MAX as usize];
                let length = fs::readlinkat_raw(CWD, self.path(), &mut target)?;
                sink(&target[..length]);
            }
            Topic::Socket => self.try_socket()?,
        }
        Ok(())
    }

    fn open(&self) -> Result<rustix::fd::OwnedFd> {
        let flags = OFlags::from_bits_retain(self.number as u32);
        let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK;
        fs::openat(CWD, self.path(), flags, Mode::empty())
    }

    fn try_socket(&self) -> Result<()> {
        let kind = [0, 16, 32].map(|shift| self.number >> shift & 0xffff);
        // SAFETY: the kernel reads an address of the given length, and the socket is this call's.
        unsafe {
            let socket = system::call(abi::__NR_socket, kind)?;
            let bound = match self.subject {
                [] => Ok(0),
                name => system::call(abi::__NR_bind, [socket, address_of(name), name.len()]),
            };
            system::raw(abi::__NR_close, [socket]);
            bound.map(drop)
        }
    }
}

pub fn is_plain(status: &Stat) -> bool {
    let kind = FileType::from_raw_mode(status.st_mode);
    matches!(kind, FileType::RegularFile | FileType::Directory)
}

/// The device is left out, because a container's root has another number at each start.
pub fn identity(status: &Stat) -> [u64; 9] {
    [
        status.st_ino,
        status.st_mode.into(),
        status.st_uid.into(),
        status.st_gid.into(),
        status.st_size as u64,
        status.st_mtime as u64,
        status.st_mtime_nsec,
        status.st_ctime as u64,
        status.st_ctime_nsec,
    ]
}

/// With its zero, so that empty text differs from none.
fn text(text: Option<&CStr>, sink: Sink) {
    sink(text.map_or(&[], CStr::to_bytes_with_nul));
}

fn names() -> Result<[[u8; NAME_LENGTH]; 6]> {
    let mut names = [[0; NAME_LENGTH]; 6];
    // SAFETY: the kernel writes these six fields.
    unsafe { system::call(abi::__NR_uname, [address_for(&mut names)])? };
    Ok(names)
}

fn total_memory() -> Result<u64> {
    const TOTAL_RAM: usize = 4;
    let mut information = [0u64; 16];
    // SAFETY: the kernel's structure is no larger.
    unsafe { system::call(abi::__NR_sysinfo, [address_for(&mut information)])? };
    Ok(information[TOTAL_RAM])
}

/// For a call that takes the length and the address of a buffer last, and returns what it used.
fn written_by(number: u32, [first]: [usize; 1], sink: Sink) -> Result<()> {
    let mut buffer = [0u8; 1024];
    let arguments = [first, buffer.len(), address_for(&mut buffer)];
    // SAFETY: the kernel writes within the buffer.
    sink(&buffer[..unsafe { system::call(number, arguments)? }]);
    Ok(())
}

/// What has changed, if the answer has.
impl fmt::Display for Question<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const STREAMS: [&str; 3] = ["input", "output", "error"];
        let stream = STREAMS[Query::from_number(self.number).1];
        let words = match self.topic {
            Topic::Machine => "the CPU, the kernel or the user",
            Topic::HostName => "the host's name",
            Topic::Memory => "the amount of memory",
            Topic::Affinity => "the set of usable CPUs",
            Topic::Limit => return write!(out, "resource limit {}", self.number),
            Topic::Directory => "the working directory",
            Topic::Year => "the year",
            Topic::Variable => return write!(out, "the variable `{}`", Shown(self.subject)),
            Topic::VariablesReadUnseen => "the set of locale, loader and `PYTHON*` variables",
            Topic::Program => "the path or name that the program was started by",
            Topic::FirstArgument => "the command",
            Topic::IgnoredSignal => {
                return write!(out, "whether signal {} is ignored", self.number);
            }
            Topic::SignalMask => "the set of blocked signals",
            Topic::Terminal => return write!(out, "whether standard {stream} is a terminal"),
            Topic::Stream => return write!(out, "the state of standard {stream}"),
            Topic::Status | Topic::Opened | Topic::Contents | Topic::Access | Topic::LinkTarget => {
                return write!(out, "`{}`", Shown(self.path().to_bytes()));
            }
            Topic::Socket => "the kinds of socket that can be made",
        };
        out.write_str(words)
    }
}
