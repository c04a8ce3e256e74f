//! Finds uv, or installs it, and runs it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::local;
use super::settings::IndexSettings;
use crate::config::{App, Document, project_of_archive};
use crate::process::Finished;
use crate::python::{BuildPython, TargetPython};
use crate::report::hinted;
use crate::{Context, env, process};

pub const PINNED_VERSION: &str = "0.13.15";
const SYSTEM_CERTIFICATES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/ca-bundle.pem",
];
/// The minor versions of glibc 2 that `--python-platform` knows.
const MANYLINUX_MINORS: [u32; 12] = [17, 28, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40];

pub enum Export {
    Resolve,
    CheckLock,
    TrustLock,
}

pub struct Uv<'a> {
    program: PathBuf,
    scratch: TempDir,
    app: &'a App,
    distribution: &'a TargetPython,
    build_python: &'a BuildPython,
    settings: &'a IndexSettings,
    context: &'a Context,
}

impl<'a> Uv<'a> {
    pub fn new(
        app: &'a App,
        distribution: &'a TargetPython,
        build_python: &'a BuildPython,
        settings: &'a IndexSettings,
        context: &'a Context,
    ) -> Result<Self> {
        let program = find(build_python, context)?;
        // uv splits some paths at spaces, which the cache's path is more likely to have than the temporary directory's.
        let scratch = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?;
        Ok(Self {
            program,
            scratch,
            app,
            distribution,
            build_python,
            settings,
            context,
        })
    }

    /// Whether uv would call `lock` stale merely for having been made with another Python. Where the manifest has no
    /// `requires-python`, uv records that of the interpreter at hand.
    pub fn disagrees_on_python(&self, lock: &Path) -> bool {
        let implied = format!(
            "requires-python = \">=3.{}\"",
            self.distribution.version.minor
        );
        self.app.requirements.requires_python.is_none()
            && Document::read(lock).is_ok_and(|lock| !lock.text.lines().any(|line| line == implied))
    }

    /// A private directory, created before uv first ran.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// Where uv finds its copy of one of the app's requirements files.
    pub fn copy_of_file(&self, number: usize) -> PathBuf {
        self.scratch()
            .join(format!("packager-requirements-{number}.txt"))
    }

    fn command(&self, subcommand: &[&str]) -> Command {
        let mut command = process::command(&self.program);
        command.current_dir(&self.app.base).args(subcommand);
        command.args([
            "--color",
            "never",
            "--no-progress",
            "--no-python-downloads",
            "--python",
        ]);
        command
            .arg(self.build_python.path())
            .args(self.context.offline.then_some("--offline"));
        // Variables rather than flags, which an older uv would reject.
        command.env(env::UV_NO_EDITABLE.0, "1");
        let certificate_switches = [env::UV_SYSTEM_CERTS, env::UV_NATIVE_TLS];
        if certificate_switches
            .iter()
            .all(|switch| switch.get().is_none())
            && SYSTEM_CERTIFICATES
                .iter()
                .any(|path| Path::new(path).exists())
        {
            command.env(env::UV_SYSTEM_CERTS.0, "1");
        }
        command.envs(self.build_python.compiler_environment());
        command.envs(
            self.settings
                .connection
                .iter()
                .map(|(variable, value)| (variable.0, value)),
        );
        command
    }

    pub fn has_install_option(&self, option: &str) -> Result<bool> {
        Ok(
            process::run(process::command(&self.program).args(["pip", "install", "--help"]))?
                .stdout
                .contains(option),
        )
    }

    pub fn pip_install(&self, prefix: &Path) -> Command {
        let mut command = self.command(&["pip", "install"]);
        // Hard links would let damage to the prefix spread to uv's own cache, from which it is repaired.
        command
            .args(["--no-compile-bytecode", "--link-mode", "copy", "--prefix"])
            .arg(prefix);
        self.choose_indexes(&mut command);
        if let Some((_, minor)) = self.app.glibc {
            command.arg("--python-platform").arg(platform(minor));
        }
        command
    }

