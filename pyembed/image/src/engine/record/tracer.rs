//! The state of one pass, and the decisions about where it may be cut.

use core::fmt;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use linux_raw_sys::general as abi;
use rustix::io::Result;
use rustix::mm::MapFlags;
use rustix::process::Pid;
use zerocopy::FromZeros;

use super::super::layout::Thread;
use super::super::log::{self, Log};
use super::super::question::Question;
use super::super::system::{self, address_for};
use super::descriptors::Descriptors;
use super::pass::{self, Job};
use super::report::{Plan, Report};
use super::zone::Zone;
use crate::control::{Allowance, Control, Phase};
use crate::process::Process;
use crate::text::{Shown, Text};

const LOG_SIZE: usize = 1 << 20;
/// Enough for saving a process with the kernel's usual limit of mappings.
const SCRATCH_SIZE: usize = 32 << 20;
/// With more in use than this, the process has done more than import.
const MOST_KILOBYTES: i64 = 400 << 10;
/// Safe points are numbered from 1, and no import is this deep.
const REMEMBERED_POINTS: usize = 1 << 16;

static TRACER: AtomicPtr<Tracer> = AtomicPtr::new(core::ptr::null_mut());

/// What a tracer needs. It has to be allocated before the zone, or it would be saved.
pub struct Memory(&'static mut [u8]);

impl Memory {
    const FOR_TRACER: usize = size_of::<Tracer>().next_multiple_of(16);

    pub fn allocate() -> Result<Self> {
        let size = Self::FOR_TRACER + LOG_SIZE + SCRATCH_SIZE + 4 * REMEMBERED_POINTS;
        system::allocate(size, MapFlags::PRIVATE).map(Self)
    }
}

pub struct Tracer {
    pub job: &'static Job<'static>,
    pub plan: Plan,
    pub report: &'static mut Report,
    pub control: &'static Control,
    pub zone: Zone,
    pub recorded: Process,
    pub main_thread: Pid,
    pub log: Log<'static>,
    pub scratch: &'static mut [u8],
    pub thread: Thread,
    /// The signals that the process believes to be blocked.
    pub blocked: u64,
    pub descriptors: Descriptors,
    /// How many bytes of the zone's spare memory hold values.
    pub values_length: usize,
    pub has_started_threads: bool,
    pub module: Text<120>,
    /// The number of the last point that was offered.
    point: u32,
    /// How many modules had been imported at each point.
    modules: &'static mut [[u8; 4]],
    is_stopping: bool,
}

impl Tracer {
    pub fn install(
        job: &'static Job<'static>,
        plan: Plan,
        report: &'static mut Report,
        control: &'static Control,
        zone: Zone,
        recorded: Process,
        memory: Memory,
    ) -> &'static mut Self {
        let (place, rest) = memory.0.split_at_mut(Memory::FOR_TRACER);
        let (log, rest) = rest.split_at_mut(LOG_SIZE);
        let (scratch, modules) = rest.split_at_mut(SCRATCH_SIZE);
        let tracer = Self {
            job,
            plan,
            report,
            control,
            zone,
            recorded,
            main_thread: rustix::thread::gettid(),
            log: Log::within(log),
            scratch,
            thread: Thread::new_zeroed(),
            blocked: job.surroundings.signals.map_or(0, |it| it.blocked),
            descriptors: Descriptors::new(),
            values_length: 0,
            has_started_threads: false,
            module: Text::new_zeroed(),
            point: 0,
            modules: modules.as_chunks_mut().0,
            is_stopping: false,
        };
        let place = place.as_mut_ptr().cast::<Self>();
        TRACER.store(place, Relaxed);
        // SAFETY: the memory is aligned, large enough, and stays for good.
        unsafe {
            place.write(tracer);
            &mut *place
        }
    }

    /// # Safety
    /// It must have been installed, and no earlier reference may be used again.
    pub unsafe fn get() -> &'static mut Self {
        // SAFETY: the caller vouches for both.
        unsafe { &mut *TRACER.load(Relaxed) }
    }

    pub fn is_starting(&self) -> bool {
        self.control.phase.get() == Phase::Starting
    }

    /// Makes the image depend on the answer.
    pub fn input(&mut self, question: Question) {
        let point = self.report.last_safe_point;
        let added = self.log.ask(question, &self.job.surroundings, point);
        if added.is_err() {
            self.stop(format_args!("reads too much from its surroundings"));
        }
    }

    /// Whether the runtime allows one more call of this kind.
    pub fn allows(&self, kind: Allowance) -> bool {
        let mut allowed = self.control.allowed.get();
        let Some(left) = allowed[kind as usize].checked_sub(1) else {
            return false;
        };
        allowed[kind as usize] = left;
        self.control.allowed.set(allowed);
        true
    }

    /// Notes that Python could be saved here. Returns whether it is to be.
    pub fn offer(&mut self, modules: u32) -> bool {
        self.point += 1;
        let Some(place) = self.modules.get_mut(self.point as usize) else {
            self.stop(format_args!("imports without end"));
        };
        *place = modules.to_ne_bytes();
        if peak_kilobytes() > MOST_KILOBYTES {
            self.stop(format_args!("uses over {} MiB", MOST_KILOBYTES >> 10));
        }
        let is_planned = self.plan.cut == Some(self.point);
        if let Some(blocker) = self.blocker() {
            if self.report.blocker.is_empty() {
                (self.report.blocker, self.report.module) = (blocker, self.module);
            }
            if is_planned {
                system::exit(1);
            }
            return false;
        }
        self.report.blocker = Text::new_zeroed();
        self.report.module = self.module;
        (self.report.last_safe_point, self.report.modules) = (self.point, modules);
        is_planned
    }

    /// What the process has changed outside its memory, and may yet change back.
    pub fn blocker(&self) -> Option<Text<376>> {
        let inherited = self.job.surroundings.signals.map_or(0, |it| it.blocked);
        if self.blocked != inherited {
            return Some(Text::of(format_args!("leaves signals blocked")));
        }
        self.descriptors.blocker()
    }

    /// Ends the pass. What the process was about to do has not been done.
    pub fn stop(&mut self, cause: fmt::Arguments) -> ! {
        if core::mem::replace(&mut self.is_stopping, true) {
            system::exit(1);
        }
        self.control.is_traced.store(0, Relaxed);
        self.report.cause = Text::of(cause);
        if self.report.blocker.is_empty() {
            self.report.module = self.module;
        }
        if self.plan.cut.is_none() && !self.retreat_from_changes() {
            self.locate();
        }
        system::exit(0)
    }

    /// An input that has changed within one pass would make every start miss. This moves the cut
    /// before it, and returns whether there was one.
    fn retreat_from_changes(&mut self) -> bool {
        let Some((input, point)) = log::first_change(self.log.bytes(), &self.job.surroundings)
        else {
            return false;
        };
        self.report.blocker = Text::of(format_args!("reads {input}, which keeps changing"));
        self.report.module = Text::of(format_args!("import"));
        self.report.last_safe_point = point;
        self.report.modules = u32::from_ne_bytes(self.modules[point as usize]);
        true
    }

    /// The runtime may be in no state to answer, so this comes last and has little time.
    fn locate(&mut self) {
        if let Some(callbacks) = self.control.callbacks.get()
            && rustix::thread::gettid() == self.main_thread
            && pass::kill_after(abi::CLOCK_MONOTONIC, 1).is_ok()
        {
            // SAFETY: the runtime lends the text for as long as the process lives.
            let line = unsafe { (callbacks.locate)().bytes() };
            self.report.line = Text::of(format_args!("{}", Shown(line)));
        }
    }
}

fn peak_kilobytes() -> i64 {
    const MAXIMUM_RESIDENT: usize = 4;
    let mut usage = [0i64; 18];
    let arguments = [abi::RUSAGE_SELF as usize, address_for(&mut usage)];
    // SAFETY: the kernel writes one `rusage`, and cannot fail.
    unsafe { system::raw(abi::__NR_getrusage, arguments) };
    usage[MAXIMUM_RESIDENT]
}
