//! The arguments that say what to bundle, and the phases that the commands which build share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::bundle::Inputs;
use crate::cache::Cache;
use crate::config::{App, Overrides};
use crate::platform::Payload;
use crate::report::Report;
use crate::target::Target;
use crate::{Context, host, install, python};

#[derive(Args)]
pub struct Source {
    /// An app.toml, a Python script, a wheel, or a directory with an app.toml or a project
    #[arg(default_value = ".")]
    input: PathBuf,
    /// Bundle a tool from the index instead, written as for uvx
    #[arg(long, value_name = "REQUIREMENT", conflicts_with = "input")]
    from: Option<String>,
    /// The program to start, of those that the project and its requirements install
    #[arg(long, value_name = "NAME")]
    command: Option<String>,
    /// Install one of the project's extras; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    extra: Vec<String>,
    /// Install one of the project's dependency groups; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    group: Vec<String>,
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

/// Where the executable is going to be written.
#[derive(Clone, Copy)]
pub enum Output<'a> {
    /// Nowhere that the user could have a file.
    None,
    Default,
    File(&'a Path),
    /// One of several, named for its target. The path is a directory, or the start of the name.
    Among(Option<&'a Path>),
}

impl Source {
    #[cfg(unix)]
    pub fn input(&self) -> &Path {
        &self.input
    }

    pub fn load(&self) -> Result<App> {
        let overrides = Overrides {
            extras: self.extra.clone(),
            groups: self.group.clone(),
            command: self.command.clone(),
        };
        match &self.from {
            Some(requirement) => App::from_requirement(requirement, &overrides),
            None => App::load_with(&self.input, &overrides),
        }
    }

    /// For a command that runs what it builds, and so cannot follow `target` under `[bundle]`.
    pub fn load_for_this_machine(&self, report: &Report) -> Result<App> {
        let app = self.load()?;
        if !app.targets.is_empty() && !app.targets.contains(&Target::HOST) {
            report.note(format_args!(
                "building for this machine, {}, and not for `target`",
                Target::HOST.description()
            ));
        }
        Ok(app)
    }

    /// The last arguments of a command that builds the same app for this machine.
    #[cfg(unix)]
    pub fn words(&self) -> Vec<OsString> {
        let mut words = vec![format!("--target={}", Target::HOST).into()];
        for (option, values) in [
            ("from", self.from.as_slice()),
            ("command", self.command.as_slice()),
            ("extra", &self.extra),
            ("group", &self.group),
        ] {
            words.extend(
                values
                    .iter()
                    .map(|value| format!("--{option}={value}").into()),
            );
        }
        if self.from.is_none() {
            words.extend(["--".into(), self.input.clone().into()]);
        }
        words
    }

    /// Finds the app's Python, installs its requirements, and passes both to `work`.
    /// The app that `work` gets has the name and the start that only its wheel could tell.
    pub fn prepare(
        &self,
        mut app: App,
        target: Target,
        output: Output,
        report: Report,
        work: impl Fn(&Inputs) -> Result<()>,
    ) -> Result<()> {
        app.check_product(target)?;
        // The output is checked before the slow part, unless its name is yet to be found.
        let early = output.choose(&mut app, target)?;
        let context = Context {
            cache: Cache::open()?,
            report,
            offline: self.offline,
            refresh: self.refresh,
        };
        let request = app.python.clone();
        let choice = self.python.as_deref();
        Payload::check_target(target)?;
        python::with_usable(
            &request,
            choice,
            target,
            &context,
            |distribution, build_python| {
                Payload::find(target, distribution.series())?;
                app.drop_inapplicable(target, distribution.free_threaded, &context.report);
                if let Some(path) = &early {
                    distribution.check_output(path)?;
                }
                let packages = install::install(&mut app, distribution, build_python, &context)?;
                // The installation may also have shown more inputs.
                if let Some(path) = output.choose(&mut app, target)? {
                    distribution.check_output(&path)?;
                }
                work(&Inputs {
                    app: &app,
                    distribution,
                    build_python,
                    installation: packages.as_ref(),
                    context: &context,
                })
            },
        )
    }
}

impl Output<'_> {
    /// `None` if nothing is written.
    pub fn path(self, app: &App, target: Target) -> Option<PathBuf> {
        let shared = match self {
            Self::None => return None,
            Self::Default => return Some(app.default_output(target)),
            Self::File(path) => return Some(path.to_owned()),
            Self::Among(None) => app.default_output(target),
            Self::Among(Some(path)) if is_directory(path) => path.join(app.file_name(target)),
            Self::Among(Some(path)) => path.to_owned(),
        };
        Some(app.output_among(&shared, target))
    }

    fn choose(self, app: &mut App, target: Target) -> Result<Option<PathBuf>> {
        if app.open.name && !matches!(self, Self::File(_)) {
            return Ok(None);
        }
        let path = self.path(app, target);
        path.map(|path| app.choose_output(Some(&path), target))
            .transpose()
    }
}

fn is_directory(path: &Path) -> bool {
    path.is_dir() || host::bytes_of(path).ends_with(b"/")
}
