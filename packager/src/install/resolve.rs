//! Installs requirements that no lock file has settled, with the options of their files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use super::attempt::Attempt;
use super::uv::{Uv, manifest_options};
use super::{foreign, provenance};
use crate::config::{ALL, Choices, FileSettings, Role, file_url};
use crate::{env, process};

/// What uv says before a project's name when `--only-binary` stops it.
const NEEDS_BUILDING: [&str; 3] = [
    "Wheels are required for `",
    "Building source distributions for `",
    "but attempted to build `",
];

const REQUIRE_HASHES: &str = "--require-hashes";

/// Which of the requirements to install.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    All,
    /// The export of a lock, exactly as it stands.
    Locked,
    /// What that export may not cover.
    Rest,
}

/// Returns uv's log.
pub fn install(attempt: &Attempt, part: Part) -> Result<String> {
    let log = install_part(attempt, part)?;
    if let Some(pins) = provenance::pins(attempt.packages)? {
        trace(attempt, part, &pins)?;
    }
    Ok(log)
}

/// Has uv resolve once more, to the same releases, since only then does it name their archives.
fn trace(attempt: &Attempt, part: Part, pins: &str) -> Result<()> {
    let uv = attempt.uv;
    let settings = &uv.app.requirements.file_settings;
    let scratch = tempfile::tempdir_in(uv.scratch())?;
    let [lock, pinned, named] =
        ["pylock.toml", "pins.txt", "named.txt"].map(|it| scratch.path().join(it));
    fs_err::write(&pinned, pins)?;
    let mut command = uv.pip_compile(&lock);
    command.arg("-c").arg(file_url(&pinned));
    command.args(
        settings
            .wheels
            .no
            .iter()
            .map(|it| format!("--no-binary={it}")),
    );
    command.args(
        options(settings, uv)?
            .iter()
            .filter(|it| *it != REQUIRE_HASHES),
    );

    // This command takes files as its arguments, and single requirements only in a file.
    let words = requirements(uv, part);
    let mut halves = words.split(|word| word == "--");
    command.args(halves.next().into_iter().flatten().filter(|it| *it != "-r"));
    let single = halves.next().unwrap_or_default().join("\n".as_ref());
    fs_err::write(&named, single.as_encoded_bytes())?;

    let finished = process::run(command.arg(named))?;
    if finished.succeeded {
        return provenance::record(attempt.packages, Some(&lock));
    }
    let report = &uv.context.report;
    report.note(
        "uv could not tell where the packages came from, so a bill of materials will lack \
         their hashes and addresses; `--verbose --refresh` shows why",
    );
    report.detail(format_args!("uv:{}", process::quote(&finished.stderr)));
    Ok(())
}

fn install_part(attempt: &Attempt, part: Part) -> Result<String> {
    let uv = attempt.uv;
    let settings = &uv.app.requirements.file_settings;
    for (number, file) in uv.app.requirements.files.iter().enumerate() {
        fs_err::write(uv.copy_of_file(number), &file.text)?;
    }
    let mut options = Vec::from_iter(options(settings, uv)?.into_iter().map(OsString::from));
    options.extend(requirements(uv, part));

    let mut wheels = settings.wheels.clone();
    // An older release with a fitting wheel also beats compiling against this machine's glibc.
    let prefers_wheels = settings.prefer_wheels || uv.app.glibc_for_wheels().is_some();
    if wheels.yes.contains(ALL) {
        // pip builds a directory even if only wheels are allowed.
        wheels.no.extend(attempt.rebuild.clone());
    } else if prefers_wheels && !wheels.no.contains(ALL) {
        return install_preferring_wheels(attempt, &options);
    } else if !uv.distribution.target.is_build_machine() {
        return install_for_foreign(attempt, wheels, &options);
    }
    uv.run(&mut command(attempt, &wheels, &options))
}

/// Takes the releases that a native build would. Where one needs compiling, an older release with a
/// wheel will do. Demanding wheels from the start would also hold back whatever depends on a source
/// package of pure Python.
fn install_for_foreign(
    attempt: &Attempt,
    mut wheels: Choices,
    options: &[OsString],
) -> Result<String> {
    let uv = attempt.uv;
    let mut passed_over = Vec::new();
    let mut last_failed_build = None;
    loop {
        let finished = process::run(&mut command(attempt, &wheels, options))?;
        if finished.succeeded {
            for release in passed_over {
                uv.context.report.warn(format_args!(
                    "`{release}` has no wheel for {} and cannot be built for it, so another \
                     release was taken",
                    uv.distribution.target.description()
                ));
            }
            return uv.conclude(finished);
        }
        let Some(release) = foreign::unbuilt(&finished.stderr) else {
            // No release has a wheel, which the failed build explains better.
            return uv.conclude(last_failed_build.unwrap_or(finished));
        };
        let may_be_wheel = |name: &str| !wheels.no.contains(name) && !wheels.no.contains(ALL);
        match release.split_once("==") {
            Some((name, _)) if may_be_wheel(name) && !wheels.yes.contains(name) => {
                wheels.yes.insert(name.to_owned());
            }
            _ => return uv.conclude(finished),
        }
        passed_over.push(release.to_owned());
        last_failed_build = Some(finished);
    }
}

/// uv has no such preference, so wheels are demanded of every project but those that turn out to
/// have none.
fn install_preferring_wheels(attempt: &Attempt, options: &[OsString]) -> Result<String> {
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

fn command(attempt: &Attempt, wheels: &Choices, options: &[OsString]) -> Command {
    let mut command = attempt.command();
    for name in &wheels.yes {
        command.args(["--only-binary", name]);
    }
    for name in &wheels.no {
        command.args(["--no-binary", name]);
    }
    command.args(options);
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
        options.push(REQUIRE_HASHES.to_owned());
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

/// uv's arguments for what to install.
fn requirements(uv: &Uv, part: Part) -> Vec<OsString> {
    let requirements = &uv.app.requirements;
    let mut words = Vec::new();
    if part != Part::Rest {
        words.extend(files(uv));
    }
    // Any `-c` would otherwise replace the variable.
    if let Some(constraints) = env::UV_CONSTRAINT.get() {
        words.extend(["-c".into(), constraints]);
    }
    if part == Part::Locked {
        words.push("--no-deps".into());
        // An export does not say which index has each package, but its hashes leave no choice.
        if requirements
            .files
            .iter()
            .all(|it| it.text.contains("--hash="))
        {
            words.push("--index-strategy=unsafe-first-match".into());
        }
        return words;
    }
    let is_covered = requirements.has_project_in_files();
    // A project that is installed itself brings its dependencies along.
    if !is_covered {
        words.extend(manifest_options(
            requirements,
            requirements.package.is_none(),
        ));
    }
    words.push("--".into());
    words.extend(requirements.specifiers.iter().map(OsString::from));
    if let Some(url) = uv.package_url()
        && (part == Part::All || !is_covered)
    {
        words.push((url + &requirements.selection.extras_suffix()).into());
    }
    words
}

fn files(uv: &Uv) -> Vec<OsString> {
    let mut words = Vec::new();
    for (number, file) in uv.app.requirements.files.iter().enumerate() {
        let copy = uv.copy_of_file(number);
        words.extend(match file.role {
            Role::Requirements => ["-r".into(), copy.into()],
            // uv drops the hashes of constraints that a file includes, so each gets an option.
            // It splits that option's value at spaces, which a URL has none of.
            Role::Constraints => ["-c".into(), file_url(&copy).into()],
        });
    }
    words
}
