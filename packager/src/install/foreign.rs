//! Source packages in a build for another platform. Those of pure Python are built; the rest cannot be.

use anyhow::Result;

use super::packages::Packages;
use super::provenance;
use crate::config::App;
use crate::process::quote;
use crate::report::hinted;
use crate::target::{GlibcVersion, Target};

/// What wheels may ask of a foreign host unless `glibc` says. uv assumes the same.
const ASSUMED_GLIBC: GlibcVersion = GlibcVersion::new(2, 28);
/// What uv says before a requirement that it could not make a fitting wheel of.
const BUILD_FAILURES: [&str; 2] = ["Failed to build `", "Failed to download and build `"];
const BUILT_FOR_THIS_MACHINE: &str = "is not compatible with the target";

/// The glibc to choose wheels for. With none, uv goes by this machine's.
pub fn glibc_for_wheels(app: &App, target: Target) -> Option<GlibcVersion> {
    let assumed = (!target.is_build_machine()).then_some(ASSUMED_GLIBC);
    app.glibc_for_wheels().or(assumed)
}

/// The requirement that uv's log says it could not build: `name==version`, or a URL.
pub fn unbuilt(log: &str) -> Option<&str> {
    let mut failures = BUILD_FAILURES.iter();
    let (_, rest) = failures.find_map(|words| log.split_once(words))?;
    rest.split('`').next()
}

/// The error for an installation that failed, if a source package is why.
pub fn explain(log: &str, app: &App, target: Target) -> Option<anyhow::Error> {
    if target.is_build_machine() {
        return None;
    }
    let requirement = unbuilt(log)?;
    let fault = if log.contains(BUILT_FOR_THIS_MACHINE) {
        "is not pure Python".to_owned()
    } else {
        format!("did not build on this machine:{}", quote(log))
    };
    Some(no_wheel(requirement, &fault, app, target))
}

/// An older uv installs what it has compiled for this machine, and says nothing.
pub fn check_installed(packages: &Packages, app: &App, target: Target) -> Result<()> {
    if target.is_build_machine() {
        return Ok(());
    }
    match provenance::compiled_here(packages)? {
        Some(requirement) => Err(no_wheel(&requirement, "is not pure Python", app, target)),
        None => Ok(()),
    }
}

fn no_wheel(requirement: &str, fault: &str, app: &App, target: Target) -> anyhow::Error {
    let name = target.description();
    let (mut host, mut remedy) = (name.clone(), "");
    if target.has_glibc() {
        host += &format!(
            " with glibc {}",
            app.glibc_for_wheels().unwrap_or(ASSUMED_GLIBC)
        );
        remedy = " raise `glibc` under `[bundle]`,";
    }
    hinted(
        format!("`{requirement}` has no wheel for {host}, and its source {fault}"),
        format!(
            "only pure Python is built for another platform; choose a release that has a wheel,\
             {remedy} or make the wheel on {name} and offer it with `--find-links` in a \
             requirements file"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::unbuilt;

    #[test]
    fn the_log_names_what_could_not_be_built() {
        for (log, expected) in [
            (
                "error: Failed to build `a==1.0`\n cause: `b`",
                Some("a==1.0"),
            ),
            (
                "Failed to download and build `a @ file:///a`",
                Some("a @ file:///a"),
            ),
            ("error: Failed to download `a==1.0`", None),
        ] {
            assert_eq!(unbuilt(log), expected);
        }
    }
}
