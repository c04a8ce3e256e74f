//! The arguments that say what to bundle, and the phases that `build` and `bench` share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::bundle::Inputs;
use crate::cache::Cache;
use crate::config::App;
use crate::report::Report;
use crate::target::Target;
use crate::{Context, install, python};

#[derive(Args)]
pub struct Source {
    /// An app.toml, a Python script, a pyproject.toml, or a directory with either file
    #[arg(default_value = ".")]
    pub input: PathBuf,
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

impl Source {
    pub fn load(&self) -> Result<App> {
        App::load(&self.input)
    }

    /// Finds the app's Python, installs its requirements, and passes both to `work`.
    /// `output` is checked before the slow part.
    pub fn prepare(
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
        let choice = self.python.as_deref();
        let target = Target::HOST;
        python::with_usable(
            &app.python,
            choice,
            target,
            &context,
            |distribution, build_python| {
                if let Some(output) = output {
                    distribution.check_output(output)?;
                }
                let packages = install::install(app, distribution, build_python, &context)?;
                work(&Inputs {
                    app,
                    distribution,
                    build_python,
                    installation: packages.as_ref(),
                    context: &context,
                })
            },
        )
    }
}
