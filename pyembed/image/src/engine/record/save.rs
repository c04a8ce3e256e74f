//! Writes a recorded process to its image.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use rustix::fd::OwnedFd;
use rustix::io::{Errno, Result};
use rustix::mm::{self, MapFlags, ProtFlags};
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use super::super::layout::{self, Front, Header, MAGIC, Place, Region, Source};
use super::super::question::{Question, Topic};
use super::super::system::{self, READ_WRITE, address_of};
use super::super::{debugger, log};
use super::maps::{self, Mapping};
use super::regions::{List, Survey};
use super::tracer::Tracer;
use super::zone::ARGUMENT_COUNT;
use crate::cpu::PAGE;

const MOST_REGIONS: usize = 1 << 15;
const MOST_PLACES: usize = 1 << 10;
const PATHS_SIZE: usize = 1 << 20;

/// Ends the process.
pub fn run(tracer: &mut Tracer, stack_pointer: usize) -> ! {
    tracer.control.is_traced.store(0, Relaxed);
    if let Some(blocker) = tracer.blocker() {
        tracer.stop(format_args!("{blocker}"));
    }
    if tracer.has_started_threads && !is_left_alone(tracer.scratch) {
        tracer.stop(format_args!("starts threads that do not stop"));
    }
    if let Err(errno) = save(tracer, stack_pointer) {
        let code = errno.raw_os_error();
        tracer.stop(format_args!("cannot be saved (errno {code})"));
    }
    tracer.report.is_saved = 1;
    system::exit(0)
}

/// Whether this is the only thread. One that has been joined is listed for a moment longer.
fn is_left_alone(buffer: &mut [u8]) -> bool {
    const ALONE: &[u8] = b"\nThreads:\t1\n";
    let millisecond = rustix::thread::Timespec {
        tv_sec: 0,
        tv_nsec: 1_000_000,
    };
    (0..200).any(|_| {
        // No signal is handled that would cut it short.
        let _ = rustix::thread::nanosleep(&millisecond);
        maps::read(c"/proc/self/status", buffer)
            .is_ok_and(|status| status.windows(ALONE.len()).any(|text| text == ALONE))
    })
}

fn take<T: FromBytes + IntoBytes + zerocopy::Immutable>(
    scratch: &mut &'static mut [u8],
    count: usize,
) -> Result<&'static mut [T]> {
    let (taken, rest) = <[T]>::mut_from_prefix_with_elems(core::mem::take(scratch), count)
        .map_err(|_| Errno::NOMEM)?;
    *scratch = rest;
    Ok(taken)
}

fn save(tracer: &mut Tracer, stack_pointer: usize) -> Result<()> {
    let mut scratch = core::mem::take(&mut tracer.scratch);
    let mut places = List::within(take(&mut scratch, MOST_PLACES)?);
    let regions = take(&mut scratch, MOST_REGIONS)?;
    let mut survey = Survey::new(regions, take(&mut scratch, PATHS_SIZE)?)?;
    let stack_top = tracer.zone.stack_top;
    for line in maps::read(c"/proc/self/maps", scratch)?.split(|&byte| byte == b'\n') {
        if line.is_empty() {
            continue;
        }
        let mapping = Mapping::parse(line).ok_or(Errno::INVAL)?;
        if mapping.range.end == stack_top {
            let live = stack_pointer / PAGE * PAGE..stack_top;
            survey.push(live, READ_WRITE, Source::Stack, 0)?;
        } else if mapping.range.start < tracer.zone.top {
            survey.add(&mapping)?;
        }
    }
    let (regions, paths) = (survey.regions.items(), &*survey.paths.items());
    for path in paths.split_inclusive(|&byte| byte == 0) {
        tracer.input(Question::about(Topic::Status, path, 0));
    }
    if let Some((input, _)) = log::first_change(tracer.log.bytes(), &tracer.job.surroundings) {
        let input = crate::text::Text::<300>::of(format_args!("{input}"));
        tracer.stop(format_args!("reads {input}, which has just changed"));
    }
    find_arguments(
        regions,
        tracer.recorded.argument_list() as usize,
        &mut places,
    )?;

    let mut header = Header {
        magic: MAGIC,
        bundle_id: tracer.job.launcher.bundle_id,
        created: system::now()[0],
        region_count: regions.len() as u64,
        place_count: places.items().len() as u64,
        log_length: tracer.log.bytes().len() as u64,
        paths_length: paths.len() as u64,
        launcher: address_of(tracer.job.launcher.headers),
        control: address_of(tracer.control),
        first_stack: tracer.recorded.stack as usize,
        stack_pointer,
        debugger: debugger::save(tracer.recorded),
        thread: tracer.thread,
        explanation: tracer.job.explanation,
        ..Header::new_zeroed()
    };
    let (places, log) = (&*places.items(), tracer.log.bytes());
    let length = front(&header, regions, places, log, paths).length();
    header.pages_offset = length.next_multiple_of(PAGE) as u64;
    let file = tracer.job.file.as_ref().ok_or(Errno::BADF)?;
    header.file_length = write_pages(file, regions, header.pages_offset)?;
    let mut offset = 0;
    for part in front(&header, regions, places, log, paths).parts() {
        system::write_at(file, part, offset)?;
        offset += part.len() as u64;
    }
    write_checksums(file, &header)
}

