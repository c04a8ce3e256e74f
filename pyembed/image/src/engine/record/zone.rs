//! Lays out a recorded process at addresses that any later process will have free.
//!
//! The kernel hands out the highest free range. With all above the zone taken, every mapping lands
//! inside it, `ld.so`'s too. What lies above is the recorder's own, and is not saved.

use core::ffi::CStr;
use core::ops::Range;

use linux_raw_sys::{auxvec, general as abi};
use pyembed_format::elf::{Elf, PT_LOAD};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::super::system::{self, READ_WRITE, address_of};
use crate::control::{AT_CONTROL, Control};
use crate::cpu::{self, PAGE};
use crate::process::Process;

const SIZE: usize = 64 << 30;
/// The stack is at the bottom, with this much room to grow.
const STACK_ROOM: usize = 4 << 30;
const FIRST_STACK_SIZE: usize = 512 << 10;
/// For the control block and the values that the recorded process is given.
const SHARED_SIZE: usize = 256 << 10;
/// The number of arguments that a recorded process seems to have. It is an unusual one, so that
/// copies of it can be found.
pub const ARGUMENT_COUNT: usize = 251;
/// No variable's name is like it, and it is long enough for any `getenv` to see that.
const TRAP: [u8; 256] = [1; 256];

pub struct Zone {
    /// All that is saved lies below this.
    pub top: usize,
    pub stack_top: usize,
    /// The launcher's headers and the bundle, mapped again.
    pub launcher: usize,
    vdso: usize,
    /// An inaccessible page, at which the arguments point and into which the trap runs.
    pub guard: usize,
}

impl Zone {
    /// `random` chooses where it is.
    pub fn create(random: usize, launcher_headers: &[u8]) -> Result<Self> {
        let choices = (cpu::EMPTY_ADDRESSES.len() - SIZE) / PAGE;
        let bottom = cpu::EMPTY_ADDRESSES.start + random % choices * PAGE;
        let (top, stack_top) = (bottom + SIZE, bottom + STACK_ROOM);
        reserve_above(top)?;
        let stack = stack_top - FIRST_STACK_SIZE..stack_top;
        system::map_at(stack, READ_WRITE, MapFlags::GROWSDOWN, None)?;

        let file = fs::open(c"/proc/self/exe", OFlags::CLOEXEC, Mode::empty())?;
        let vdso = top - (PAGE + SHARED_SIZE + PAGE);
        let guard = top - PAGE;
        let offset = (cpu::vdso() - address_of(launcher_headers)) as u64;
        let code = ProtFlags::READ | ProtFlags::EXEC;
        let plain = MapFlags::empty();
        system::map_at(vdso..vdso + PAGE, code, plain, Some((file.as_fd(), offset)))?;
        system::map_at(vdso + PAGE..top, READ_WRITE, plain, None)?;
        // SAFETY: both pages have just been mapped.
        unsafe {
            ((guard - TRAP.len()) as *mut [u8; TRAP.len()]).write(TRAP);
            mm::mprotect(guard as _, PAGE, MprotectFlags::empty())?;
        }
        Ok(Self {
            top,
            stack_top,
            launcher: map_launcher(launcher_headers, file.as_fd(), vdso)?,
            vdso,
            guard,
        })
    }

    /// The page after the stand-in vDSO, as that expects.
    pub fn control(&self) -> *mut Control {
        (self.vdso + PAGE) as *mut Control
    }

    pub fn trap(&self) -> usize {
        self.guard - TRAP.len()
    }

    /// What is left for values.
    pub fn spare(&self) -> Range<usize> {
        self.control() as usize + size_of::<Control>()..self.trap()
    }

