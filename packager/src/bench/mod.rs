//! Compares a bundle with the same app, on the same interpreter, in a plain virtual environment.

mod baseline;
mod evict;
mod figures;
mod flame;
mod imports;
mod run;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Serialize;

use self::baseline::Baseline;
use self::figures::Comparison;
pub use self::flame::flame_graph;
use self::imports::Imports;
use self::run::{Program, Sample};
use crate::bundle::Inputs;
use crate::config::Start;
use crate::process;
use crate::report::{Report, hinted};
use crate::text::{printable, table};

pub struct Options<'a> {
    /// What the app was loaded from.
    pub input: &'a Path,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imports: Option<Imports>,
}

pub fn compare(inputs: &Inputs, options: &Options) -> Result<Results> {
    let report = &inputs.context.report;
    // The system's temporary directory may be in memory, or forbid running programs.
    let scratch = tempfile::tempdir_in(inputs.context.cache.directory("bench")?)?;
    let (scratch, executable) = (scratch.path(), &build(inputs, options, scratch.path())?);
    let baseline = Baseline::create(inputs, options.arguments, scratch)?;
    let (stock, bundle) = (
        &baseline.program,
        &Program::new(executable, options.arguments, &scratch.join("bundle")),
    );
    let (expected, outputs_compared) = warm_up(stock, bundle, report)?;
    let cold_files = if options.cold {
        [baseline.files(inputs), vec![executable.to_owned()]]
    } else {
        Default::default()
    };

    let phase = report.phase("Measuring");
    phase.set_total(options.runs.into());
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..options.runs {
        // Whichever goes second may profit from the first, so they take turns.
        for side in if round % 2 == 0 { [0, 1] } else { [1, 0] } {
            evict::from_page_cache(&cold_files[side]);
            samples[side].push([stock, bundle][side].run(&[])?);
        }
        let latest = samples.each_ref().map(|side| &side[round as usize]);
        check_same(&expected, latest, [stock, bundle], outputs_compared)?;
        phase.advance(1);
    }
    drop(phase);
    if options.cold
        && samples
            .iter()
            .flatten()
            .any(|sample| !sample.read_from_disk)
    {
        report.warn(
            "some runs read nothing from the disk, so they were not cold\n\
            hint: set `PACKAGER_CACHE_DIR` to a directory on a disk, since a tmpfs cannot be evicted",
        );
    }

    let measure = |figure: fn(&Sample) -> f64| {
        let [stock, bundle] = samples
            .each_ref()
            .map(|side| side.iter().map(figure).collect::<Vec<_>>());
        Comparison::of(&stock, &bundle)
    };
    let profile = |side: usize| imports::profile([stock, bundle][side], &cold_files[side]);
    let crate::config::python::PythonVersion {
        major,
        minor,
        patch,
    } = inputs.distribution.version;
    Ok(Results {
        name: printable(&inputs.app.name),
        python_version: format!("{major}.{minor}.{patch}"),
        runs: options.runs,
        cold: options.cold,
        outputs_compared,
        wall_seconds: measure(|sample| sample.wall_seconds),
        cpu_seconds: measure(|sample| sample.cpu_seconds),
        peak_memory_bytes: measure(|sample| sample.peak_memory_bytes),
        imports: options
            .imports
            .then(|| Imports::measure(profile, report))
            .transpose()?,
    })
}

/// Builds in another process, since the memory that this one holds would count towards each child's peak.
fn build(inputs: &Inputs, options: &Options, scratch: &Path) -> Result<PathBuf> {
    let _phase = inputs.context.report.phase("Building");
    // Apps print their own name, as in `--help`.
    let name = match &inputs.app.start {
        Start::Script(script) => script.file_name().unwrap_or_default(),
        Start::Command(command) => command.as_ref(),
        _ => inputs.app.name.as_ref(),
    };
    let executable = scratch.join("dist").join(name);
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["build", "--quiet", "--output"])
        .arg(&executable)
        .arg("--python")
        .arg(&inputs.distribution.executable);
    let built = process::run(
        command
            .args(inputs.context.offline.then_some("--offline"))
            .arg("--")
            .arg(options.input),
    )?;
    ensure!(
        built.succeeded,
        "the build failed{}",
        process::quote(&built.stderr)
    );
    Ok(executable)
}

/// Returns how every run should end, and whether that includes its output.
fn warm_up(stock: &Program, bundle: &Program, report: &Report) -> Result<(Sample, bool)> {
    let _phase = report.phase("Warming up");
    let (expected, again, bundled) = (stock.run(&[])?, stock.run(&[])?, bundle.run(&[])?);
    let is_repeatable = expected.stdout == again.stdout;
    check_same(
        &expected,
        [&again, &bundled],
        [stock, bundle],
        is_repeatable,
    )?;
    if !is_repeatable {
        report
            .warn("the app prints something else on each run, so only exit statuses are compared");
    }
    if !expected.status.success() {
        report.warn(format_args!(
            "the app fails in both forms ({}){}",
            expected.status,
            last_errors(stock)?
        ));
    } else if expected.stderr == again.stderr && expected.stderr != bundled.stderr {
        report.warn(format_args!(
            "standard error differs{}",
            first_difference(&stock.stderr, &bundle.stderr)?
        ));
    }
    Ok((expected, is_repeatable))
}

fn check_same(
    expected: &Sample,
    latest: [&Sample; 2],
    programs: [&Program; 2],
    with_output: bool,
) -> Result<()> {
    const HINT: &str = "a benchmark needs the same work on both sides; pass arguments with which the app behaves alike";
    if let Some(side) = latest
        .iter()
        .position(|sample| sample.status != expected.status)
    {
        let (name, errors) = (
            ["a later run", "the bundle"][side],
            last_errors(programs[side])?,
        );
        let (stock, other) = (expected.status, latest[side].status);
        return Err(hinted(
            format!("stock Python ended with {stock}, but {name} with {other}{errors}"),
            HINT,
        ));
    }
    if with_output && latest[0].stdout != latest[1].stdout {
        let difference = first_difference(&programs[0].stdout, &programs[1].stdout)?;
        return Err(hinted(
            format!("the bundle and stock Python print different things{difference}"),
            HINT,
        ));
    }
    Ok(())
}

fn last_errors(program: &Program) -> Result<String> {
    let errors = fs_err::read(&program.stderr)?;
    let mut lines: Vec<_> = errors
        .trim_ascii()
        .rsplit(|&byte| byte == b'\n')
        .take(5)
        .map(printable)
        .collect();
    lines.reverse();
    Ok(process::quote(&lines.join("\n")))
}

fn first_difference(stock: &Path, bundle: &Path) -> Result<String> {
    let outputs = [fs_err::read(stock)?, fs_err::read(bundle)?];
    let same = outputs[0]
        .iter()
        .zip(&outputs[1])
        .take_while(|(one, other)| one == other)
        .count();
    let start = memchr::memrchr(b'\n', &outputs[0][..same])
        .map_or(0, |end| end + 1)
        .max(same.saturating_sub(60));
    let [stock, bundle] = outputs.map(|output| {
        let line = output[start..]
            .split_inclusive(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        printable(&line[..line.len().min(120)])
    });
    Ok(format!("\n  stock:  {stock}\n  bundle: {bundle}"))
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
        self.imports
            .iter()
            .try_for_each(|imports| write!(output, "\n{imports}"))
    }
}
