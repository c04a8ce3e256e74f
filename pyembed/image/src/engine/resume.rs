//! Turns this process into the one that an image holds.

use core::ffi::CStr;

use linux_raw_sys::{auxvec, general as abi};
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, MprotectFlags};

use super::layout::{Front, Header, Region, Source};
use super::log::{self, Item};
use super::system::{self, READ_WRITE, address_of};
use super::{clocks, debugger};
use crate::control::{Control, Phase};
use crate::cpu;
use crate::launcher::Launcher;
use crate::process::Process;

pub enum Refusal {
    /// The kernel would not have it.
    Failed(Errno),
    /// The runtime has found that this start is not one of the app.
    NotTheApp,
}

/// A process whose memory is the image's, and that has been accepted. It has had no effect yet.
pub struct Restored {
    stack_pointer: usize,
}

/// Leaves the process as it was if it fails.
///
/// # Safety
/// The image must be intact, its inputs unchanged, and nothing but the launcher may have run.
pub unsafe fn restore(
    launcher: &Launcher,
    process: Process,
    front: &Front,
    image: &OwnedFd,
) -> core::result::Result<Restored, Refusal> {
    let mut files = Files {
        image,
        paths: front.paths,
        program: None,
        last: None,
    };
    let undo = |regions: &[Region]| {
        for region in regions {
            // SAFETY: only the image's code could use the range, and it never runs again.
            unsafe { system::unmap(region.range()) };
        }
    };
    for (done, region) in front.regions.iter().enumerate() {
        if let Err(errno) = files.map(region) {
            undo(&front.regions[..done]);
            return Err(Refusal::Failed(errno));
        }
    }
    drop(files);
    // SAFETY: the memory is now that of the recorded process.
    let entered = unsafe { enter(launcher, process, front) };
    if entered.is_err() {
        set_thread_pointer(0);
        undo(front.regions);
    }
    entered
}

/// The files that regions come from.
struct Files<'a> {
    image: &'a OwnedFd,
    paths: &'a [u8],
    program: Option<OwnedFd>,
    /// A library's regions follow each other.
    last: Option<(u32, OwnedFd)>,
}

impl Files<'_> {
    fn map(&mut self, region: &Region) -> Result<()> {
        let open = |path| fs::open(path, OFlags::CLOEXEC, Mode::empty());
        let file = match region.source() {
            Source::Zeros => None,
            Source::Copy => return self.copy(region, MapFlags::empty()),
            // One growing mapping, as `pthread_getattr_np` expects of the main thread's.
            Source::Stack => return self.copy(region, MapFlags::GROWSDOWN),
            Source::Image => Some(self.image),
            Source::Program => match &mut self.program {
                Some(program) => Some(&*program),
                empty => Some(&*empty.insert(open(c"/proc/self/exe")?)),
            },
            Source::HostFile(offset) => match &mut self.last {
                Some((last, file)) if *last == offset => Some(&*file),
                other => {
                    let path = self.paths.get(offset as usize..).unwrap_or_default();
                    let path = CStr::from_bytes_until_nul(path).map_err(|_| Errno::INVAL)?;
                    Some(&other.insert((offset, open(path)?)).1)
                }
            },
        };
        let file = file.map(|file| (file.as_fd(), region.offset));
        system::map_at(region.range(), region.access(), MapFlags::empty(), file)
    }

    fn copy(&self, region: &Region, flags: MapFlags) -> Result<()> {
        system::map_at(region.range(), READ_WRITE, flags, None)?;
        let (start, length) = (region.start as *mut u8, region.range().len());
        // SAFETY: the range has just been mapped, and nothing else refers to it.
        unsafe {
            let memory = core::slice::from_raw_parts_mut(start, length);
            let mut filled = system::read_at(self.image, memory, region.offset);
            if region.access() != READ_WRITE {
                let access = MprotectFlags::from_bits_retain(region.access().bits());
                filled = filled.and_then(|()| mm::mprotect(start.cast(), length, access));
            }
            if filled.is_err() {
                system::unmap(region.range());
            }
            filled
        }
    }
}

fn set_thread_pointer(address: usize) {
    // SAFETY: the launcher has no thread-local data, and the kernel takes any address of the user's.
    unsafe { system::raw(abi::__NR_arch_prctl, [cpu::SET_THREAD_POINTER, address]) };
}

