//! Installs requirements that no lock file has settled, with the options of their files.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::Result;

use super::uv::Uv;
use crate::config::{ALL, App, FileSettings, Role, file_url};
use crate::report::Report;
use crate::{env, process};

/// What uv says before a project's name when `--only-binary` stops it.
const NEEDS_BUILDING: [&str; 3] = [
    "Wheels are required for `",
    "Building source distributions for `",
    "but attempted to build `",
];

/// `install` starts uv's command, and `local_projects` names the directories that it is to build. Returns uv's log.
pub fn install(
    app: &App,
    uv: &Uv,
    install: &dyn Fn() -> Command,
    local_projects: &[String],
    report: &Report,
) -> Result<String> {
    let settings = &app.requirements.file_settings;
    for (number, file) in app.requirements.files.iter().enumerate() {
        fs_err::write(uv.copy_of_file(number), &file.text)?;
    }
    let prereleases = prerelease_options(settings, uv)?;
    let command = |only_wheels: &BTreeSet<String>, no_wheels: &BTreeSet<String>| {
        let mut command = install();
        command.args(only_wheels.iter().flat_map(|name| ["--only-binary", name]));
        command.args(no_wheels.iter().flat_map(|name| ["--no-binary", name]));
        add_options(command.args(&prereleases), settings);
        add_requirements(&mut command, app, uv);
        command
    };

    // pip builds a directory even if only wheels are allowed.
    let no_wheels = &settings.wheels.no;
    let mut without_wheels = no_wheels.clone();
    without_wheels.extend(local_projects.iter().cloned());
    if settings.wheels.yes.contains(ALL) {
        return uv.run(&mut command(&settings.wheels.yes, &without_wheels));
    }

    // An older release with a fitting wheel also beats compiling the newest against this machine's glibc.
    let prefers_wheels = settings.prefer_wheels || app.glibc.is_some();
    if !prefers_wheels || no_wheels.contains(ALL) {
        return uv.run(&mut command(&settings.wheels.yes, no_wheels));
    }
    // uv has no such preference, so wheels are demanded of every project but those that turn out to have none.
    loop {
        let finished = process::run(&mut command(
            &BTreeSet::from([ALL.to_owned()]),
            &without_wheels,
        ))?;
        if finished.succeeded {
            return uv.conclude(finished);
        }
        let known = without_wheels.len();
        without_wheels
            .extend(to_build(&finished.stderr).filter(|name| !settings.wheels.yes.contains(name)));
        if without_wheels.len() == known {
            break;
        }
    }
    let log = uv.run(&mut command(&settings.wheels.yes, no_wheels))?;
    if settings.prefer_wheels {
        report.warn("`--prefer-binary` could not be followed, so the newest releases were taken");
    }
    Ok(log)
}

fn to_build(log: &str) -> impl Iterator<Item = String> {
    let rests = NEEDS_BUILDING
        .iter()
        .flat_map(|words| log.split(words).skip(1));
    rests.filter_map(|rest| Some(rest.split_once('`')?.0.to_owned()))
}

fn prerelease_options(settings: &FileSettings, uv: &Uv) -> Result<Vec<String>> {
    const FOR_PROJECT: &str = "--prerelease-package";
    let (mut allowed, refused) = (settings.prereleases.yes.clone(), &settings.prereleases.no);
    // A uv from before that option does this unasked.
    if !settings.named_prereleases.is_empty()
        && !refused.contains(ALL)
        && uv.has_install_option(FOR_PROJECT)?
    {
        allowed.extend(settings.named_prereleases.difference(refused).cloned());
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

fn add_options(command: &mut Command, settings: &FileSettings) {
    for (name, pairs) in &settings.config_settings {
        command.args(
            pairs
                .iter()
                .map(|pair| format!("--config-settings-package={name}:{pair}")),
        );
    }
    command.args(settings.require_hashes.then_some("--require-hashes"));
}

fn add_requirements(command: &mut Command, app: &App, uv: &Uv) {
    let requirements = &app.requirements;
    for (number, file) in requirements.files.iter().enumerate() {
        match file.role {
            Role::Requirements => command.arg("-r").arg(uv.copy_of_file(number)),
            // uv drops the hashes of constraints that a file includes, and splits this option's value at spaces.
            Role::Constraints => command.arg("-c").arg(file_url(&uv.copy_of_file(number))),
        };
    }
    // Any `-c` would otherwise replace the variable.
    if let Some(users) = env::named_by_user("UV_CONSTRAINT") {
        command.arg("-c").arg(users);
    }
    if let (Some(manifest), None) = (&requirements.manifest, &requirements.package) {
        command.arg("-r").arg(manifest);
    }
    command
        .arg("--")
        .args(&requirements.specifiers)
        .args(requirements.package_url());
}
