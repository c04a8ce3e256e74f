//! Reads the note in which the linker says which features all of a file's code has.

use zerocopy::FromBytes;
use zerocopy::little_endian::U32;

use super::structures::{PT_GNU_PROPERTY, Segment};
use crate::layout::slice;

/// Whether aarch64 code marks every place that an indirect branch may reach (BTI).
pub fn has_landing_pads(segments: &[Segment], bytes: &[u8]) -> bool {
    const AARCH64_FEATURES: u32 = 0xc000_0000;
    const BTI: u8 = 1;
    match property(segments, bytes, AARCH64_FEATURES) {
        Some([features, ..]) => features & BTI != 0,
        _ => false,
    }
}

fn property<'a>(segments: &[Segment], bytes: &'a [u8], wanted: u32) -> Option<&'a [u8]> {
    /// Two lengths, a type and the name `GNU`.
    const NOTE_HEADER_SIZE: usize = 16;
    let note = segments.iter().find(|note| note.kind == PT_GNU_PROPERTY)?;
    let mut rest =
        slice(bytes, note.offset.get(), note.file_size.get())?.get(NOTE_HEADER_SIZE..)?;
    loop {
        let ([kind, size], value) = <[U32; 2]>::read_from_prefix(rest).ok()?;
        let size = size.get() as usize;
        if kind == wanted {
            return value.get(..size);
        }
        rest = value.get(size.next_multiple_of(8)..)?;
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::IntoBytes;

    use super::*;

    #[test]
    fn only_the_first_bit_of_the_features_means_landing_pads() {
        let is_marked = |properties: [u32; 8]| {
            let note = [[4, 32, 5, 0x0055_4e47].as_bytes(), properties.as_bytes()].concat();
            has_landing_pads(&[Segment::new(PT_GNU_PROPERTY, 0, 0, 0, 48)], &note)
        };
        assert!(is_marked([0xb000_8000, 4, 0, 0, 0xc000_0000, 4, 3, 0]));
        assert!(!is_marked([0xb000_8000, 4, 1, 0, 0xc000_0000, 4, 2, 0]));
        assert!(!is_marked([
            0xb000_8000,
            u32::MAX,
            0,
            0,
            0xc000_0000,
            4,
            1,
            0
        ]));
        assert!(!has_landing_pads(&[], &[]));
    }
}
