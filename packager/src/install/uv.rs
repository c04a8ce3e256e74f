//! Runs uv with the app's settings, and turns its failures into errors with a remedy.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use tempfile::TempDir;

use super::find_uv::find_uv;
use super::foreign;
use super::settings::IndexSettings;
use crate::config::{App, Requirements, file_url};
use crate::interpreter::{BuildPython, TargetPython};
use crate::process::{Finished, quote};
use crate::report::hinted;
use crate::{Context, env, host, process};

/// Where the build machine may keep its certificate authorities.
const SYSTEM_CERTIFICATES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/ca-bundle.pem",
];

pub enum Export {
    Resolve,
    CheckLock,
    TrustLock,
}

pub struct Uv<'a> {
    pub app: &'a App,
    pub distribution: &'a TargetPython,
    pub context: &'a Context,
    build_python: &'a BuildPython,
    settings: &'a IndexSettings,
    program: PathBuf,
    scratch: TempDir,
}

impl<'a> Uv<'a> {
    pub fn new(
        app: &'a App,
        distribution: &'a TargetPython,
        build_python: &'a BuildPython,
        settings: &'a IndexSettings,
        context: &'a Context,
    ) -> Result<Self> {
        let program = find_uv(build_python, context)?;
        // Not in the cache, whose path is more likely to have spaces, at which uv splits some.
        let scratch = host::private_directory()?;
        Ok(Self {
            app,
            distribution,
            context,
            build_python,
            settings,
            program,
            scratch,
        })
    }

    /// A private directory, created before uv first ran.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Where uv finds its copy of one of the app's requirements files.
    pub fn copy_of_file(&self, number: usize) -> PathBuf {
        let name = format!("packager-requirements-{number}.txt");
        self.scratch().join(name)
    }

    /// uv builds no directory that has only a `setup.cfg`, so it is given this one instead.
    pub fn stand_in(&self) -> PathBuf {
        self.scratch().join("project")
    }

    pub fn write_stand_in(&self) -> Result<()> {
        if let Some(project) = &self.app.requirements.package
            && !project.join("pyproject.toml").is_file()
            && !project.join("setup.py").is_file()
        {
            let path = percent_encode(&host::bytes_of(project), NON_ALPHANUMERIC).to_string();
            let code = format!(
                "import os, setuptools, urllib.parse\n\
                 os.chdir(urllib.parse.unquote_to_bytes('{path}'))\n\
                 setuptools.setup()\n"
            );
            fs_err::create_dir(self.stand_in())?;
            fs_err::write(self.stand_in().join("setup.py"), code)?;
        }
        Ok(())
    }

    /// What to ask uv for, to have it build the app's project.
    pub fn package_url(&self) -> Option<String> {
        let project = self.app.requirements.package.as_ref()?;
        let stand_in = self.stand_in();
        Some(file_url(if stand_in.is_dir() {
            &stand_in
        } else {
            project
        }))
    }

    fn command(&self, subcommand: &[&str]) -> Command {
        let mut command = process::command(&self.program);
        command
            .current_dir(&self.app.base)
            .args(subcommand)
            .args(["--color", "never", "--no-progress", "--no-python-downloads"])
            .arg("--python")
            .arg(self.build_python.path());
        if self.context.offline {
            command.arg("--offline");
        }
        // Variables rather than flags, which an older uv would reject.
        command.env(env::UV_NO_EDITABLE.0, "1");
        if should_trust_system_certificates() {
            command.env(env::UV_SYSTEM_CERTS.0, "1");
        }
        command.envs(self.build_python.compiler_environment());
        for (variable, value) in &self.settings.connection {
            command.env(variable.0, value);
        }
        command
    }

    fn choose_indexes(&self, command: &mut Command) {
        for (variable, value) in &self.settings.indexes {
            command.env(variable.0, value);
        }
        if self.settings.no_index {
            command.arg("--no-index");
        }
        if self.context.refresh {
            command.arg("--refresh");
        }
    }

    pub fn has_install_option(&self, option: &str) -> Result<bool> {
        let mut command = process::command(&self.program);
        let help = process::run(command.args(["pip", "install", "--help"]))?;
        Ok(help.stdout.contains(option))
    }