    /// Has uv write the manifest's dependencies, without groups, as a `pylock.toml`.
    pub fn export(&self, mode: Export) -> Result<PathBuf> {
        let exported = self.scratch().join("pylock.toml");
        let mut command = self.command(&["export", "--no-editable", "--format", "pylock.toml"]);
        match &self.app.requirements.manifest {
            Some(manifest) if manifest.ends_with("pyproject.toml") => command
                .args(["--no-default-groups", "--project"])
                .args(manifest.parent()),
            script => command.arg("--script").args(script),
        };
        // A lock gets none of pip's indexes, which uv would take for a change that makes it stale.
        match mode {
            Export::Resolve => self.choose_indexes(&mut command),
            Export::CheckLock => command.arg("--locked"),
            Export::TrustLock => command.arg("--frozen"),
        };
        let finished = process::run(command.arg("--output-file").arg(&exported))?;
        let cause = format!(
            "uv could not resolve the dependencies:{}",
            process::quote(&finished.stderr)
        );
        match &self.app.requirements.lock {
            _ if finished.succeeded => Ok(exported),
            Some(lock) if finished.stderr.contains("needs to be updated") => Err(hinted(
                format!("the lock file is out of date: `{}`", lock.path().display()),
                "run `uv lock`",
            )),
            _ if ["PEP 723", "valid utf-8"]
                .iter()
                .any(|words| finished.stderr.contains(words)) =>
            {
                Err(hinted(cause, "save it as UTF-8 with no byte order mark"))
            }
            Some(_) => Err(hinted(cause, "run `uv lock`")),
            None => Err(hinted(
                cause,
                "check the script's `dependencies` and `[tool.uv]`",
            )),
        }
    }

    fn choose_indexes<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.envs(
            self.settings
                .indexes
                .iter()
                .map(|(variable, value)| (variable.0, value)),
        );
        command
            .args(self.settings.no_index.then_some("--no-index"))
            .args(self.context.refresh.then_some("--refresh"))
    }

    /// Runs an installation and returns what uv printed.
    pub fn run(&self, command: &mut Command) -> Result<String> {
        self.conclude(process::run(command)?)
    }

    /// Returns what an installation printed, if it succeeded.
    pub fn conclude(&self, finished: Finished) -> Result<String> {
        let mut log = finished.stderr;
        for (number, file) in self.app.requirements.files.iter().enumerate() {
            log = log.replace(
                &*self.copy_of_file(number).to_string_lossy(),
                &file.original.to_string_lossy(),
            );
        }
        // Only a file that uv fetches itself can still hold such an option.
        if let Some(line) = log
            .lines()
            .find(|line| line.contains("Ignoring unsupported option"))
        {
            let cause = format!(
                "uv cannot follow an option of an included file:{}",
                process::quote(line)
            );
            return Err(hinted(cause, "download that file, and include the copy"));
        }
        if finished.succeeded {
            if let Some(warning) = skipped_settings(&log) {
                self.context.report.warn(format_args!(
                    "uv went on without some of its settings:{}",
                    process::quote(&warning)
                ));
            }
            self.context
                .report
                .detail(format_args!("uv:{}", process::quote(&log)));
            return Ok(log);
        }
        let hint = match self.app.glibc {
            _ if log.contains("valid UTF-8") => "save that file as UTF-8".to_owned(),
            _ if log.contains("TOML parse error") => "correct that file".to_owned(),
            _ if self.context.offline => {
                "build once without `--offline`, so that uv can fill its cache".to_owned()
            }
            Some((major, minor)) => {
                format!(
                    "check the requirements, and that they have wheels for glibc {major}.{minor}"
                )
            }
            None => format!(
                "check the requirements, and that they support Python 3.{}",
                self.distribution.version.minor
            ),
        };
        Err(hinted(
            format!(
                "uv could not install the requirements:{}",
                process::quote(&log)
            ),
            hint,
        ))
    }
}