    /// Builds the stack that the recorded process starts on. It has none of the arguments, and only
    /// those variables that are read unseen, so that no others get into the image.
    pub fn first_stack(&self, real: Process) -> Result<Process> {
        // glibc 2.36 reads past the end of `GLIBC_TUNABLES`.
        let mut strings = Strings {
            top: self.stack_top - 256,
            bottom: self.stack_top - FIRST_STACK_SIZE / 2,
        };
        let variables = real.variables_read_unseen().count();
        let auxiliary = real.auxiliary_vector();
        let words = 1 + (ARGUMENT_COUNT + 1) + (variables + 1) + 2 * (auxiliary.len() + 2);
        let size = real
            .variables_read_unseen()
            .map(|entry| entry.count_bytes() + 1);
        let size = size.sum::<usize>() + 3 * abi::PATH_MAX as usize;
        let start = (strings.top - size - words * size_of::<usize>()) & !15;
        if start < strings.bottom {
            return Err(Errno::TOOBIG);
        }
        strings.bottom = start + words * size_of::<usize>();

        let mut next = start as *mut usize;
        // SAFETY: there is room for that many words in the stack, which holds zeros.
        let mut push = |word: usize| unsafe {
            next.write(word);
            next = next.add(1);
        };
        push(ARGUMENT_COUNT);
        push(strings.add_text(real.argument(0).unwrap_or_default())?);
        (1..ARGUMENT_COUNT).for_each(|_| push(self.guard));
        push(0);
        for entry in real.variables_read_unseen() {
            push(strings.add_text(entry)?);
        }
        push(0);
        for &mut [key, value] in auxiliary {
            push(key);
            push(match key as u32 {
                auxvec::AT_SYSINFO_EHDR => self.vdso,
                auxvec::AT_EXECFN | auxvec::AT_PLATFORM => {
                    // SAFETY: the kernel gives a string.
                    strings.add_text(unsafe { CStr::from_ptr(value as _) })?
                }
                // SAFETY: the kernel gives so many bytes.
                auxvec::AT_RANDOM => strings.add(unsafe { &*(value as *const [u8; 16]) })?,
                _ => value,
            });
        }
        push(AT_CONTROL);
        push(self.control() as usize);
        // SAFETY: it is laid out as the kernel does it.
        Ok(unsafe { Process::new(start as *mut usize) })
    }
}

/// The free memory at the top of the stack.
struct Strings {
    bottom: usize,
    top: usize,
}

impl Strings {
    fn add(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.top - self.bottom < bytes.len() {
            return Err(Errno::TOOBIG);
        }
        self.top -= bytes.len();
        // SAFETY: that part of the stack is mapped and unused.
        unsafe { (self.top as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(self.top)
    }

    fn add_text(&mut self, text: &CStr) -> Result<usize> {
        self.add(text.to_bytes_with_nul())
    }
}

/// Takes every free page from `top` on, in ever smaller pieces.
fn reserve_above(top: usize) -> Result<()> {
    let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
    let mut first_below = 0;
    for power in (PAGE.ilog2()..=top.ilog2()).rev() {
        let size = 1 << power;
        // SAFETY: the kernel chooses a free range, and one that is given back has not been used.
        unsafe {
            let anywhere = core::ptr::null_mut();
            while let Ok(start) = mm::mmap_anonymous(anywhere, size, ProtFlags::empty(), flags) {
                if (start as usize) < top {
                    first_below = start as usize;
                    system::unmap(first_below..first_below + size);
                    break;
                }
            }
        }
    }
    // Under a limit on the address space, or another layout, the next page is not the zone's last.
    if first_below != top - PAGE {
        return Err(Errno::NOMEM);
    }
    Ok(())
}

/// Maps the launcher's first page and its last segment, which is the bundle, to end before `end`.
/// Returns the address of the former.
fn map_launcher(headers: &[u8], file: BorrowedFd, end: usize) -> Result<usize> {
    let (_, segments) = Elf::headers(headers).map_err(|_| Errno::NOEXEC)?;
    let mut loads = segments.iter().filter(|segment| segment.kind == PT_LOAD);
    let (Some(first), Some(bundle)) = (loads.next(), loads.next_back()) else {
        return Err(Errno::NOEXEC);
    };
    let distance = (bundle.address.get() - first.address.get()) as usize;
    let length = (bundle.file_size.get() as usize).next_multiple_of(PAGE);
    let base = end - length - distance;
    let (access, plain) = (ProtFlags::READ, MapFlags::empty());
    system::map_at(base..base + PAGE, access, plain, Some((file, 0)))?;
    let place = Some((file, bundle.offset.get()));
    system::map_at(base + distance..end, access, plain, place)?;
    // Whatever filled the gap would lie above the bundle, where debuggers expect none of its code.
    let gap = base + PAGE..base + distance;
    system::map_at(gap, ProtFlags::empty(), plain, None)?;
    Ok(base)
}
