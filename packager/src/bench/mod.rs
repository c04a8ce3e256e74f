//! Compares a bundle with the same app, on the same interpreter, in a plain virtual environment.

mod agreement;
mod baseline;
mod command_line;
mod evict;
mod figures;
mod flame;
mod image;
mod imports;
mod run;
mod sides;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::agreement::Expected;
use self::baseline::Baseline;
use self::figures::Comparison;
pub use self::flame::flame_graph;
use self::imports::Imports;
use self::run::{Program, Sample};
use self::sides::{Side, Sides};
use crate::bundle::Inputs;
use crate::process;
use crate::report::Report;
use crate::text::{printable, table};

pub struct Options<'a> {
    /// The arguments that have `packager build` build the same app.
    pub source: &'a [OsString],
    pub runs: u32,
    pub cold: bool,
    pub imports: bool,
    /// For the app.
    pub arguments: &'a [OsString],
}

#[derive(Serialize)]
pub struct Results {
    name: String,
    python_version: String,
    runs: u32,
    cold: bool,
    /// False if the app's output changes from run to run even on stock Python.
    outputs_compared: bool,
    wall_seconds: Comparison,
    cpu_seconds: Comparison,
    peak_memory_bytes: Comparison,
    /// Where the start-up image is cut and why, if the runs resumed from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imports: Option<Imports>,
}

pub fn compare(inputs: &Inputs, options: &Options) -> Result<Results> {
    let report = &inputs.context.report;
    // The system's temporary directory may be in memory, or forbid running programs.
    let scratch = tempfile::tempdir_in(inputs.context.cache.directory("bench")?)?;
    let scratch = scratch.path();
    let executable = build(inputs, options, scratch)?;
    let Baseline {
        program,
        environment,
    } = Baseline::create(inputs, options.arguments, scratch)?;
    let mut programs = Sides {
        stock: program,
        bundle: Program::new(&executable, options.arguments, &scratch.join("bundle")),
    };
    programs.bundle.variables = baseline::shared_variables(inputs.app);
    let mut image = None;
    if inputs.app.image {
        image = image::record(&mut programs, &scratch.join("cache"), report)?;
    }
    let expected = Expected::warm_up(&programs, report)?;
    if options.cold {
        programs.stock.cold_files = baseline::files(inputs, &environment);
        programs.bundle.cold_files = vec![executable];
        if let Some(image) = &image {
            programs.bundle.cold_files.extend_from_slice(&image.files);
        }
    }

    let rounds = measure(&programs, &expected, options.runs, report)?;
    if options.cold {
        warn_unless_cold(&rounds, report);
    }
    let imports = if options.imports {
        image::turn_off(&mut programs.bundle);
        Some(Imports::measure(&programs, report)?)
    } else {
        None
    };
    Ok(Results {
        name: printable(&inputs.app.name),
        python_version: inputs.distribution.version.to_string(),
        runs: options.runs,
        cold: options.cold,
        outputs_compared: expected.includes_output,
        wall_seconds: compare_figure(&rounds, |sample| sample.wall_seconds),
        cpu_seconds: compare_figure(&rounds, |sample| sample.cpu_seconds),
        peak_memory_bytes: compare_figure(&rounds, |sample| sample.peak_memory_bytes),
        image: image.map(|image| image.cut),
        imports,
    })
}

fn measure(
    programs: &Sides<Program>,
    expected: &Expected,
    runs: u32,
    report: &Report,
) -> Result<Vec<Sides<Sample>>> {
    let phase = report.phase("Measuring");
    phase.set_total(runs.into());
    let mut rounds = Vec::new();
    for number in 0..runs {
        // Whichever goes second may profit from the first, so they take turns.
        let round = if number % 2 == 0 {
            let stock = programs.stock.run()?;
            let bundle = programs.bundle.run()?;
            Sides { stock, bundle }
        } else {
            let bundle = programs.bundle.run()?;
            let stock = programs.stock.run()?;
            Sides { stock, bundle }
        };
        expected.check(&round, programs)?;
        rounds.push(round);
        phase.advance(1);
    }
    Ok(rounds)
}

fn warn_unless_cold(rounds: &[Sides<Sample>], report: &Report) {
    let was_cold =
        |round: &Sides<Sample>| round.stock.read_from_disk && round.bundle.read_from_disk;
    if !rounds.iter().all(was_cold) {
        report.warn(
            "some runs read nothing from the disk, so they were not cold\n\
            hint: set `PACKAGER_CACHE_DIR` to a directory on a disk, \
            since a tmpfs cannot be evicted",
        );
    }
}

fn compare_figure(rounds: &[Sides<Sample>], figure: fn(&Sample) -> f64) -> Comparison {
    let values =
        |side: Side| -> Vec<f64> { rounds.iter().map(|round| figure(&round[side])).collect() };
    Comparison::of(&values(Side::Stock), &values(Side::Bundle))
}

/// Builds in another process, since memory that this one holds would count in each child's peak.
fn build(inputs: &Inputs, options: &Options, scratch: &Path) -> Result<PathBuf> {
    let _phase = inputs.context.report.phase("Building");
    let name = command_line::executable_name(inputs.app);
    let executable = scratch.join("dist").join(name);
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["build", "--quiet", "--output"])
        .arg(&executable)
        .arg("--python")
        .arg(&inputs.distribution.executable);
    if inputs.context.offline {
        command.arg("--offline");
    }
    let built = process::run(command.args(options.source))?;
    ensure!(
        built.succeeded,
        "the build failed{}",
        process::quote(&built.stderr)
    );
    Ok(executable)
}

impl fmt::Display for Results {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let cache = if self.cold { "cold" } else { "warm" };
        writeln!(
            output,
            "{} on CPython {}: medians of {} {cache} runs\n",
            self.name, self.python_version, self.runs
        )?;
        let milliseconds = |seconds: f64| format!("{:.1} ms", seconds * 1e3);
        let rows = [
            ["", "stock", "bundle", "ratio", "middle half"]
                .map(String::from)
                .to_vec(),
            self.wall_seconds.row("Wall time", milliseconds),
            self.cpu_seconds.row("CPU time", milliseconds),
            self.peak_memory_bytes
                .row("Peak memory", |bytes| format!("{:.1} MB", bytes / 1e6)),
        ];
        write!(output, "{}", table(&rows, 1..5))?;
        if let Some(cut) = &self.image {
            writeln!(output, "\nStart-up image: {cut}")?;
        }
        if let Some(imports) = &self.imports {
            write!(output, "\n{imports}")?;
        }
        Ok(())
    }
}
