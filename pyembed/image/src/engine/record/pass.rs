//! Starts one pass of a recording: the app, under the tracer.

use core::convert::Infallible;
use core::sync::atomic::Ordering::Relaxed;

use linux_raw_sys::general as abi;
use linux_raw_sys::prctl::{PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON};
use pyembed_format::elf::Elf;
use rustix::fd::OwnedFd;
use rustix::io::{Errno, Result};
use rustix::process::{self, DumpableBehavior, Signal};
use zerocopy::FromZeros;

use super::super::layout::Explanation;
use super::super::question::{Question, Surroundings, Topic};
use super::super::system::{self, Action, address_for, address_of};
use super::report::{Plan, Report};
use super::tracer::{self, Tracer};
use super::zone::Zone;
use super::{background, calls, services};
use crate::control::Control;
use crate::cpu::{self, Interrupted};
use crate::launcher::Launcher;
use crate::text::Text;

/// An app may compute for hours without a system call. The pass ends before that.
const CPU_SECONDS: i64 = 20;
const WALL_SECONDS: i64 = 300;

/// What the passes of a recording have in common.
pub struct Job<'a> {
    pub launcher: &'a Launcher,
    pub surroundings: Surroundings,
    /// Chooses the zone.
    place: usize,
    /// Seeds the interpreter's hashes. With others, a pass might import in another order.
    pub seed: [u8; 24],
    /// For a pass that saves.
    pub file: Option<OwnedFd>,
    pub explanation: Explanation,
}

impl<'a> Job<'a> {
    pub fn new(launcher: &'a Launcher, surroundings: Surroundings) -> Result<Self> {
        let mut job = Self {
            launcher,
            surroundings,
            place: 0,
            seed: [0; 24],
            file: None,
            explanation: Explanation::new_zeroed(),
        };
        // SAFETY: the kernel fills each, since it is short.
        unsafe {
            let place = [address_for(&mut job.place), size_of::<usize>()];
            system::call(abi::__NR_getrandom, place)?;
            let seed = [address_for(&mut job.seed), job.seed.len()];
            system::call(abi::__NR_getrandom, seed)?;
        }
        Ok(job)
    }
}

/// Called in a new process, which it ends.
pub fn run(job: &Job, plan: Plan, report: &mut Report) -> ! {
    let Err((what, errno)) = start(job, plan, report);
    let code = errno.raw_os_error();
    report.cause = Text::of(format_args!("cannot be traced: {what} (errno {code})"));
    system::exit(1)
}

fn start(
    job: &Job,
    plan: Plan,
    report: *mut Report,
) -> core::result::Result<Infallible, (&'static str, Errno)> {
    let refused = |errno| ("the system refuses a call", errno);
    confine().map_err(refused)?;
    let memory = tracer::Memory::allocate().map_err(refused)?;
    let zone = Zone::create(job.place, job.launcher.headers).map_err(|errno| {
        let what = "its addresses cannot be chosen, as under `ulimit -v` or `ulimit -s unlimited`";
        (what, errno)
    })?;
    let real = job.surroundings.process;
    let recorded = zone.first_stack(real).map_err(refused)?;
    let base = zone.launcher as *const u8;
    // SAFETY: this never returns to the owners of the job and the report, and the zone has room for
    // the control block.
    let (job, report, control) = unsafe {
        zone.control().write(services::control(&zone, plan));
        let job = core::mem::transmute::<&Job, &'static Job<'static>>(job);
        (job, &mut *report, &*zone.control())
    };
    let tracer = Tracer::install(job, plan, report, control, zone, recorded, memory);

    tracer.input(Question::of(Topic::Machine, 0));
    tracer.input(Question::of(Topic::VariablesReadUnseen, 0));
    for entry in real.variables_read_unseen() {
        let name = entry.to_bytes().split(|&byte| byte == b'=').next();
        tracer.input(Question::about(
            Topic::Variable,
            name.unwrap_or_default(),
            0,
        ));
    }
    // Bundled files have the date of this one.
    tracer.input(Question::about(Topic::Status, b"/proc/self/exe\0", 0));
    // CPython buffers lines on a terminal, which a program can see without a system call.
    tracer.input(Question::of(Topic::Terminal, 0));
    tracer.input(Question::of(Topic::Terminal, 1));

    trace(job.launcher, control).map_err(|errno| {
        (
            "that needs syscall user dispatch, which Linux has from 5.11 on",
            errno,
        )
    })?;
    // SAFETY: the stack and the mapping are like those that the kernel gave the launcher.
    unsafe { (job.launcher.start_normally)(recorded.stack, base) }
}

