//! All that the user reads: progress, notes, warnings and errors on standard error, and results on standard output.
//!
//! Text is escaped here, as it is written, so a message may hold any file name, source line or program's output.

use std::fmt::Display;
use std::io::{self, IsTerminal as _, Write as _};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::env;
use crate::text::for_terminal;

const HINT: &str = "hint:";

/// An error whose last line tells the user what to do about it.
pub fn hinted(cause: impl Display, hint: impl Display) -> anyhow::Error {
    anyhow::anyhow!("{cause}\n{HINT} {hint}")
}

/// Writes a result to standard output. A program gets it as it is, and may stop reading early, as `head` does.
pub fn print(data: &[u8]) -> io::Result<()> {
    let mut output = io::stdout();
    let written = if output.is_terminal() {
        output.write_all(for_terminal(&String::from_utf8_lossy(data)).as_bytes())
    } else {
        output.write_all(data)
    };
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Parses the command line, or exits with clap's message. That quotes arguments, so it is made from escaped ones.
#[cfg(feature = "cli")]
pub fn parse_command_line<T: clap::Parser>() -> T {
    T::try_parse().unwrap_or_else(|error| {
        let escaped = std::env::args_os()
            .map(|word| for_terminal(&word.to_string_lossy()).replace('\n', "\\n"));
        T::try_parse_from(escaped).err().unwrap_or(error).exit()
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

pub struct Report {
    verbosity: Verbosity,
    in_build_script: bool,
    bars: MultiProgress,
}

impl Report {
    pub fn new(verbosity: Verbosity) -> Self {
        let target = if verbosity == Verbosity::Quiet {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        Self {
            verbosity,
            in_build_script: false,
            bars: MultiProgress::with_draw_target(target),
        }
    }

    /// Cargo hides a build script's output, except for its `cargo::warning=` lines.
    pub fn for_build_script() -> Self {
        Self {
            in_build_script: true,
            ..Self::new(Verbosity::Verbose)
        }
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    /// Shows `name` as in progress until the guard is dropped.
    pub fn phase(&self, name: impl Into<String>) -> Phase<'_> {
        let bar = self
            .bars
            .add(ProgressBar::no_length().with_style(style("{spinner} {msg}")));
        bar.set_message(for_terminal(&name.into()));
        if !self.bars.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Phase {
            report: self,
            bar,
            started: Instant::now(),
        }
    }

    pub fn warn(&self, message: impl Display) {
        if self.in_build_script {
            for_terminal(&message.to_string())
                .lines()
                .for_each(|line| println!("cargo::warning={line}"));
        } else {
            self.print(
                Verbosity::Normal,
                labelled("warning:", AnsiColor::Yellow, message),
            );
        }
    }

    pub fn note(&self, message: impl Display) {
        self.print(
            Verbosity::Normal,
            labelled("note:", AnsiColor::Cyan, message),
        );
    }

    /// A line with no label, such as the result of a command.
    pub fn status(&self, message: impl Display) {
        self.print(Verbosity::Normal, for_terminal(&message.to_string()));
    }

    /// A line that only `--verbose` shows.
    pub fn detail(&self, message: impl Display) {
        self.print(Verbosity::Verbose, for_terminal(&message.to_string()));
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.print(
            Verbosity::Quiet,
            labelled("error:", AnsiColor::Red, format_args!("{error:#}")),
        );
    }

    /// `message` is already escaped, since it may have colours of ours.
    fn print(&self, least: Verbosity, message: String) {
        if self.verbosity >= least {
            // A closed standard error must not fail the build.
            let _ = self
                .bars
                .suspend(|| writeln!(anstream::stderr(), "{message}"));
        }
    }
}

fn labelled(label: &str, colour: AnsiColor, message: impl Display) -> String {
    let paint = |text: &str, colour: AnsiColor| {
        let style = if env::NO_COLOR.get().is_some() {
            Style::new()
        } else {
            colour.on_default().bold()
        };
        format!("{style}{text}{style:#}")
    };
    let message = for_terminal(&message.to_string());
    let message = message.replace(
        &format!("\n{HINT}"),
        &format!("\n{}", paint(HINT, AnsiColor::Cyan)),
    );
    format!("{} {message}", paint(label, colour))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants")
}

#[must_use = "the phase ends when this is dropped"]
pub struct Phase<'a> {
    report: &'a Report,
    bar: ProgressBar,
    started: Instant,
}

impl Phase<'_> {
    /// Starts counting from zero to `total`.
    pub fn set_total(&self, total: u64) {
        self.bar.set_length(total);
        self.bar.set_position(0);
        self.bar
            .set_style(style("{spinner} {msg} [{bar:30}] {percent}%").progress_chars("=> "));
    }

    pub fn advance(&self, amount: u64) {
        self.bar.inc(amount);
    }
}

impl Drop for Phase<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.report.detail(format_args!(
            "{:>8.1} ms  {}",
            self.started.elapsed().as_secs_f64() * 1e3,
            self.bar.message()
        ));
    }
}
