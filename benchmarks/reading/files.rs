//! Reads pieces of a file, each the size of a module's bytecode, and looks at every byte.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use io_uring::{IoUring, opcode, types};
use memmap2::{Advice, MmapOptions};

use crate::{medians, print_head, print_row, seconds};

const PIECE: usize = 20_000;
const QUEUE_DEPTH: usize = 64;

/// Gives the sum of the pieces at these offsets.
type Method = fn(&File, &[usize]) -> io::Result<u64>;

const METHODS: [(&str, Method); 5] = [
    ("`read`", read),
    ("`mmap`", |file, offsets| {
        map(file, offsets, &mut MmapOptions::new(), false)
    }),
    ("`mmap`, populated", |file, offsets| {
        map(file, offsets, MmapOptions::new().populate(), false)
    }),
    ("`mmap`, advised", |file, offsets| {
        map(file, offsets, &mut MmapOptions::new(), true)
    }),
    ("io_uring", ring),
];

pub fn compare() -> io::Result<()> {
    let (small, large) = (filled(10_000_000)?, filled(2_000_000_000)?);
    let pieces =
        |count: usize, stride: usize| (0..count).map(|number| number * stride).collect::<Vec<_>>();
    let cases = [
        ("All of 10 MB", &small, pieces(500, PIECE), 15),
        ("10 MB in one run, of 2 GB", &large, pieces(500, PIECE), 3),
        (
            "10 MB scattered over 2 GB",
            &large,
            pieces(500, 4_000_000),
            3,
        ),
        ("All of 2 GB", &large, pieces(100_000, PIECE), 3),
    ];
    print_head(
        ["Milliseconds"]
            .into_iter()
            .chain(METHODS.map(|method| method.0)),
    );
    for (title, file, offsets, rounds) in cases {
        let expected = read(file, &offsets)?;
        for is_cold in [false, true] {
            let mut failures = [const { None }; METHODS.len()];
            let times = medians(rounds, METHODS.len(), |method| {
                if is_cold {
                    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)
                        .expect("cannot evict the file");
                }
                seconds(|| match METHODS[method].1(file, &offsets) {
                    Ok(sum) => assert_eq!(sum, expected),
                    Err(error) => failures[method] = Some(error.to_string()),
                })
            });
            let cells = failures
                .into_iter()
                .zip(times)
                .map(|(why, time)| why.unwrap_or(format!("{:.1}", time * 1e3)));
            print_row(
                &format!("{title}, {}", if is_cold { "cold" } else { "warm" }),
                cells,
            );
        }
    }
    Ok(())
}

/// In the target directory, since the temporary one may be in memory and never cold.
pub fn filled(size: usize) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR"))?;
    let block: Vec<_> = (0..1_000_000_u32)
        .map(|number| (number.wrapping_mul(2_654_435_761) >> 24) as u8)
        .collect();
    (0..size / block.len()).try_for_each(|_| file.write_all(&block))?;
    file.sync_all().map(|()| file)
}

fn sum(piece: &[u8]) -> u64 {
    let words = black_box(piece).as_chunks().0.iter();
    words
        .fold(0, |sum: u32, word| {
            sum.wrapping_add(u32::from_ne_bytes(*word))
        })
        .into()
}

fn read(file: &File, offsets: &[usize]) -> io::Result<u64> {
    let mut buffer = vec![0; PIECE];
    offsets
        .iter()
        .map(|&offset| {
            file.read_exact_at(&mut buffer, offset as u64)
                .map(|()| sum(&buffer))
        })
        .sum()
}

fn map(file: &File, offsets: &[usize], options: &mut MmapOptions, advise: bool) -> io::Result<u64> {
    // SAFETY: the file has no name, so nothing else changes it.
    let mapping = unsafe { options.map(file)? };
    // The kernel reads no more than one window of read-ahead for each call.
    let runs = offsets
        .chunk_by(|one, next| one + PIECE == *next)
        .flat_map(|run| run.chunks(6));
    runs.filter(|_| advise)
        .try_for_each(|run| mapping.advise_range(Advice::WillNeed, run[0], run.len() * PIECE))?;
    Ok(offsets
        .iter()
        .map(|&offset| sum(&mapping[offset..][..PIECE]))
        .sum())
}

fn ring(file: &File, offsets: &[usize]) -> io::Result<u64> {
    let (mut buffers, mut ring, mut total) = (
        vec![0; PIECE * QUEUE_DEPTH],
        IoUring::new(QUEUE_DEPTH as u32)?,
        0,
    );
    for batch in offsets.chunks(QUEUE_DEPTH) {
        for (buffer, &offset) in buffers.chunks_mut(PIECE).zip(batch) {
            let request = opcode::Read::new(
                types::Fd(file.as_raw_fd()),
                buffer.as_mut_ptr(),
                PIECE as u32,
            );
            // SAFETY: the buffers outlive the ring, and are not touched until the batch is
            // complete.
            unsafe {
                ring.submission()
                    .push(&request.offset(offset as u64).build())
            }
            .map_err(io::Error::other)?;
        }
        ring.submit_and_wait(batch.len())?;
        assert!(ring.completion().all(|done| done.result() == PIECE as i32));
        total += buffers
            .chunks(PIECE)
            .take(batch.len())
            .map(sum)
            .sum::<u64>();
    }
    Ok(total)
}
