//! Decides on each system call of a recorded process before it is made. Whatever is not listed
//! here ends the image.

#![expect(non_upper_case_globals, reason = "these are the kernel's names")]

mod sockets;
mod standard_streams;

use linux_raw_sys::general::*;
use linux_raw_sys::prctl::PR_SET_VMA;
use rustix::fs::{self, OFlags};
use rustix::io::Errno;

use super::descriptors::Kind;
use super::paths::Path;
use super::signals;
use super::tracer::Tracer;
use crate::control::Allowance;
use crate::cpu::{self, Interrupted};
use crate::engine::question::{Question, Topic};
use crate::engine::streams::Query;
use crate::engine::system;

/// What becomes of a call.
enum Verdict {
    Make,
    /// Make it. Its result is a new descriptor.
    Open(Kind),
    /// Make it. Its result is the address of writable shared memory.
    Share,
    /// Make it outside the signal handler.
    StartThread,
    /// Do not make it, and give this result.
    Answer(isize),
}

#[derive(Clone, Copy)]
struct Call {
    number: u32,
    arguments: [usize; 6],
    /// Whether the runtime makes it for itself.
    is_runtimes: bool,
}

pub fn handle(tracer: &mut Tracer, interrupted: &mut Interrupted) {
    let [start, end] = tracer.control.runtime.get();
    let call = Call {
        number: interrupted.number(),
        arguments: interrupted.arguments(),
        is_runtimes: (start..end).contains(&interrupted.caller()),
    };
    // SAFETY: these are the arguments of that call. A bad address among them ends the pass.
    let make = || unsafe { cpu::syscall(call.number, call.arguments) };
    // SAFETY: as above.
    let result = match unsafe { judge(tracer, call) } {
        Verdict::Make => make(),
        Verdict::Answer(result) => result,
        Verdict::StartThread => return interrupted.call_on_return(),
        Verdict::Open(kind) => {
            let result = make();
            if result >= 0 && !tracer.descriptors.set(result as usize, Some(kind)) {
                tracer.stop(format_args!("opens too many files"));
            }
            result
        }
        Verdict::Share => {
            let result = make();
            if result >= 0 && !tracer.descriptors.share(result as usize) {
                tracer.stop(format_args!("keeps shared memory"));
            }
            result
        }
    };
    interrupted.set_result(result);
}

/// # Safety
/// The addresses among the arguments must be as the call needs them, here and in the functions
/// that this leaves it to.
unsafe fn judge(tracer: &mut Tracer, call: Call) -> Verdict {
    // SAFETY: the caller vouches for the arguments.
    let verdict = unsafe {
        on_memory(tracer, call)
            .or_else(|| on_path(tracer, call))
            .or_else(|| on_descriptor(tracer, call))
            .or_else(|| on_thread(tracer, call))
            .or_else(|| on_surroundings(tracer, call))
            .or_else(|| sockets::judge(tracer, call))
    };
    if let Some(verdict) = verdict {
        return verdict;
    }
    match describe(call) {
        Some(words) => tracer.stop(format_args!("{words}")),
        None => tracer.stop(format_args!("makes system call {}", call.number)),
    }
}

fn describe(call: Call) -> Option<&'static str> {
    let is_on = |stream| call.arguments[0] as u32 == stream;
    Some(match call.number {
        __NR_clock_gettime | __NR_gettimeofday | __NR_time | __NR_times | __NR_getrusage => {
            "reads the clock"
        }
        __NR_getrandom => "draws random numbers",
        __NR_getpid | __NR_getppid | __NR_gettid | __NR_getpgrp => "reads a process's id",
        __NR_write | __NR_writev if is_on(1) => "writes to standard output",
        __NR_read | __NR_readv if is_on(0) => "reads standard input",
        __NR_fstat | __NR_newfstatat | __NR_statx | __NR_fcntl | __NR_ioctl | __NR_dup
        | __NR_dup2 | __NR_dup3 | __NR_close | __NR_lseek | __NR_read | __NR_write => {
            "uses a descriptor that it has inherited"
        }
        __NR_clone | __NR_clone3 | __NR_fork | __NR_vfork | __NR_execve => {
            "starts a thread or a process"
        }
        __NR_pipe | __NR_pipe2 => "makes a pipe, as for a child process",
        __NR_socket | __NR_socketpair | __NR_connect | __NR_bind | __NR_listen | __NR_sendto
        | __NR_getsockname | __NR_setsockopt => "uses the network",
        __NR_mkdir | __NR_mkdirat | __NR_unlink | __NR_unlinkat | __NR_rename | __NR_renameat
        | __NR_symlink | __NR_chmod | __NR_utimensat => "changes a file",
        __NR_chdir | __NR_fchdir => "changes its working directory",
        __NR_nanosleep | __NR_clock_nanosleep | __NR_pselect6 | __NR_select | __NR_poll => "waits",
        __NR_madvise => "manages memory in a way of its own",
        __NR_exit | __NR_exit_group => "exits",
        _ => return None,
    })
}

