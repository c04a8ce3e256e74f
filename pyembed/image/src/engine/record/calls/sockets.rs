//! Lets a library find out which sockets the host has. That reaches nobody, so each start can ask
//! again.

use linux_raw_sys::general::{__NR_bind, __NR_connect, __NR_socket};
use linux_raw_sys::net::{AF_INET, AF_INET6, AF_UNIX};
use rustix::fs;
use rustix::io::Errno;

use super::super::descriptors::Kind;
use super::super::tracer::Tracer;
use super::{Call, Verdict};
use crate::engine::question::{Question, Topic};
use crate::engine::system;

/// # Safety
/// As for [`super::judge`].
pub(super) unsafe fn judge(tracer: &mut Tracer, call: Call) -> Option<Verdict> {
    let [first, second, third, ..] = call.arguments;
    if call.number == __NR_socket {
        if !matches!(first as u32, AF_UNIX | AF_INET | AF_INET6) {
            return None;
        }
        // The higher bits of the type are flags of the descriptor.
        let kind = first & 0xffff | (second & 0xf) << 16 | (third & 0xffff) << 32;
        tracer.input(Question::of(Topic::Socket, kind));
        return Some(Verdict::Open(Kind::Socket(kind)));
    }
    let (__NR_bind | __NR_connect, Kind::Socket(kind)) =
        (call.number, tracer.descriptors.kind(first)?)
    else {
        return None;
    };
    // SAFETY: the caller vouches for the address.
    let name = unsafe { core::slice::from_raw_parts(second as *const u8, third as u32 as usize) };
    let is_local = kind as u32 & 0xffff == AF_UNIX;
    match (call.number, name.get(2..)?) {
        // Port zero is any that is free.
        (__NR_bind, [0, 0, ..]) if !is_local => {
            tracer.input(Question::about(Topic::Socket, name, kind));
            Some(Verdict::Make)
        }
        // glibc looks for a name service's daemon. The image holds for as long as there is none.
        (__NR_connect, path @ [b'/', ..]) if is_local => {
            let path = core::ffi::CStr::from_bytes_until_nul(path).ok()?;
            if !matches!(fs::stat(path), Err(Errno::NOENT)) {
                return None;
            }
            tracer.input(Question::about(Topic::Status, path.to_bytes_with_nul(), 0));
            Some(Verdict::Answer(system::failure(Errno::NOENT)))
        }
        _ => None,
    }
}
