//! Checks that both sides do the same work, without which their times mean nothing.

use std::path::Path;

use anyhow::Result;

use super::run::{Program, Sample};
use super::sides::{Side, Sides};
use crate::process;
use crate::report::{Report, hinted};
use crate::text::printable;

const HINT: &str = "a benchmark needs the same work on both sides; \
    pass arguments with which the app behaves alike";
const ERROR_LINES_SHOWN: usize = 5;
/// How much of a differing line is shown, and how much of that may come before the difference.
const EXCERPT_LENGTH: usize = 120;
const EXCERPT_LEAD: usize = 60;

/// How every run should end.
pub struct Expected {
    first: Sample,
    /// False if the app's output changes from run to run even on stock Python.
    pub includes_output: bool,
}

impl Expected {
    /// Learns it from the first runs, which also warm the caches.
    pub fn warm_up(programs: &Sides<Program>, report: &Report) -> Result<Self> {
        let _phase = report.phase("Warming up");
        let first = programs.stock.run()?;
        let latest = Sides {
            stock: programs.stock.run()?,
            bundle: programs.bundle.run()?,
        };
        let expected = Self {
            includes_output: first.stdout == latest.stock.stdout,
            first,
        };
        expected.check(&latest, programs)?;

        if !expected.includes_output {
            report.warn(
                "the app prints something else on each run, so only exit statuses are compared",
            );
        }
        let Sample { status, stderr, .. } = expected.first;
        if !status.success() {
            let errors = last_errors(&programs.stock)?;
            report.warn(format_args!(
                "the app fails in both forms ({status}){errors}"
            ));
        } else if stderr == latest.stock.stderr && stderr != latest.bundle.stderr {
            let difference = first_difference(&programs.stock.stderr, &programs.bundle.stderr)?;
            report.warn(format_args!("standard error differs{difference}"));
        }
        Ok(expected)
    }

    /// `latest` must be the last run of each of `programs`, whose logs explain a difference.
    pub fn check(&self, latest: &Sides<Sample>, programs: &Sides<Program>) -> Result<()> {
        let wanted = self.first.status;
        for (side, name) in [(Side::Stock, "a later run"), (Side::Bundle, "the bundle")] {
            let status = latest[side].status;
            if status != wanted {
                let errors = last_errors(&programs[side])?;
                let cause =
                    format!("stock Python ended with {wanted}, but {name} with {status}{errors}");
                return Err(hinted(cause, HINT));
            }
        }
        if self.includes_output && latest.stock.stdout != latest.bundle.stdout {
            let difference = first_difference(&programs.stock.stdout, &programs.bundle.stdout)?;
            let cause = format!("the bundle and stock Python print different things{difference}");
            return Err(hinted(cause, HINT));
        }
        Ok(())
    }
}

fn last_errors(program: &Program) -> Result<String> {
    let errors = fs_err::read(&program.stderr)?;
    let from_the_end = errors.trim_ascii().rsplit(|&byte| byte == b'\n');
    let mut lines: Vec<_> = from_the_end
        .take(ERROR_LINES_SHOWN)
        .map(printable)
        .collect();
    lines.reverse();
    Ok(process::quote(&lines.join("\n")))
}

fn first_difference(stock: &Path, bundle: &Path) -> Result<String> {
    let stock = fs_err::read(stock)?;
    let bundle = fs_err::read(bundle)?;
    let pairs = stock.iter().zip(&bundle);
    let same = pairs.take_while(|(one, other)| one == other).count();
    let line_start = memchr::memrchr(b'\n', &stock[..same]).map_or(0, |end| end + 1);
    let start = line_start.max(same.saturating_sub(EXCERPT_LEAD));
    Ok(format!(
        "\n  stock:  {}\n  bundle: {}",
        excerpt(&stock[start..]),
        excerpt(&bundle[start..])
    ))
}

/// The start of the first line of `output`.
fn excerpt(output: &[u8]) -> String {
    let line_length = memchr::memchr(b'\n', output).map_or(output.len(), |end| end + 1);
    printable(&output[..line_length.min(EXCERPT_LENGTH)])
}