/// Keeps the pass from touching the caller's streams, and from outliving its use.
fn confine() -> Result<()> {
    background::close_streams()?;
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    kill_after(abi::CLOCK_PROCESS_CPUTIME_ID, CPU_SECONDS)?;
    kill_after(abi::CLOCK_MONOTONIC, WALL_SECONDS)
}

pub fn kill_after(clock: u32, seconds: i64) -> Result<()> {
    // A `sigevent` has a value, the signal, and zero for "send that signal".
    let mut event = [0u32; 16];
    event[2] = abi::SIGKILL;
    let mut timer = 0u32;
    let times = [0, 0, seconds, 0];
    // SAFETY: the kernel reads an event and an `itimerspec`, and writes one id.
    unsafe {
        let arguments = [clock as usize, address_of(&event), address_for(&mut timer)];
        system::call(abi::__NR_timer_create, arguments)?;
        let arguments = [timer as usize, 0, address_of(&times)];
        system::call(abi::__NR_timer_settime, arguments).map(drop)
    }
}

/// Has the kernel turn each system call outside the launcher's code into a signal.
fn trace(launcher: &Launcher, control: &Control) -> Result<()> {
    type Handler = unsafe extern "C" fn(i32, &[usize; 3], &mut Interrupted);
    let action = |handler: Handler| Action {
        handler: handler as usize,
        flags: (abi::SA_SIGINFO | abi::SA_NODEFER | abi::SA_RESTORER) as usize,
        restorer: cpu::signal_return as *const () as usize,
        mask: 0,
    };
    let (_, segments) = Elf::headers(launcher.headers).map_err(|_| Errno::NOEXEC)?;
    let code = segments.first().ok_or(Errno::NOEXEC)?;
    let arguments = [
        PR_SET_SYSCALL_USER_DISPATCH as usize,
        PR_SYS_DISPATCH_ON as usize,
        address_of(launcher.headers),
        code.memory_size.get() as usize,
        address_of(&control.is_traced),
    ];
    system::swap_signal_mask(Some(&0));
    // SAFETY: the tracer is installed, and the selector stays for good.
    unsafe {
        action(on_system_call).install(abi::SIGSYS as usize)?;
        for signal in [
            abi::SIGSEGV,
            abi::SIGBUS,
            abi::SIGILL,
            abi::SIGFPE,
            abi::SIGXFSZ,
        ] {
            action(on_fault).install(signal as usize)?;
        }
        system::call(abi::__NR_prctl, arguments)?;
    }
    control.is_traced.store(1, Relaxed);
    Ok(())
}

/// `information` is the start of a `siginfo`.
unsafe extern "C" fn on_system_call(_: i32, information: &[usize; 3], call: &mut Interrupted) {
    // SAFETY: the tracer's own calls raise no signal, so nothing else is using it.
    let tracer = unsafe { Tracer::get() };
    if information[1] as u32 != abi::SYS_USER_DISPATCH {
        tracer.stop(format_args!("makes a system call that a sandbox forbids"));
    }
    calls::handle(tracer, call);
}

unsafe extern "C" fn on_fault(signal: i32, information: &[usize; 3], _: &mut Interrupted) {
    // Whatever crashes from here on leaves no core file. If that is refused, there is one.
    let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    // SAFETY: whatever was using the tracer never goes on.
    let tracer = unsafe { Tracer::get() };
    if signal as u32 == abi::SIGXFSZ {
        tracer.stop(format_args!("cannot be saved under `ulimit -f`"));
    }
    if (tracer.zone.guard..tracer.zone.top).contains(&information[2]) {
        tracer.stop(format_args!(
            "reads the arguments or the whole environment from native code"
        ));
    }
    tracer.stop(format_args!("crashes"))
}
