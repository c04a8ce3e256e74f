//! Looks up paths from several threads at once.

use std::hint::black_box;

use pyembed_format::Bundle;
use pyembed_format::write::{Builder, sample};

use crate::{medians, print_head, print_row, seconds};

const FILES: usize = 100_000;
const PASSES: usize = 5;

pub fn compare() {
    let paths: Vec<_> = (0..FILES)
        .map(|number| format!("lib/package_{}/module_{number}.py", number % 100))
        .collect();
    let files: Vec<_> = paths
        .iter()
        .map(|path| (path.as_bytes(), &b""[..]))
        .collect();
    let bytes = sample(Builder::default(), &files).expect("the paths are valid");
    let bundle = Bundle::open(&bytes).expect("the bundle has just been written");
    let look_up_all = || {
        for path in paths.iter().cycle().take(FILES * PASSES) {
            assert!(matches!(
                bundle.get(black_box(path.as_bytes())),
                Ok(Some(_))
            ));
        }
    };

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let counts: Vec<_> = (0..=cores.ilog2()).map(|power| 1 << power).collect();
    let times = medians(7, counts.len(), |index| {
        seconds(|| {
            std::thread::scope(|scope| {
                (0..counts[index]).for_each(|_| _ = scope.spawn(look_up_all))
            })
        })
    });
    print_head(
        ["Threads".to_owned()]
            .into_iter()
            .chain(counts.iter().map(usize::to_string)),
    );
    let rates = counts
        .iter()
        .zip(times)
        .map(|(count, time)| (count * FILES * PASSES) as f64 / time / 1e6);
    print_row(
        "Million look-ups a second, among 100,000 files",
        rates.map(|rate| format!("{rate:.1}")),
    );
}