fn front<'a>(
    header: &'a Header,
    regions: &'a [Region],
    places: &'a [Place],
    log: &'a [u8],
    paths: &'a [u8],
) -> Front<'a> {
    Front {
        header,
        regions,
        places,
        log,
        paths,
    }
}

/// libc keeps the arguments for the constructors of libraries, and those of Rust keep them too.
fn find_arguments(regions: &[Region], list: usize, places: &mut List<Place>) -> Result<()> {
    for region in regions {
        if region.source() != Source::Image || !region.access().contains(READ_WRITE) {
            continue;
        }
        let range = region.range();
        for address in range.clone().step_by(size_of::<usize>()) {
            // SAFETY: the region is mapped and readable, and no other thread runs.
            if unsafe { *(address as *const usize) } != list {
                continue;
            }
            let mut beside = [-8, -4, 8, 12, -16, 16]
                .map(|distance| address.wrapping_add_signed(distance))
                .into_iter();
            let count = beside.find(|&other| {
                // SAFETY: as above.
                range.contains(&other) && unsafe { *(other as *const u32) } == ARGUMENT_COUNT as u32
            });
            places.add(&[Place {
                list: address,
                count: count.unwrap_or(0),
            }])?;
        }
    }
    Ok(())
}

/// Notes in each region where its pages went. Returns where they end.
fn write_pages(file: &OwnedFd, regions: &mut [Region], mut offset: u64) -> Result<u64> {
    for region in regions.iter_mut().filter(|region| region.is_in_image()) {
        region.offset = offset;
        // SAFETY: the region is mapped and readable. Only the kernel reads it.
        let bytes = unsafe { core::slice::from_raw_parts(region.start as _, region.range().len()) };
        system::write_at(file, bytes, offset)?;
        offset += bytes.len() as u64;
    }
    Ok(offset)
}

fn write_checksums(file: &OwnedFd, header: &Header) -> Result<()> {
    let (length, anywhere) = (header.file_length as usize, core::ptr::null_mut());
    // SAFETY: the kernel chooses a free range. Each part is read only after it has been written.
    let read = |start: usize, end: usize| unsafe {
        let mapped = mm::mmap(anywhere, length, ProtFlags::READ, MapFlags::SHARED, file, 0)?;
        let bytes = core::slice::from_raw_parts(mapped.cast::<u8>(), length);
        Result::Ok(&bytes[start..end])
    };
    let pages = layout::checksum(read(header.pages_offset as usize, length)?);
    let place = offset_of!(Header, pages_checksum) as u64;
    system::write_at(file, pages.as_bytes(), place)?;
    let front = layout::front_checksum(read(0, header.pages_offset as usize)?);
    let place = offset_of!(Header, front_checksum) as u64;
    system::write_at(file, front.ok_or(Errno::INVAL)?.as_bytes(), place)
}
