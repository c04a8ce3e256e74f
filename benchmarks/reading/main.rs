//! Measures the ways to get at a bundle's contents, and look-ups in its index. Run
//! `cargo bench -p pyembed-format`.

mod copies;
mod files;
mod look_ups;

use std::time::Instant;

fn main() -> std::io::Result<()> {
    files::compare()?;
    copies::compare()?;
    look_ups::compare();
    Ok(())
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Calls `measure` for each of `count` candidates in turn, and returns the median of each.
fn medians(rounds: usize, count: usize, mut measure: impl FnMut(usize) -> f64) -> Vec<f64> {
    let mut figures = vec![Vec::new(); count];
    for _ in 0..rounds {
        figures
            .iter_mut()
            .enumerate()
            .for_each(|(candidate, figures)| figures.push(measure(candidate)));
    }
    let median =
        |mut figures: Vec<f64>| *figures.select_nth_unstable_by(rounds / 2, f64::total_cmp).1;
    figures.into_iter().map(median).collect()
}

fn print_head(cells: impl IntoIterator<Item: ToString>) {
    let cells: Vec<_> = cells.into_iter().map(|cell| cell.to_string()).collect();
    println!(
        "\n| {} |\n|{}",
        cells.join(" | "),
        "---|".repeat(cells.len())
    );
}

fn print_row(title: &str, cells: impl IntoIterator<Item = String>) {
    println!(
        "| {title} | {} |",
        cells.into_iter().collect::<Vec<_>>().join(" | ")
    );
}
