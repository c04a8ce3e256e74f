//! Decides on a system call whose descriptor the recorded process has inherited.

use linux_raw_sys::general::*;

use super::super::descriptors::Kind;
use super::super::tracer::Tracer;
use super::{Call, Verdict};
use crate::control::Allowance;
use crate::engine::question::{Question, Topic};
use crate::engine::streams::{self, Query};

/// # Safety
/// As for [`super::judge`].
pub(super) unsafe fn judge(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [stream, second, third, ..] = call.arguments;
    let stream = stream as u32 as usize;
    if stream >= streams::COUNT {
        return None;
    }
    let query = match call.number {
        // The runtime opens CPython's streams again when it is resumed.
        __NR_fstat | __NR_newfstatat | __NR_statx | __NR_fcntl if tracer.is_starting() => {
            return Some(Verdict::Make);
        }
        // Standard output is not repeated, since how it is buffered depends on where it leads.
        __NR_write if stream == 2 => {
            // SAFETY: the caller vouches for the buffer.
            let text = unsafe { core::slice::from_raw_parts(second as *const u8, third) };
            if tracer.log.warn(text).is_err() {
                tracer.stop(format_args!("writes too much to standard error"));
            }
            return Some(Verdict::Answer(third as isize));
        }
        __NR_fcntl if second as u32 == F_DUPFD_CLOEXEC && tracer.allows(Allowance::StreamCopy) => {
            return Some(Verdict::Open(Kind::StreamCopy));
        }
        __NR_fstat | __NR_newfstatat if tracer.allows(Allowance::StreamLength) => {
            let place = if call.number == __NR_fstat {
                second
            } else {
                third
            };
            // SAFETY: the caller vouches for the buffer.
            unsafe { (place as *mut stat).write(status_of(tracer, stream)) };
            return Some(Verdict::Answer(0));
        }
        __NR_lseek if second == 0 && third as u32 == SEEK_CUR => Query::Position,
        __NR_ioctl => Query::of_ioctl(second as u32)?,
        _ => return None,
    };
    let reply = tracer.job.surroundings.streams.reply(query, stream);
    if !tracer.is_starting() {
        // A pipe, a file and `/dev/null` do not all refuse with the same error.
        tracer.input(match query != Query::Position && reply.result < 0 {
            true => Question::of(Topic::Terminal, stream),
            false => Question::of(Topic::Stream, query.about(stream)),
        });
    }
    if let written @ [_, ..] = reply.written() {
        // SAFETY: the caller vouches for the buffer.
        unsafe { (third as *mut u8).copy_from(written.as_ptr(), written.len()) };
    }
    Some(Verdict::Answer(reply.result))
}

/// Makes the image depend on whether the stream is a regular file, and on its length if so.
fn status_of(tracer: &mut Tracer, stream: usize) -> stat {
    tracer.input(Question::of(Topic::Stream, Query::Length.about(stream)));
    let length = tracer
        .job
        .surroundings
        .streams
        .reply(Query::Length, stream)
        .result;
    // SAFETY: it consists of numbers.
    let mut status: stat = unsafe { core::mem::zeroed() };
    status.st_mode = if length < 0 { S_IFIFO } else { S_IFREG };
    status.st_size = length.max(0) as _;
    status
}
