//! `packager build`: writes the executable.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::source::{Output, Source};
use crate::bundle;
use crate::config::{App, Product};
use crate::platform::Payload;
use crate::report::Report;
use crate::target::Target;

pub const EXAMPLES: &str = "\
Examples:
  packager build                            Build ./app.toml, or else the project here
  packager build tool.py -o ~/bin/tool      Choose where the executable goes
  packager build --extra server             Install one of the project's extras
  packager build dist/tool.whl              Bundle a wheel
  packager build --from httpie              Bundle a tool from the index
  packager build --python /usr/bin/python3  Bundle an interpreter of this machine
  packager build --library                  Make a shared library and its header
  packager build --target x86_64-pc-windows-msvc
                                            Build for another system or CPU";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Where to write the executable [default: dist/NAME beside the input]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The platform to build for; may be repeated, and each file's name then ends with its own
    #[arg(long, value_name = "TRIPLE", value_delimiter = ',', value_parser = target_parser())]
    target: Vec<Target>,
    /// Write a shared library for a C, C++ or Go host, dist/libNAME.so, and pyembed.h beside it
    #[arg(long)]
    library: bool,
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.map(Target::triple))
        .try_map(|triple| Target::from_triple(&triple).ok_or("it is not supported"))
}

pub fn run(arguments: &Arguments, report: Report) -> Result<()> {
    let source = &arguments.source;
    let requested = arguments.output.as_deref();
    let app = arguments.load()?;
    let targets = arguments.targets(&app);
    if let [target] = targets[..] {
        let output = requested.map_or(Output::Default, Output::File);
        return build(source, app, target, output, report);
    }
    for &target in &targets {
        app.check_product(target)?;
        Payload::check_target(target)?;
    }
    for target in targets {
        // A build completes the app with what it installs, so each starts from the input.
        let output = Output::Among(requested);
        build(source, arguments.load()?, target, output, report.clone())
            .with_context(|| format!("for `{target}`"))?;
    }
    Ok(())
}

impl Arguments {
    fn load(&self) -> Result<App> {
        let mut app = self.source.load()?;
        if self.library {
            app.product = Product::Library;
        }
        Ok(app)
    }

    /// At least one, and none twice.
    fn targets(&self, app: &App) -> Vec<Target> {
        let named = if self.target.is_empty() {
            &app.targets
        } else {
            &self.target
        };
        let mut targets = Target::ALL.to_vec();
        targets.retain(|it| named.contains(it) || (named.is_empty() && it.is_build_machine()));
        targets
    }
}

fn build(source: &Source, app: App, target: Target, output: Output, report: Report) -> Result<()> {
    source.prepare(app, target, output, report, |inputs| {
        let path = output
            .path(inputs.app, target)
            .context("there is no output")?;
        if inputs.app.product == Product::Library {
            bundle::write_library(inputs, &path)
        } else {
            bundle::write_executable(inputs, &path)
        }
    })
}
