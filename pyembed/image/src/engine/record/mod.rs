//! Records an image, in two passes. The first runs the app until it is about to do something that
//! no image can stand for, and notes the last safe point before that. The second stops there and
//! saves itself. Neither has any effect outside its own memory.

mod background;
mod calls;
mod descriptors;
mod maps;
mod pass;
mod paths;
mod regions;
mod report;
mod save;
mod services;
mod signals;
mod tracer;
mod zone;

use core::fmt;

use rustix::io::Errno;
use rustix::mm::MapFlags;
use zerocopy::{FromBytes, FromZeros};

use super::layout::Explanation;
use super::question::Surroundings;
use super::shelf::{Key, Shelf, Workbench};
use super::streams::{Replies, Streams};
use super::system;
use crate::launcher::Launcher;
use crate::process::Process;
use crate::text::say;
use pass::Job;
use report::{Ending, Plan, Report};

enum Failure {
    NoStore,
    System(Errno),
    /// No image came of the pass that made this report.
    Ended(&'static Report),
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::System(errno)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoStore => out.write_str(
                "no private directory can be written to; set `XDG_CACHE_HOME` to one of this user's",
            ),
            Self::System(errno) => {
                let code = errno.raw_os_error();
                write!(out, "a system call failed (errno {code}), as on a full disk or in a sandbox")
            }
            Self::Ended(report) => Ending(report).fmt(out),
        }
    }
}

/// Records, and says how that went. Returns the exit status.
pub fn now(launcher: &Launcher, process: Process, key: &Key) -> u8 {
    let record = || {
        let surroundings = remember(process)?;
        let shelf = Shelf::create(process, key).ok_or(Failure::NoStore)?;
        record(launcher, surroundings, &shelf.workbench(true)?)
    };
    match record() {
        Ok(explanation) => {
            say!("start-up image: recorded: {explanation}");
            0
        }
        Err(failure) => {
            say!("error: no start-up image was recorded: {failure}");
            1
        }
    }
}

/// Leaves a process behind that records once the app is under way. Returns what it has done, as a
/// sentence.
pub fn later(launcher: &Launcher, process: Process, key: &Key) -> &'static str {
    if background::would_be_adopted() {
        return "this process would have to reap a recorder, so only `PYEMBED_IMAGE=record` records";
    }
    let started = background::start(|app| -> Result<(), Failure> {
        let surroundings = remember(process)?;
        let app = background::detach(app)?;
        let shelf = Shelf::create(process, key).ok_or(Failure::NoStore)?;
        let workbench = shelf.workbench(false)?;
        if workbench.ledger().may_record(system::now()[0]) {
            workbench.note_attempt()?;
            app.let_start();
            record(launcher, surroundings, &workbench)?;
        }
        Ok(())
    });
    match started {
        Ok(()) => "one is being recorded",
        Err(_) => "no process could be started to record one",
    }
}

/// Notes what a recorder is about to change for itself.
fn remember(process: Process) -> rustix::io::Result<Surroundings> {
    let memory = system::allocate(size_of::<Replies>(), MapFlags::PRIVATE)?;
    let replies = memory.as_mut_ptr().cast::<Replies>();
    // SAFETY: the memory is aligned, large enough, and stays for good.
    let replies = unsafe {
        replies.write(Replies::ask());
        &*replies
    };
    Ok(Surroundings {
        process,
        streams: Streams::Remembered(replies),
        signals: Some(signals::inherited()),
    })
}

fn record(
    launcher: &Launcher,
    surroundings: Surroundings,
    workbench: &Workbench,
) -> Result<Explanation, Failure> {
    let mut job = Job::new(launcher, surroundings)?;
    let mut last_failure = None;
    for is_careful in [false, true] {
        let mut plan = Plan {
            cut: None,
            is_careful,
        };
        let found = run(&job, plan)?;
        if found.last_safe_point == 0 {
            return Err(Failure::Ended(found));
        }
        plan.cut = Some(found.last_safe_point);
        job.explanation = found.explain();
        let file = job.file.insert(workbench.new_file()?);
        let file = rustix::io::dup(file)?;
        let saved = run(&job, plan)?;
        if saved.is_saved != 0 {
            workbench.shelve(&file)?;
            return Ok(job.explanation);
        }
        workbench.drop_file()?;
        last_failure = Some(Failure::Ended(saved));
    }
    Err(last_failure.unwrap_or(Failure::NoStore))
}

/// Runs one pass to its end.
fn run(job: &Job, plan: Plan) -> Result<&'static Report, Failure> {
    let memory = system::allocate(size_of::<Report>(), MapFlags::SHARED)?;
    let report = Report::mut_from_bytes(memory).map_err(|_| Errno::INVAL)?;
    report.zero();
    match system::fork()? {
        Some(child) => system::wait(child)?,
        None => pass::run(job, plan, report),
    }
    // The child has written it behind the compiler's back.
    Ok(core::hint::black_box(report))
}