    pub fn pip_install(&self, prefix: &Path) -> Command {
        let mut command = self.command(&["pip", "install", "--no-compile-bytecode"]);
        // Hard links would let damage to the prefix spread to uv's cache, which repairs it.
        command.args(["--link-mode", "copy"]);
        command.arg("--prefix").arg(prefix);
        self.for_the_bundle(command)
    }

    /// Has uv resolve as it does to install, and write the result to `lock`.
    pub fn pip_compile(&self, lock: &Path) -> Command {
        let mut command = self.command(&["pip", "compile", "--format", "pylock.toml"]);
        command.arg("--output-file").arg(lock);
        self.for_the_bundle(command)
    }

    fn for_the_bundle(&self, mut command: Command) -> Command {
        self.choose_indexes(&mut command);
        let target = self.distribution.target;
        if let Some(glibc) = foreign::glibc_for_wheels(self.app, target) {
            command.args(["--python-platform", &target.uv_platform(glibc)]);
        }
        if !target.is_build_machine() {
            // The twin may be of another patch release.
            command.args(["--python-version", &self.distribution.version.to_string()]);
        }
        command
    }

    /// For a tool that runs on this machine.
    pub fn pip_install_tool(&self, directory: &Path) -> Command {
        let mut command = self.command(&["pip", "install", "--no-compile-bytecode"]);
        command
            .args(["--link-mode", "copy", "--target"])
            .arg(directory);
        self.choose_indexes(&mut command);
        command
    }

    /// Has uv write the manifest's dependencies, with the chosen others, as a `pylock.toml`.
    pub fn export(&self, mode: Export) -> Result<PathBuf> {
        let requirements = &self.app.requirements;
        let mut command = self.command(&["export", "--no-editable", "--format", "pylock.toml"]);
        if requirements.is_script_with_uv_settings() {
            command.arg("--script").args(&requirements.manifest);
        } else {
            let project = requirements.manifest.as_deref().and_then(Path::parent);
            command.args(["--no-default-groups", "--project"]);
            command.args(project).args(selection_options(requirements));
            if requirements.package.is_none() {
                command.arg("--no-emit-project");
            }
        }
        // A lock gets none of pip's indexes, which uv would take for a change that makes it stale.
        match mode {
            Export::Resolve => self.choose_indexes(&mut command),
            Export::CheckLock => {
                command.arg("--locked");
            }
            Export::TrustLock => {
                command.arg("--frozen");
            }
        }
        let exported = self.scratch().join("pylock.toml");
        let finished = process::run(command.arg("--output-file").arg(&exported))?;
        if !finished.succeeded {
            return Err(self.export_error(&finished.stderr));
        }
        Ok(exported)
    }

    fn export_error(&self, log: &str) -> anyhow::Error {
        let lock = &self.app.requirements.lock;
        if let Some(lock) = lock
            && log.contains("needs to be updated")
        {
            let cause = format!("the lock file is out of date: `{}`", lock.path().display());
            return hinted(cause, "run `uv lock`");
        }
        let hint = if log.contains("PEP 723") || log.contains("valid utf-8") {
            "save it as UTF-8 with no byte order mark"
        } else if lock.is_some() {
            "run `uv lock`"
        } else {
            "check the script's `dependencies` and `[tool.uv]`"
        };
        let cause = format!("uv could not resolve the dependencies:{}", quote(log));
        hinted(cause, hint)
    }

    /// Runs an installation and returns uv's log.
    pub fn run(&self, command: &mut Command) -> Result<String> {
        self.conclude(process::run(command)?)
    }

    /// Returns the log of an installation, if that succeeded.
    pub fn conclude(&self, finished: Finished) -> Result<String> {
        let log = self.with_original_names(finished.stderr);
        check_no_option_was_ignored(&log)?;
        if !finished.succeeded {
            if let Some(error) = foreign::explain(&log, self.app, self.distribution.target) {
                return Err(error);
            }
            let cause = format!("uv could not install the requirements:{}", quote(&log));
            return Err(hinted(cause, self.install_hint(&log)));
        }
        let report = &self.context.report;
        if let Some(warning) = skipped_settings(&log) {
            let warning = quote(&warning);
            report.warn(format_args!(
                "uv went on without some of its settings:{warning}"
            ));
        }
        report.detail(format_args!("uv:{}", quote(&log)));
        Ok(log)
    }

