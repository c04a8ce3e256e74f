//! Finds an image that fits this start and resumes it, or has one recorded.

#![expect(
    clippy::large_enum_variant,
    clippy::result_large_err,
    reason = "there is no allocator"
)]

mod clocks;
mod debugger;
mod layout;
mod ledger;
mod log;
mod question;
mod record;
mod resume;
mod shelf;
mod streams;
mod system;

use rustix::fs::{self, FileType};

use crate::launcher::Launcher;
use crate::process::Process;
use crate::request::Request;
use crate::text::{Text, say};
use question::Surroundings;
use resume::{Refusal, Restored};
use shelf::{Fault, Key, Shelf};
use streams::Streams;

/// Why no image was resumed.
enum Miss {
    /// A new image might be. The text is about the one that was used last.
    Curable(Text<504>),
    NotTheApp,
}

/// What rules images out for this start, if anything does.
pub fn obstacle(process: Process) -> Option<&'static str> {
    for name in [&b"LD_PRELOAD"[..], b"LD_AUDIT", b"LD_DEBUG", b"LD_PROFILE"] {
        if process
            .variable(name)
            .is_some_and(|value| !value.is_empty())
        {
            return Some("a variable has `ld.so` load or trace libraries");
        }
    }
    let is_usual = |stream| {
        fs::fstat(system::borrow(stream))
            .is_ok_and(|status| FileType::from_raw_mode(status.st_mode) != FileType::Directory)
    };
    if !(0..streams::COUNT).all(is_usual) {
        return Some("a standard stream is closed, or is a directory");
    }
    None
}

/// # Safety
/// Nothing but the launcher may have run in this process.
pub unsafe fn start(launcher: &Launcher, process: Process, request: Request) -> Option<u8> {
    // The launcher explains a missing `/proc`.
    let key = Key::of(launcher.bundle_id).ok()?;
    if request == Request::Record {
        return Some(record::now(launcher, process, &key));
    }
    let explains = request == Request::Explain;
    let mut shelf = Shelf::find(process, &key);
    let miss = match &mut shelf {
        // SAFETY: the caller vouches for the moment.
        Some(shelf) => unsafe { restore_any(launcher, process, shelf, explains) },
        None => Err(Miss::Curable(Text::of(format_args!("there is none")))),
    };
    let may_record = shelf.is_none_or(|shelf| shelf.ledger.may_record(system::now()[0]));
    let reason = match miss {
        // SAFETY: `restore_any` has repeated the effects.
        Ok(restored) => unsafe { restored.run() },
        Err(Miss::NotTheApp) => return None,
        Err(Miss::Curable(reason)) => reason,
    };
    let next = match may_record {
        true => record::later(launcher, process, &key),
        false => "recording has paused, since recent attempts gave no image that was used",
    };
    if explains {
        say!("start-up image: miss: {reason}; {next}");
    }
    None
}

/// # Safety
/// Nothing but the launcher may have run in this process.
unsafe fn restore_any(
    launcher: &Launcher,
    process: Process,
    shelf: &mut Shelf,
    explains: bool,
) -> Result<Restored, Miss> {
    let mut first_reason = None;
    for place in shelf.ledger.by_last_use() {
        // SAFETY: the caller vouches for the moment.
        let reason = match unsafe { restore(launcher, process, shelf, place, explains) } {
            Ok(restored) => return Ok(restored),
            Err(Unfit::NotTheApp) => return Err(Miss::NotTheApp),
            Err(Unfit::Faulty(Fault::Absent)) => continue,
            Err(Unfit::Faulty(fault)) => {
                shelf.discard(place);
                let state = match fault {
                    Fault::Expired => "had expired",
                    Fault::Untrusted => "was not this user's and this program's alone",
                    Fault::Damaged | Fault::Absent => "was damaged",
                };
                Text::of(format_args!("the image {state}, and has been discarded"))
            }
            Err(Unfit::Other(reason)) => reason,
        };
        first_reason.get_or_insert(reason);
    }
    let none = || Text::of(format_args!("there is none"));
    Err(Miss::Curable(first_reason.unwrap_or_else(none)))
}

/// Why one image was not resumed.
enum Unfit {
    Faulty(Fault),
    NotTheApp,
    Other(Text<504>),
}

/// # Safety
/// Nothing but the launcher may have run in this process.
unsafe fn restore(
    launcher: &Launcher,
    process: Process,
    shelf: &mut Shelf,
    place: usize,
    explains: bool,
) -> Result<Restored, Unfit> {
    let now = system::now()[0];
    let image = shelf.open(place).map_err(Unfit::Faulty)?;
    let front = image
        .front(launcher.bundle_id, now)
        .map_err(Unfit::Faulty)?;
    let surroundings = Surroundings {
        process,
        streams: Streams::Open,
        signals: None,
    };
    if let Some((input, _)) = log::first_change(front.log, &surroundings) {
        return Err(Unfit::Other(Text::of(format_args!("{input} has changed"))));
    }
    if !shelf.has_intact_pages(place, &image, &front) {
        return Err(Unfit::Faulty(Fault::Damaged));
    }
    // SAFETY: the image has passed every check, and the caller vouches for the moment.
    let restored = match unsafe { resume::restore(launcher, process, &front, &image.file) } {
        Ok(restored) => restored,
        Err(Refusal::NotTheApp) => return Err(Unfit::NotTheApp),
        Err(Refusal::Failed(errno)) => {
            let code = errno.raw_os_error();
            let reason = format_args!("the kernel refused to restore it (errno {code})");
            return Err(Unfit::Other(Text::of(reason)));
        }
    };
    shelf.note_use(place, now);
    if explains {
        say!("start-up image: hit: {}", front.header.explanation);
    }
    restored.repeat_effects(&front);
    Ok(restored)
}
