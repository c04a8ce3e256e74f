//! The `packager` command: parses the command line and hands it to the file of that command.

mod bench;
mod build;
mod cache;
mod completions;
mod extract;
mod init;
mod inspect;
mod output;
mod run;
mod source;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::report::{Report, Verbosity};
use crate::text::for_terminal;

const EXAMPLES: &str = "\
Examples:
  packager build script.py        Bundle a script and its inline dependencies
  packager build project/         Bundle a project from its pyproject.toml
  packager run script.py -- -h    Try the executable without keeping it
  packager init                   Write an app.toml for this directory
  packager build --python 3.14    Bundle ./app.toml with CPython 3.14
  packager inspect dist/app       Show what an executable holds";

/// Turn a Python app, its dependencies and CPython into one executable
#[derive(Parser)]
#[command(name = "packager", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print errors only
    #[arg(short, long, global = true, help_heading = "Output")]
    #[arg(conflicts_with = "verbose")]
    quiet: bool,
    /// Print details and the time of each phase
    #[arg(short, long, global = true, help_heading = "Output")]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Build an executable
    #[command(after_help = build::EXAMPLES)]
    Build(build::Arguments),
    /// Build an executable in the cache, and run it
    #[command(after_help = run::EXAMPLE)]
    Run(run::Arguments),
    /// Compare an app as a bundle with the same app in a virtual environment
    #[command(after_help = bench::EXAMPLE)]
    Bench(bench::Arguments),
    /// Show what an executable holds and what it needs
    #[command(after_help = inspect::EXAMPLE)]
    Inspect(inspect::Arguments),
    /// Check every file in an executable against its hash
    Verify(verify::Arguments),
    /// Unpack the files in an executable into a directory
    Extract(extract::Arguments),
    /// Write an app.toml for the code in a directory
    Init(init::Arguments),
    /// Show or empty the cache
    #[command(subcommand)]
    Cache(cache::Action),
    /// Print a completion script for a shell
    #[command(after_help = completions::EXAMPLE)]
    Completions(completions::Arguments),
}

pub fn run_command_line() -> ExitCode {
    let cli = Cli::parse_or_exit();
    let verbosity = cli.verbosity();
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
        Command::Build(arguments) => build::run(&arguments, report),
        Command::Run(arguments) => run::run(&arguments, report),
        Command::Bench(arguments) => bench::run(&arguments, report),
        Command::Inspect(arguments) => inspect::run(&arguments, &report),
        Command::Verify(arguments) => verify::run(&arguments, &report),
        Command::Extract(arguments) => extract::run(&arguments, &report),
        Command::Init(arguments) => init::run(&arguments, &report),
        Command::Cache(action) => cache::run(&action, &report),
        Command::Completions(arguments) => completions::run(&arguments, Cli::command()),
    }
}

impl Cli {
    fn parse_or_exit() -> Self {
        let error = match Self::try_parse() {
            Ok(cli) => return cli,
            Err(error) => error,
        };
        // clap's message quotes the arguments, so it is made again from escaped ones.
        let escaped = std::env::args_os()
            .map(|word| for_terminal(&word.to_string_lossy()).replace('\n', "\\n"));
        match Self::try_parse_from(escaped) {
            Err(escaped_error) => escaped_error.exit(),
            Ok(_) => error.exit(),
        }
    }

    fn verbosity(&self) -> Verbosity {
        if self.quiet {
            Verbosity::Quiet
        } else if self.verbose {
            Verbosity::Verbose
        } else {
            Verbosity::Normal
        }
    }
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
