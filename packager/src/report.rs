//! All that the user reads: messages on standard error, and results on standard output.
//!
//! Text is escaped here, as it is written, so a message may hold any file name, source line or
//! program's output.

use std::fmt::Display;
use std::io::{self, IsTerminal as _, Write as _};
use std::time::{Duration, Instant};

use anstyle::AnsiColor;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::env;
use crate::text::for_terminal;

const HINT: &str = "hint:";

/// An error whose last line tells the user what to do about it.
pub fn hinted(cause: impl Display, hint: impl Display) -> anyhow::Error {
    anyhow::anyhow!("{cause}\n{HINT} {hint}")
}

/// Writes a result to standard output. Another program gets it unescaped.
pub fn print(data: &[u8]) -> io::Result<()> {
    let mut output = io::stdout();
    let written = if output.is_terminal() {
        output.write_all(for_terminal(&String::from_utf8_lossy(data)).as_bytes())
    } else {
        output.write_all(data)
    };
    match written {
        // The reader may stop early, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    /// Warnings and notes, but no results.
    Remarks,
    Normal,
    Verbose,
}

#[derive(Clone)]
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

    /// For a build whose result is of no interest, unless details were asked for.
    pub fn without_status(mut self) -> Self {
        if self.verbosity == Verbosity::Normal {
            self.verbosity = Verbosity::Remarks;
        }
        self
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    /// Shows `name` as in progress until the guard is dropped.
    pub fn phase(&self, name: impl Into<String>) -> Phase<'_> {
        let spinner = ProgressBar::no_length().with_style(style("{spinner} {msg}"));
        let bar = self.bars.add(spinner);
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
            for line in for_terminal(&message.to_string()).lines() {
                println!("cargo::warning={line}");
            }
        } else {
            let text = labelled("warning:", AnsiColor::Yellow, message);
            self.print(Verbosity::Remarks, text);
        }
    }

    pub fn note(&self, message: impl Display) {
        let text = labelled("note:", AnsiColor::Cyan, message);
        self.print(Verbosity::Remarks, text);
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
        let text = labelled("error:", AnsiColor::Red, format_args!("{error:#}"));
        self.print(Verbosity::Quiet, text);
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
    let hint = painted(HINT, AnsiColor::Cyan);
    let message = for_terminal(&message.to_string());
    let message = message.replace(&format!("\n{HINT}"), &format!("\n{hint}"));
    format!("{} {message}", painted(label, colour))
}

fn painted(text: &str, colour: AnsiColor) -> String {
    if env::NO_COLOR.get().is_some() {
        return text.to_owned();
    }
    let style = colour.on_default().bold();
    format!("{style}{text}{style:#}")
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
        let milliseconds = self.started.elapsed().as_secs_f64() * 1e3;
        let name = self.bar.message();
        self.report
            .detail(format_args!("{milliseconds:>8.1} ms  {name}"));
    }
}
