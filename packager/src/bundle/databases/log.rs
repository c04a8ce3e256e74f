//! Reads SQLite's write-ahead log, whose format is in section 4 of "Database File Format".

const HEADER: usize = 32;
const FRAME_HEADER: usize = 24;
/// The lowest bit says whether checksums take words as big-endian.
const MAGIC: u32 = 0x377f_0682;

/// Does what a checkpoint would. Like SQLite, it ignores all from the first invalid part on, and a
/// last transaction that was not committed.
pub fn apply(log: &[u8], database: &mut Vec<u8>) {
    let Some((header, frames)) = log.split_at_checked(HEADER) else {
        return;
    };
    let (magic, page_size) = (number(header, 0), number(header, 8) as usize);
    let mut checksum = Checksum {
        is_big_endian: magic & 1 == 1,
        sums: [0; 2],
    };
    checksum.add(&header[..24]);
    if magic & !1 != MAGIC || !checksum.equals(&header[24..]) {
        return;
    }

    let mut uncommitted = Vec::new();
    for frame in frames.chunks_exact(FRAME_HEADER + page_size) {
        let (page_number, page) = (number(frame, 0) as usize, &frame[FRAME_HEADER..]);
        checksum.add(&frame[..8]);
        checksum.add(page);
        let has_current_salt = frame[8..16] == header[16..24];
        if page_number == 0 || !has_current_salt || !checksum.equals(&frame[16..24]) {
            return;
        }
        uncommitted.push(((page_number - 1) * page_size, page));
        // Only the frame that ends a transaction gives the database's size.
        let page_count = number(frame, 4) as usize;
        if page_count > 0 {
            database.resize(page_count * page_size, 0);
            for (offset, page) in uncommitted.drain(..) {
                if let Some(place) = database.get_mut(offset..offset + page_size) {
                    place.copy_from_slice(page);
                }
            }
        }
    }
}

fn number(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

struct Checksum {
    is_big_endian: bool,
    sums: [u32; 2],
}

impl Checksum {
    fn add(&mut self, bytes: &[u8]) {
        let [first, second] = &mut self.sums;
        for pair in bytes.chunks_exact(8) {
            let mut words = [number(pair, 0), number(pair, 4)];
            if !self.is_big_endian {
                words = words.map(u32::swap_bytes);
            }
            *first = first.wrapping_add(words[0]).wrapping_add(*second);
            *second = second.wrapping_add(words[1]).wrapping_add(*first);
        }
    }

    fn equals(&self, stored: &[u8]) -> bool {
        self.sums == [number(stored, 0), number(stored, 4)]
    }
}
