//! Keeps large copies off the offsets at which some AMD processors are twenty times slower.
//!
//! On Zen 3, `rep movsb`, which both `memcpy` and the kernel use, crawls when the destination's
//! offset in its page is a few bytes past the source's. Such a copy goes by way of a buffer that is
//! far from both.

use std::mem::MaybeUninit;

use super::Sink;
use crate::system::Result;

/// The processor compares this many of the addresses' low bits, whatever the size of a page.
const PERIOD: usize = 4096;
/// How much goes through the buffer at a time.
const STEP: usize = 2 * PERIOD;

fn is_slow(source: usize, destination: usize, length: usize) -> bool {
    length >= PERIOD / 2 && (1..32).contains(&(destination.wrapping_sub(source) % PERIOD))
}

/// Copies `source` to the start of `destination`, which must be at least as long.
pub fn copy(source: &[u8], destination: &mut [MaybeUninit<u8>]) -> Result<()> {
    let address = destination.as_ptr().addr();
    let mut rest = destination;
    pass_on(source, address, &mut |part| {
        let (next, after) = std::mem::take(&mut rest).split_at_mut(part.len());
        // SAFETY: the lengths are equal, and a shared and an exclusive slice cannot overlap.
        unsafe {
            part.as_ptr()
                .copy_to_nonoverlapping(next.as_mut_ptr().cast(), part.len());
        }
        rest = after;
        Ok(())
    })
}

/// Gives `source` to a `sink` that copies it to `destination`, an address or a place in a file.
pub fn pass_on(source: &[u8], destination: usize, sink: Sink) -> Result<()> {
    if is_slow(source.as_ptr().addr(), destination, source.len()) {
        pass_through_buffer(source, destination, sink)
    } else {
        sink(source)
    }
}

#[cold]
fn pass_through_buffer(source: &[u8], destination: usize, sink: Sink) -> Result<()> {
    super::scratch::with(|scratch| {
        let room = scratch.output.as_mut_ptr().cast::<u8>();
        let padding = destination
            .wrapping_add(PERIOD / 2)
            .wrapping_sub(room.addr())
            % PERIOD;
        for part in source.chunks(STEP) {
            // SAFETY: the scratch memory holds a period and a step, and what is read of it has
            // just been written.
            sink(unsafe {
                let buffer = room.add(padding);
                part.as_ptr().copy_to_nonoverlapping(buffer, part.len());
                std::slice::from_raw_parts(buffer, part.len())
            })?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_is_copied_at_a_slow_offset() {
        let source: Vec<u8> = (0..3 * STEP).map(|number| (number % 251) as u8).collect();
        for distance in 0..PERIOD {
            let destination = source.as_ptr().addr() + distance;
            let mut received: Vec<u8> = Vec::new();
            let mut receive = |part: &[u8]| {
                let (own, next) = (source.as_ptr().addr(), part.as_ptr().addr());
                let into_buffer = next.wrapping_sub(own + received.len()) % PERIOD;
                let out_of_it = (destination + received.len()).wrapping_sub(next) % PERIOD;
                assert!(!(1..32).contains(&into_buffer) && !(1..32).contains(&out_of_it));
                received.extend(part);
                Ok(())
            };
            pass_on(&source, destination, &mut receive).unwrap();
            assert!(received == source, "at a distance of {distance}");
        }
    }
}