    /// Names the user's requirements files in place of uv's copies.
    fn with_original_names(&self, mut log: String) -> String {
        for (number, file) in self.app.requirements.files.iter().enumerate() {
            let copy = self.copy_of_file(number);
            log = log.replace(&*copy.to_string_lossy(), &file.original.to_string_lossy());
        }
        log
    }

    fn install_hint(&self, log: &str) -> String {
        if log.contains("valid UTF-8") {
            "save that file as UTF-8".to_owned()
        } else if log.contains("Invalid statement (at line 1, column 1)") {
            // This is how a build backend's TOML parser meets one.
            "save `pyproject.toml` as UTF-8 with no byte order mark".to_owned()
        } else if log.contains("TOML parse error") {
            "correct that file".to_owned()
        } else if self.context.offline {
            "build once without `--offline`, so that uv can fill its cache".to_owned()
        } else if !self.distribution.target.is_build_machine() {
            let (series, target) = (self.distribution.series(), self.distribution.target);
            let mut hint = format!(
                "check the requirements, and that they have wheels for Python {series} on {}",
                target.description()
            );
            if target.has_glibc() {
                hint += "; raise `glibc` if those need a newer one";
            }
            hint
        } else if let Some(glibc) = self.app.glibc_for_wheels() {
            format!("check the requirements, and that they have wheels for glibc {glibc}")
        } else {
            let series = self.distribution.series();
            format!("check the requirements, and that they support Python {series}")
        }
    }
}

pub fn selection_options(requirements: &Requirements) -> Vec<String> {
    let selection = &requirements.selection;
    let extras = selection
        .extras()
        .into_iter()
        .map(|name| format!("--extra={name}"));
    let groups = selection
        .groups()
        .into_iter()
        .map(|name| format!("--group={name}"));
    extras.chain(groups).collect()
}

/// Has `uv pip` read the chosen groups of `pyproject.toml`, and its dependencies too if asked.
pub fn manifest_options(requirements: &Requirements, with_dependencies: bool) -> Vec<OsString> {
    let mut words = Vec::new();
    if let Some(manifest) = &requirements.manifest
        && with_dependencies
    {
        words.extend(["-r".into(), manifest.into()]);
        for extra in requirements.selection.extras() {
            words.extend(["--extra".into(), extra.into()]);
        }
    }
    if let Some(project) = &requirements.project {
        for group in &requirements.standard_groups {
            let group = project.join(format!("pyproject.toml:{group}"));
            words.extend(["--group".into(), group.into()]);
        }
    }
    words
}

/// uv trusts only its own list by default. The user's choice stands, if there is one.
fn should_trust_system_certificates() -> bool {
    let has_chosen = env::UV_SYSTEM_CERTS.get().is_some() || env::UV_NATIVE_TLS.get().is_some();
    let mut stores = SYSTEM_CERTIFICATES.iter().map(Path::new);
    !has_chosen && (cfg!(windows) || stores.any(Path::exists))
}

/// Only a requirements file that uv fetches itself can still hold an option that it ignores.
fn check_no_option_was_ignored(log: &str) -> Result<()> {
    for line in log.lines() {
        if line.contains("Ignoring unsupported option") {
            let line = quote(line);
            return Err(hinted(
                format!("uv cannot follow an option of an included file:{line}"),
                "download that file, and include the copy",
            ));
        }
    }
    Ok(())
}

/// uv's warning of a malformed `pyproject.toml`, whose `[tool.uv]` may have named a private index.
fn skipped_settings(log: &str) -> Option<String> {
    let mut lines = log.lines();
    let mut warning = vec![lines.find(|line| line.contains("during settings discovery"))?];
    warning.extend(lines.take_while(|line| line.starts_with(' ')));
    Some(warning.join("\n"))
}