fn on_memory(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [start, length, third, flags, file, _] = call.arguments;
    Some(match call.number {
        __NR_mprotect | __NR_mremap | __NR_mbind | __NR_mincore => Verdict::Make,
        __NR_prctl if start as u32 == PR_SET_VMA => Verdict::Make,
        // This fails, so `malloc` takes its memory from the zone, and libc remembers no break.
        __NR_brk => Verdict::Answer(0),
        __NR_munmap => {
            tracer.descriptors.unmap(start, length);
            Verdict::Make
        }
        __NR_mmap => {
            let has = |bits: u32| flags as u32 & bits == bits;
            if !has(MAP_ANONYMOUS) {
                tracer.descriptors.kind(file)?;
            }
            if has(MAP_LOCKED) || has(MAP_HUGETLB) {
                return None;
            }
            let is_changeable = has(MAP_ANONYMOUS) || third as u32 & PROT_WRITE != 0;
            match has(MAP_SHARED) && is_changeable {
                true => Verdict::Share,
                false => Verdict::Make,
            }
        }
        // Code that discards pages expects zeros, and in a resumed process would get the image's.
        __NR_madvise => match third as u32 {
            MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_WILLNEED | MADV_HUGEPAGE
            | MADV_NOHUGEPAGE | MADV_POPULATE_READ | MADV_POPULATE_WRITE => Verdict::Make,
            _ => return None,
        },
        _ => return None,
    })
}

/// # Safety
/// As for [`judge`].
unsafe fn on_path(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [first, second, third, fourth, ..] = call.arguments;
    // SAFETY: each call below has a path in the place that it is taken from.
    let (plain, relative) = unsafe {
        let plain = || Path::new(AT_FDCWD as usize, first);
        (plain, || Path::new(first, second))
    };
    let flags_of = |flags: usize| OFlags::from_bits_retain(flags as u32);
    let no_follow = AT_SYMLINK_NOFOLLOW as usize;
    let (path, topic, flags) = match call.number {
        __NR_open => return Some(Verdict::Open(plain().open(tracer, flags_of(second)))),
        __NR_openat => return Some(Verdict::Open(relative().open(tracer, flags_of(third)))),
        __NR_stat => (plain(), Topic::Status, 0),
        // What it says of a file system that is there keeps changing.
        __NR_statfs if matches!(fs::stat(plain().text), Err(Errno::NOENT)) => {
            (plain(), Topic::Status, 0)
        }
        __NR_lstat => (plain(), Topic::Status, no_follow),
        __NR_newfstatat | __NR_statx if relative().text.is_empty() => return None,
        __NR_newfstatat => (relative(), Topic::Status, fourth & no_follow),
        __NR_statx => (relative(), Topic::Status, third & no_follow),
        __NR_access => (plain(), Topic::Access, second & 7),
        __NR_faccessat => (relative(), Topic::Access, third & 7),
        __NR_faccessat2 => (
            relative(),
            Topic::Access,
            third & 7 | (fourth & 0xffff) << 16,
        ),
        __NR_readlink => (plain(), Topic::LinkTarget, 0),
        __NR_readlinkat => (relative(), Topic::LinkTarget, 0),
        _ => return None,
    };
    // The loader spells the names of its descriptors with the process's id.
    if !(call.is_runtimes && path.text == c"/proc/self") {
        path.look(tracer, topic, flags);
    }
    Some(Verdict::Make)
}

/// # Safety
/// As for [`judge`].
unsafe fn on_descriptor(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [number, second, ..] = call.arguments;
    match call.number {
        __NR_memfd_create => return Some(Verdict::Open(Kind::Memory)),
        __NR_epoll_create1 => return Some(Verdict::Open(Kind::Poller)),
        _ => {}
    }
    let Some(kind) = tracer.descriptors.kind(number) else {
        // SAFETY: the caller vouches for the arguments.
        return unsafe { standard_streams::judge(tracer, call) };
    };
    let is_file = matches!(kind, Kind::File | Kind::Memory);
    Some(match call.number {
        __NR_close => {
            tracer.descriptors.set(number, None);
            Verdict::Make
        }
        __NR_fcntl => match second as u32 {
            F_GETFD | F_SETFD | F_GETFL | F_SETFL | F_ADD_SEALS | F_GET_SEALS => Verdict::Make,
            F_DUPFD | F_DUPFD_CLOEXEC => Verdict::Open(kind),
            _ => return None,
        },
        __NR_dup => Verdict::Open(kind),
        __NR_dup2 | __NR_dup3 => tracer
            .descriptors
            .kind(second)
            .map(|_| Verdict::Open(kind))?,
        __NR_ioctl => {
            use linux_raw_sys::ioctl::{FIOCLEX, FIONBIO, FIONCLEX};
            let is_about_itself = matches!(second as u32, FIOCLEX | FIONCLEX | FIONBIO);
            (is_about_itself || Query::of_ioctl(second as u32).is_some())
                .then_some(Verdict::Make)?
        }
        __NR_read | __NR_pread64 | __NR_readv | __NR_lseek | __NR_getdents64 | __NR_fadvise64
        | __NR_fstat | __NR_newfstatat | __NR_statx
            if is_file =>
        {
            Verdict::Make
        }
        __NR_write | __NR_pwrite64 | __NR_writev | __NR_pwritev | __NR_ftruncate
        | __NR_fallocate | __NR_fchmod
            if kind == Kind::Memory =>
        {
            Verdict::Make
        }
        __NR_utimensat if kind == Kind::Memory && second == 0 => Verdict::Make,
        _ => return None,
    })
}

