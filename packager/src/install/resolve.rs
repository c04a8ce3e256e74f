//! Installs requirements that no lock file has settled, with the options of their files.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::Result;

use super::attempt::Attempt;
use super::uv::Uv;
use crate::config::{ALL, Choices, FileSettings, Role, file_url};
use crate::{env, process};

/// What uv says before a project's name when `--only-binary` stops it.
const NEEDS_BUILDING: [&str; 3] = [
    "Wheels are required for `",
    "Building source distributions for `",
    "but attempted to build `",
];

/// Returns uv's log.
pub fn install(attempt: &Attempt) -> Result<String> {
    let uv = attempt.uv;
    let settings = &uv.app.requirements.file_settings;
    for (number, file) in uv.app.requirements.files.iter().enumerate() {
        fs_err::write(uv.copy_of_file(number), &file.text)?;
    }
    let options = options(settings, uv)?;

    let mut wheels = settings.wheels.clone();
    // An older release with a fitting wheel also beats compiling against this machine's glibc.
    let prefers_wheels = settings.prefer_wheels || uv.app.glibc.is_some();
    if wheels.yes.contains(ALL) {
        // pip builds a directory even if only wheels are allowed.
        wheels.no.extend(attempt.rebuild.clone());
    } else if prefers_wheels && !wheels.no.contains(ALL) {
        return install_preferring_wheels(attempt, &options);
    }
    uv.run(&mut command(attempt, &wheels, &options))
}

/// uv has no such preference, so wheels are demanded of every project but those that turn out to
/// have none.
fn install_preferring_wheels(attempt: &Attempt, options: &[String]) -> Result<String> {
    let uv = attempt.uv;
    let settings = &uv.app.requirements.file_settings;
    let mut wheels = Choices {
        yes: BTreeSet::from([ALL.to_owned()]),
        no: &settings.wheels.no | &attempt.rebuild,
    };
    loop {
        let finished = process::run(&mut command(attempt, &wheels, options))?;
        if finished.succeeded {
            return uv.conclude(finished);
        }
        let may_be_built = &projects_without_wheels(&finished.stderr) - &settings.wheels.yes;
        if may_be_built.is_subset(&wheels.no) {
            break;
        }
        wheels.no.extend(may_be_built);
    }
    let log = uv.run(&mut command(attempt, &settings.wheels, options))?;
    if settings.prefer_wheels {
        let warning = "`--prefer-binary` could not be followed, so the newest releases were taken";
        uv.context.report.warn(warning);
    }
    Ok(log)
}

fn projects_without_wheels(log: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for words in NEEDS_BUILDING {
        for rest in log.split(words).skip(1) {
            if let Some((name, _)) = rest.split_once('`') {
                names.insert(name.to_owned());
            }
        }
    }
    names
}

fn command(attempt: &Attempt, wheels: &Choices, options: &[String]) -> Command {
    let mut command = attempt.command();
    for name in &wheels.yes {
        command.args(["--only-binary", name]);
    }
    for name in &wheels.no {
        command.args(["--no-binary", name]);
    }
    command.args(options);
    add_requirements(&mut command, attempt.uv);
    command
}

/// uv's options for the settings that are not about wheels or indexes.
fn options(settings: &FileSettings, uv: &Uv) -> Result<Vec<String>> {
    let mut options = prerelease_options(settings, uv)?;
    for (name, pairs) in &settings.config_settings {
        for pair in pairs {
            options.push(format!("--config-settings-package={name}:{pair}"));
        }
    }
    if settings.require_hashes {
        options.push("--require-hashes".to_owned());
    }
    Ok(options)
}

fn prerelease_options(settings: &FileSettings, uv: &Uv) -> Result<Vec<String>> {
    const FOR_PROJECT: &str = "--prerelease-package";
    let mut allowed = settings.prereleases.yes.clone();
    let refused = &settings.prereleases.no;
    // A uv from before that option does this unasked.
    if !settings.named_prereleases.is_empty()
        && !refused.contains(ALL)
        && uv.has_install_option(FOR_PROJECT)?
    {
        allowed.extend(&settings.named_prereleases - refused);
    }
    let mut options = Vec::new();
    for (names, strategy) in [(&allowed, "allow"), (refused, "disallow")] {
        for name in names {
            options.push(match name.as_str() {
                ALL => format!("--prerelease={strategy}"),
                _ => format!("{FOR_PROJECT}={name}={strategy}"),
            });
        }
    }
    Ok(options)
}

fn add_requirements(command: &mut Command, uv: &Uv) {
    let requirements = &uv.app.requirements;
    for (number, file) in requirements.files.iter().enumerate() {
        let copy = uv.copy_of_file(number);
        match file.role {
            Role::Requirements => command.arg("-r").arg(copy),
            // uv drops the hashes of constraints that a file includes, so each gets an option.
            // It splits that option's value at spaces, which a URL has none of.
            Role::Constraints => command.arg("-c").arg(file_url(&copy)),
        };
    }
    // Any `-c` would otherwise replace the variable.
    if let Some(constraints) = env::UV_CONSTRAINT.get() {
        command.arg("-c").arg(constraints);
    }
    // A project that is installed itself brings its dependencies along.
    if let Some(manifest) = &requirements.manifest
        && requirements.package.is_none()
    {
        command.arg("-r").arg(manifest);
    }
    command.arg("--").args(&requirements.specifiers);
    if let Some(project) = &requirements.package {
        command.arg(file_url(project));
    }
}
