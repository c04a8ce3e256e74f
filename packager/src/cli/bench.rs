//! `packager bench`: compares a bundle with a virtual environment.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::source::Source;
use crate::report::Report;

pub const EXAMPLE: &str = "\
Example:
  packager bench app.toml --imports -- --version";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// How often to run each side
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Evict the app's and Python's files from the page cache before each run
    #[arg(long)]
    cold: bool,
    /// Show the slowest imports, and write a flame graph
    #[arg(long, value_name = "SVG", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "imports.svg")]
    imports: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Arguments for the app
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

#[cfg(not(unix))]
pub fn run(_: &Arguments, _: Report) -> Result<()> {
    let hint = "time the result of `packager build` with a tool such as hyperfine";
    Err(crate::report::hinted("`bench` runs only on Linux", hint))
}

#[cfg(unix)]
pub fn run(arguments: &Arguments, report: Report) -> Result<()> {
    use super::output::{print_result, write_document};
    use super::source::Output;
    use crate::bench;
    use crate::target::Target;

    let source = &arguments.source;
    let app = source.load_for_this_machine(&report)?;
    let words = source.words();
    let options = bench::Options {
        source: &words,
        runs: arguments.runs,
        cold: arguments.cold,
        imports: arguments.imports.is_some(),
        arguments: &arguments.arguments,
    };
    source.prepare(app, Target::HOST, Output::None, report, |inputs| {
        let results = bench::compare(inputs, &options)?;
        print_result(&results, arguments.json)?;
        if let Some(path) = &arguments.imports
            && let Some(imports) = &results.imports
        {
            let graph = bench::flame_graph(imports);
            write_document(path, &graph, source.input(), &inputs.context.report)?;
        }
        Ok(())
    })
}
