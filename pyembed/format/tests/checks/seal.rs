//! The checksums, written from `docs/format.md` alone, so that edited bundles get past them.

const HEADER_SIZE: usize = 136;
const RECORD_SIZE: usize = 40;
const LINK: u8 = 1;

/// Corrects every checksum whose input is within `bundle`.
pub fn reseal(bundle: &mut [u8]) {
    if bundle.len() < HEADER_SIZE {
        return;
    }
    let (records, count) = (
        number(&bundle[56..64]),
        number(&bundle[64..72]) / RECORD_SIZE,
    );
    for id in 0..count {
        let start = records.saturating_add(id * RECORD_SIZE);
        let Some(record) = part(bundle, start, RECORD_SIZE) else {
            break;
        };
        let link_length = if record[38] == LINK {
            number(&record[24..32])
        } else {
            0
        };
        let offset = number(&bundle[72..80]).saturating_add(number(&record[32..36]));
        if let Some(text) = part(
            bundle,
            offset,
            number(&record[36..38]).saturating_add(link_length),
        ) {
            let sum = checksum(id as u64, &record[4..], text);
            bundle[start..start + 4].copy_from_slice(&sum);
        }
    }
    if let Some(settings) = part(bundle, number(&bundle[40..48]), number(&bundle[48..56])) {
        let sum = checksum(0, &bundle[16..HEADER_SIZE], settings);
        bundle[12..16].copy_from_slice(&sum);
    }
}

fn part(bytes: &[u8], offset: usize, length: usize) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..length)
}

fn number(little_endian: &[u8]) -> usize {
    little_endian
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn checksum(seed: u64, fields: &[u8], text: &[u8]) -> [u8; 4] {
    let mut state = seed + 1;
    for bytes in [fields, text] {
        let (words, rest) = bytes.as_chunks();
        let last = rest
            .iter()
            .fold(1, |word, &byte| word * 256 + u64::from(byte));
        for word in words
            .iter()
            .map(|word| u64::from_le_bytes(*word))
            .chain([last])
        {
            state = (state ^ word)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29);
        }
    }
    ((state ^ (state >> 32)) as u32).to_le_bytes()
}