/// # Safety
/// As for [`judge`].
unsafe fn on_thread(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [first, second, third, fourth, ..] = call.arguments;
    let is_starting = tracer.is_starting();
    match call.number {
        __NR_futex | __NR_sched_yield => {}
        __NR_arch_prctl if first == cpu::SET_THREAD_POINTER && is_starting => {
            tracer.thread.pointer = second;
        }
        __NR_arch_prctl if first == cpu::OLD_SHADOW_STACK_STATUS => {
            return Some(Verdict::Answer(system::failure(Errno::INVAL)));
        }
        __NR_set_tid_address if is_starting => tracer.thread.id_address = first,
        __NR_set_robust_list if is_starting => tracer.thread.robust_list = [first, second],
        __NR_rseq if is_starting => {
            // SAFETY: the caller vouches for the arguments.
            let result = unsafe { cpu::syscall(call.number, call.arguments) };
            if result == 0 {
                tracer.thread.sequences = [first, second, third, fourth];
            }
            return Some(Verdict::Answer(result));
        }
        __NR_rt_sigaction => {
            // SAFETY: the caller vouches for the arguments.
            let result = unsafe { signals::action(tracer, first as u32 as usize, second, third) };
            return Some(Verdict::Answer(result));
        }
        __NR_rt_sigprocmask => {
            // SAFETY: the caller vouches for the arguments.
            let result = unsafe { signals::mask(tracer, first as u32, second, third) };
            return Some(Verdict::Answer(result));
        }
        __NR_clone | __NR_clone3 => {
            let flags = match call.number {
                __NR_clone => first,
                // SAFETY: its argument starts with the flags.
                _ => unsafe { *(first as *const usize) },
            };
            let is_thread = flags as u32 & CLONE_THREAD != 0;
            if !is_thread || tracer.plan.is_careful || !tracer.allows(Allowance::Thread) {
                return None;
            }
            tracer.has_started_threads = true;
            return Some(Verdict::StartThread);
        }
        __NR_getpid | __NR_gettid if is_starting || call.is_runtimes => {}
        __NR_getpid | __NR_gettid if tracer.allows(Allowance::OwnId) => {}
        _ => return None,
    }
    Some(Verdict::Make)
}

/// # Safety
/// As for [`judge`].
unsafe fn on_surroundings(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [first, second, third, ..] = call.arguments;
    let is_starting = tracer.is_starting();
    let is_self = first as u32 == 0 || first as i32 == tracer.main_thread.as_raw_pid();
    let (topic, number) = match call.number {
        __NR_clock_gettime | __NR_gettimeofday | __NR_time => {
            if tracer.allows(Allowance::Clock) {
                return Some(Verdict::Make);
            }
            // The start may import `time`, which looks at this year's time zones.
            (is_starting || tracer.allows(Allowance::Year)).then_some((Topic::Year, 0))?
        }
        __NR_getrandom if is_starting && second == tracer.job.seed.len() => {
            // SAFETY: the caller vouches for the buffer.
            unsafe { (first as *mut [u8; 24]).write(tracer.job.seed) };
            return Some(Verdict::Answer(second as isize));
        }
        __NR_getrandom => {
            // With this flag and length, Rust seeds its hash tables. That repeats, as Python's does.
            let is_hash_seed = third as u32 == GRND_INSECURE && second == 16;
            // A call for no bytes only asks whether the kernel has the call.
            let is_harmless = is_starting || is_hash_seed || second == 0;
            return (is_harmless || tracer.allows(Allowance::Random)).then_some(Verdict::Make);
        }
        __NR_getuid | __NR_geteuid | __NR_getgid | __NR_getegid | __NR_clock_getres => {
            (Topic::Machine, 0)
        }
        // `ld.so` asks only for the kernel's version.
        __NR_uname if is_starting => (Topic::Machine, 0),
        __NR_uname => (Topic::HostName, 0),
        // `qsort` asks once for the total. Any later caller may want what is free.
        __NR_sysinfo if is_starting => (Topic::Memory, 0),
        __NR_sched_getaffinity if is_self => (Topic::Affinity, 0),
        __NR_prlimit64 if is_self && third == 0 => (Topic::Limit, second as u32 as usize),
        __NR_getrlimit => (Topic::Limit, first as u32 as usize),
        __NR_getcwd if tracer.allows(Allowance::Directory) => return Some(Verdict::Make),
        __NR_getcwd => (Topic::Directory, 0),
        _ => return None,
    };
    tracer.input(Question::of(topic, number));
    Some(Verdict::Make)
}
