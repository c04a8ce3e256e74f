//! The `packager` command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use indicatif::DecimalBytes;
use serde::Serialize;

use crate::bundle::Inputs;
use crate::cache::Cache;
use crate::config::App;
use crate::inspect::{Summary, licenses, sbom};
use crate::report::{self, Report, Verbosity, hinted};
use crate::{Context, bench, bundle, init, install, python, reader};

const EXAMPLES: &str = "\
Examples:
  packager build script.py        Bundle a script and its inline dependencies
  packager build project/         Bundle a project from its pyproject.toml
  packager init                   Write an app.toml for this directory
  packager build --python 3.14    Bundle ./app.toml with CPython 3.14
  packager inspect dist/app       Show what an executable holds";

const BUILD_EXAMPLES: &str = "\
Examples:
  packager build                            Build ./app.toml, or else ./pyproject.toml
  packager build tool.py -o ~/bin/tool      Choose where the executable goes
  packager build --python /usr/bin/python3  Bundle an interpreter of this machine";

/// Turn a Python app, its dependencies and CPython into one executable
#[derive(Parser)]
#[command(name = "packager", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print errors only
    #[arg(
        short,
        long,
        global = true,
        conflicts_with = "verbose",
        help_heading = "Output"
    )]
    quiet: bool,
    /// Print details and the time of each phase
    #[arg(short, long, global = true, help_heading = "Output")]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Build an executable
    #[command(after_help = BUILD_EXAMPLES)]
    Build(Build),
    /// Compare an app as a bundle with the same app in a virtual environment
    #[command(after_help = "Example:\n  packager bench app.toml --imports -- --version")]
    Bench(Bench),
    /// Show what an executable holds and what it needs
    #[command(
        after_help = "Example:\n  packager inspect dist/app --sbom app.cdx.json --licenses THIRD-PARTY.txt"
    )]
    Inspect(Inspect),
    /// Check every file in an executable against its hash
    Verify { file: PathBuf },
    /// Unpack the files in an executable into a directory
    Extract { file: PathBuf, directory: PathBuf },
    /// Write an app.toml for the code in a directory
    Init {
        #[arg(default_value = ".")]
        directory: PathBuf,
    },
    /// Show or empty the cache
    #[command(subcommand)]
    Cache(CacheCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(packager completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Build {
    #[command(flatten)]
    source: Source,
    /// Where to write the executable [default: dist/NAME beside the input]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
struct Bench {
    #[command(flatten)]
    source: Source,
    /// How often to run each side
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Evict the app's and Python's files from the page cache before each run
    #[arg(long)]
    cold: bool,
    /// Show the slowest imports, and write a flame graph
    #[arg(long, value_name = "SVG", num_args = 0..=1, require_equals = true, default_missing_value = "imports.svg")]
    imports: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Arguments for the app
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

/// What to bundle, and from where.
#[derive(Args)]
struct Source {
    /// An app.toml, a Python script, a pyproject.toml, or a directory with either file
    #[arg(default_value = ".")]
    input: PathBuf,
    /// The CPython to bundle: a version, an interpreter, a prefix or an archive
    #[arg(long, value_name = "VERSION|PATH")]
    python: Option<OsString>,
    /// Use only what is on this machine
    #[arg(long)]
    offline: bool,
    /// Resolve the requirements again, and retry a download that was out of reach
    #[arg(long, conflicts_with = "offline")]
    refresh: bool,
}

#[derive(Args)]
struct Inspect {
    /// An executable that `packager` built, or a Rust program that embeds a bundle
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show the size of every entry, not only of those that take 1% or more
    #[arg(long)]
    all: bool,
    /// Write a CycloneDX bill of materials
    #[arg(long, value_name = "FILE")]
    sbom: Option<PathBuf>,
    /// Write the licence texts of the third-party parts
    #[arg(long, value_name = "FILE")]
    licenses: Option<PathBuf>,
}

#[derive(Subcommand)]
enum CacheCommand {
    /// Print the cache's directory
    Dir,
    /// Print the size of each part of the cache
    Info,
    /// Empty the cache
    Clean,
}

pub fn run_command_line() -> ExitCode {
    let cli = report::parse_command_line::<Cli>();
    let verbosity = match (cli.quiet, cli.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Normal,
    };
    match run(cli.command, Report::new(verbosity)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Report::new(verbosity).error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, report: Report) -> Result<()> {
    match command {
        Command::Build(arguments) => build(&arguments, report),
        Command::Bench(arguments) => bench(&arguments, report),
        Command::Inspect(arguments) => inspect(&arguments, &report),
        Command::Verify { file } => reader::verify(&file, &report),
        Command::Extract { file, directory } => reader::extract(&file, &directory, &report),
        Command::Init { directory } => init::write_app_toml(&directory, &report),
        Command::Cache(command) => manage_cache(&command, &report),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "packager", &mut script);
            print(&script)
        }
    }
}

impl Source {
    /// Finds the app's Python and installs its requirements. `output` is checked before the slow part.
    fn prepare(
        &self,
        app: &App,
        output: Option<&Path>,
        report: Report,
        work: impl Fn(&Inputs) -> Result<()>,
    ) -> Result<()> {
        let context = Context {
            cache: Cache::open()?,
            report,
            offline: self.offline,
            refresh: self.refresh,
        };
        python::with_usable(
            &app.python,
            self.python.as_deref(),
            crate::target::Target::HOST,
            &context,
            |distribution, build_python| {
                output.map_or(Ok(()), |output| distribution.check_output(output))?;
                let installation = install::install(app, distribution, build_python, &context)?;
                work(&Inputs {
                    app,
                    distribution,
                    build_python,
                    installation: installation.as_ref(),
                    context: &context,
                })
            },
        )
    }
}

fn build(arguments: &Build, report: Report) -> Result<()> {
    let mut app = App::load(&arguments.source.input)?;
    let output = app.choose_output(arguments.output.as_deref())?;
    arguments
        .source
        .prepare(&app, Some(&output), report, |inputs| {
            bundle::write_executable(inputs, &output)
        })
}

fn bench(arguments: &Bench, report: Report) -> Result<()> {
    let Bench {
        source,
        runs,
        cold,
        imports: graph,
        ..
    } = arguments;
    let options = bench::Options {
        input: &source.input,
        runs: *runs,
        cold: *cold,
        imports: graph.is_some(),
        arguments: &arguments.arguments,
    };
    source.prepare(&App::load(&source.input)?, None, report, |inputs| {
        let results = bench::compare(inputs, &options)?;
        print(
            if arguments.json {
                json(&results)?
            } else {
                results.to_string()
            }
            .as_bytes(),
        )?;
        graph
            .as_ref()
            .zip(results.imports.as_ref())
            .map_or(Ok(()), |(path, imports)| {
                write_document(
                    path,
                    &bench::flame_graph(imports),
                    &source.input,
                    &inputs.context.report,
                )
            })
    })
}

fn inspect(arguments: &Inspect, report: &Report) -> Result<()> {
    let summary = reader::open(&arguments.file, |reader| Summary::of(reader, arguments.all))?;
    if let Some(path) = &arguments.sbom {
        write_document(
            path,
            &json(&sbom::cyclonedx(&summary))?,
            &arguments.file,
            report,
        )?;
    }
    if let Some(path) = &arguments.licenses {
        write_document(
            path,
            &licenses::document(&summary, report),
            &arguments.file,
            report,
        )?;
    }
    print(
        if arguments.json {
            json(&summary)?
        } else {
            summary.to_string()
        }
        .as_bytes(),
    )
}

fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

/// Replaces `path`, unless it is the command's `input` or no regular file.
fn write_document(path: &Path, text: &str, input: &Path, report: &Report) -> Result<()> {
    if let Ok(existing) = path.symlink_metadata() {
        let refuse = |cause| {
            Err(hinted(
                format!("{cause}: `{}`", path.display()),
                "choose another path",
            ))
        };
        if !existing.is_file() {
            return refuse("the output is not a regular file");
        }
        if fs_err::canonicalize(path)? == fs_err::canonicalize(input)? {
            return refuse("the output would overwrite the input");
        }
    }
    bundle::replace_file(path, 0o666, |file| Ok(file.write_all(text.as_bytes())?))?;
    report.status(format_args!("Wrote `{}`", path.display()));
    Ok(())
}

fn manage_cache(command: &CacheCommand, report: &Report) -> Result<()> {
    let root = Cache::location()?;
    match command {
        CacheCommand::Dir => print(&[root.as_os_str().as_encoded_bytes(), b"\n"].concat()),
        CacheCommand::Info => {
            let mut sizes = Cache::sizes(&root);
            sizes.push((
                format!("total in {}", root.display()),
                sizes.iter().map(|(_, size)| size).sum(),
            ));
            let row = |(name, size)| format!("{:>10}  {name}\n", DecimalBytes(size).to_string());
            print(sizes.into_iter().map(row).collect::<String>().as_bytes())
        }
        CacheCommand::Clean => {
            report.status(format_args!(
                "Removed {} from `{}`",
                DecimalBytes(Cache::clean(&root)?),
                root.display()
            ));
            Ok(())
        }
    }
}

fn print(data: &[u8]) -> Result<()> {
    Ok(report::print(data)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_documented(command: &clap::Command, invocation: &str) {
        let manual = include_str!("../../../docs/configuration.md");
        assert!(
            manual.contains(invocation),
            "the manual lacks `{invocation}`"
        );
        for option in command.get_arguments().filter_map(clap::Arg::get_long) {
            assert!(
                manual.contains(&format!("--{option}")),
                "the manual lacks `--{option}`"
            );
        }
        for inner in command.get_subcommands() {
            assert_documented(inner, &format!("{invocation} {}", inner.get_name()));
        }
    }

    #[test]
    fn the_manual_has_every_command_and_option() {
        assert_documented(&Cli::command(), "packager");
    }
}