/// # Safety
/// The memory must be that of the recorded process.
unsafe fn enter(
    launcher: &Launcher,
    process: Process,
    front: &Front,
) -> core::result::Result<Restored, Refusal> {
    let header = front.header;
    // SAFETY: the caller vouches for the memory, in which the header says where these are.
    let (control, recorded) = unsafe {
        let control = &*(header.control as *const Control);
        (control, Process::new(header.first_stack as *mut usize))
    };
    control.phase.set(Phase::Resumed);
    clocks::connect(control, process.auxiliary(auxvec::AT_SYSINFO_EHDR));
    let shift = address_of(launcher.headers).wrapping_sub(header.launcher);
    debugger::restore(recorded, shift, header.debugger);
    set_thread_pointer(header.thread.pointer);
    // SAFETY: as above.
    unsafe {
        hand_over_stack(process, recorded, front);
        renew_canary(process, header);
        *(header.thread.id_address as *mut i32) = rustix::thread::gettid().as_raw_pid();
        let callbacks = control.callbacks.get();
        if !callbacks.is_some_and(|callbacks| (callbacks.accept)(process.stack)) {
            debugger::restore(recorded, 0, [0; 2]);
            return Err(Refusal::NotTheApp);
        }
        // This is the last step that can fail, and the first that cannot be taken back.
        if header.thread.sequences[0] != 0 {
            system::call(abi::__NR_rseq, header.thread.sequences).map_err(Refusal::Failed)?;
        }
    }
    Ok(Restored {
        stack_pointer: header.stack_pointer,
    })
}

/// Gives this process's arguments and auxiliary values to whatever has kept the recorded one's.
///
/// # Safety
/// The memory must be that of the `recorded` process.
unsafe fn hand_over_stack(process: Process, recorded: Process, front: &Front) {
    const RENEWED: [u32; 3] = [
        auxvec::AT_EXECFN,
        auxvec::AT_RANDOM,
        auxvec::AT_SYSINFO_EHDR,
    ];
    for [key, value] in recorded.auxiliary_vector() {
        if RENEWED.contains(&(*key as u32)) {
            *value = process.auxiliary(*key as u32);
        }
    }
    let count = process.argument_count();
    // SAFETY: both lists have that many entries, and the places are writable.
    unsafe {
        // This serves a holder that was not found, if it stops at a null.
        for place in 0..recorded.argument_count() {
            *recorded.argument_list().add(place) = *process.argument_list().add(place.min(count));
        }
        for place in front.places {
            *(place.list as *mut *mut usize) = process.argument_list();
            if place.count != 0 {
                *(place.count as *mut u32) = count as u32;
            }
        }
    }
}

/// Gives the stack protector a new value, in the frames that are live too. The pointer guard has to
/// stay, because exit handlers are stored mangled with it.
///
/// # Safety
/// The memory must be that of the recorded process.
unsafe fn renew_canary(process: Process, header: &Header) {
    // SAFETY: the kernel supplies random bytes, and these addresses are the thread's and its stack's.
    unsafe {
        let random = (process.auxiliary(auxvec::AT_RANDOM) as *const usize).read_unaligned();
        // As in glibc, a zero byte stops a string that overruns.
        let fresh = random & !0xff;
        let old = ((header.thread.pointer + cpu::CANARY_OFFSET) as *mut usize).replace(fresh);
        for address in (header.stack_pointer..header.first_stack).step_by(size_of::<usize>()) {
            let word = &mut *(address as *mut usize);
            if *word == old {
                *word = fresh;
            }
        }
    }
}

impl Restored {
    /// Does again what the recorded process did outside its memory. There is no way back.
    pub fn repeat_effects(&self, front: &Front) {
        let thread = &front.header.thread;
        // SAFETY: the memory is that of the recorded process, which made these very calls. It fared
        // no better if one fails.
        unsafe {
            let control = &*(front.header.control as *const Control);
            let mask = system::swap_signal_mask(Some(&u64::MAX));
            control.signal_mask.set(mask);
            system::raw(abi::__NR_set_tid_address, [thread.id_address]);
            if thread.robust_list[0] != 0 {
                system::raw(abi::__NR_set_robust_list, thread.robust_list);
            }
            for (place, action) in thread.actions.iter().enumerate() {
                if thread.changed_signals >> place & 1 == 1 {
                    let _ = action.install(place + 1);
                }
            }
        }
        for item in log::items(front.log) {
            if let Item::Warning(mut text) = item {
                // A warning that cannot be written is lost, as it is in a normal start.
                while let Ok(length @ 1..) = rustix::io::write(system::borrow(2), text) {
                    text = &text[length..];
                }
            }
        }
    }

    /// # Safety
    /// [`Self::repeat_effects`] must have been called.
    pub unsafe fn run(self) -> ! {
        // SAFETY: the memory is as it was saved.
        unsafe { cpu::resume(self.stack_pointer) }
    }
}