/// uv's warning about a malformed `pyproject.toml`, whose `[tool.uv]` may have named a private index.
fn skipped_settings(log: &str) -> Option<String> {
    let mut lines = log
        .lines()
        .skip_while(|line| !line.contains("during settings discovery"));
    let mut warning = vec![lines.next()?];
    warning.extend(lines.take_while(|line| line.starts_with(' ')));
    Some(warning.join("\n"))
}

/// The newest platform whose wheels all run on glibc 2.`minor`.
pub fn platform(minor: u32) -> String {
    let known = MANYLINUX_MINORS
        .into_iter()
        .rfind(|&known| known <= minor)
        .unwrap_or(MANYLINUX_MINORS[0]);
    format!("x86_64-manylinux_2_{known}")
}

pub fn find(build_python: &BuildPython, context: &Context) -> Result<PathBuf> {
    if let Some(named) = env::UV.path() {
        let found = if named.is_file() {
            Some(std::path::absolute(&named)?)
        } else {
            process::find(&named)
        };
        return found.ok_or_else(|| {
            hinted(
                format!("`UV` names no program: `{}`", named.display()),
                "correct or unset it",
            )
        });
    }
    if let Some(program) = process::find("uv") {
        return Ok(program);
    }
    let entry = context.cache.entry("uv", PINNED_VERSION)?;
    Ok(entry
        .get_or_fill(&context.report, |directory| {
            install_with_pip(directory, build_python, context)
        })?
        .join("bin/uv"))
}

fn install_with_pip(directory: &Path, build_python: &BuildPython, context: &Context) -> Result<()> {
    const HINT: &str = "put uv on `PATH`, or name it with `UV`";
    let _phase = context
        .report
        .phase(format!("Installing uv {PINNED_VERSION}"));
    let mut pip = find_pip(build_python)
        .ok_or_else(|| hinted("found neither uv nor a pip to install it with", HINT))?;
    pip.args([
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--no-user",
        "--no-input",
        "--only-binary=:all:",
    ]);
    pip.args(["--disable-pip-version-check", "--target"])
        .arg(directory)
        .args(context.offline.then_some("--no-index"));
    let finished = process::run(
        pip.arg(format!("uv=={PINNED_VERSION}"))
            .env(env::PIP_REQUIRE_VIRTUALENV.0, "0"),
    )?;
    if !finished.succeeded || !directory.join("bin/uv").is_file() {
        return Err(hinted(
            format!(
                "pip could not install uv:{}",
                process::quote(&finished.stderr)
            ),
            HINT,
        ));
    }
    Ok(())
}

/// The distribution's pip, else the wheel that its `ensurepip` would install, else another Python's pip.
fn find_pip(build_python: &BuildPython) -> Option<Command> {
    let wheel_directories = build_python.pip_wheel_directories();
    let wheels = wheel_directories
        .iter()
        .flat_map(|directory| local::children(directory));
    let wheels = wheels.filter(|wheel| project_of_archive(wheel).is_some_and(|name| name == "pip"));
    let as_module = |python: PathBuf| (python, PathBuf::from("-mpip"));
    let pip = |(python, entry): &(PathBuf, PathBuf)| {
        let mut command = process::command(python);
        command.args(["-I", "-B"]).arg(entry);
        command
    };
    [as_module(build_python.path().to_owned())]
        .into_iter()
        .chain(wheels.map(|wheel| (build_python.path().to_owned(), wheel.join("pip"))))
        .chain(process::find_all("python3").into_iter().map(as_module))
        .find(|candidate| {
            process::run(pip(candidate).arg("--version")).is_ok_and(|finished| finished.succeeded)
        })
        .map(|candidate| pip(&candidate))
}
