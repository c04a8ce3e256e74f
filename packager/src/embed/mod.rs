//! Builds a bundle from a Rust program's `build.rs`, and tells Cargo how to link Python into it.

mod link;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cache::Cache;
use crate::config::{App, Product};
use crate::host;
use crate::python::StaticLibrary;
use crate::report::{Report, hinted};
use crate::target::Target;
use crate::{Context, bundle, env, install, python};

/// Bundles an app for `pyembed::include_bundle!`, and links its Python into this package's
/// programs.
///
/// Call it from `build.rs`. `input` is an `app.toml`, or anything else that `packager build` takes,
/// relative to the package. Cargo runs the script again when the app's files or `PACKAGER_PYTHON`
/// change.
///
/// On an error it prints the cause and ends the script, which fails the build.
pub fn embed(input: impl AsRef<Path>) {
    if let Err(error) = build(input.as_ref()) {
        Report::for_build_script().error(&error);
        std::process::exit(1);
    }
}

fn build(input: &Path) -> Result<()> {
    let out = output_directory()?;
    // Cargo leaves the list of features unset where it is empty.
    let target = supported_target(
        &env::TARGET.text().unwrap_or_default(),
        &env::CARGO_CFG_TARGET_FEATURE.text().unwrap_or_default(),
    )?;

    let mut app = App::load(input)?;
    app.product = Product::Embedded;
    app.check_product(target)?;
    app.python.static_library = true;
    let watched = watch::paths(&app, &out)?;
    let context = Context {
        cache: Cache::open()?,
        report: Report::for_build_script(),
        offline: env::CARGO_NET_OFFLINE.text().as_deref() == Some("true"),
        refresh: false,
    };
    let (library, archive, neighbours) = python::with_usable(
        &app.python.clone(),
        None,
        target,
        &context,
        |distribution, build_python| {
            let library = StaticLibrary::of(distribution)?;
            app.drop_inapplicable(target, distribution.free_threaded, &context.report);
            let installation = install::install(&mut app, distribution, build_python, &context)?;
            let inputs = bundle::Inputs {
                app: &app,
                distribution,
                build_python,
                installation: installation.as_ref(),
                context: &context,
            };
            let neighbours = bundle::write_embedded(&inputs, &out)?;
            let archive = bundle::relocated_archive(&inputs, &library.archive, &out)?;
            Ok((library, archive, neighbours))
        },
    )?;
    link::emit(&archive, &library, &out, &context.report)?;

    println!("cargo::rerun-if-env-changed={}", env::PACKAGER_PYTHON.0);
    for path in watched.iter().chain(&neighbours).chain([&library.archive]) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    Ok(())
}

fn output_directory() -> Result<PathBuf> {
    match env::OUT_DIR.path() {
        Some(directory) => Ok(host::real_path(directory)?),
        None => Err(hinted(
            "`packager::embed` was not called by Cargo",
            "call it from `build.rs`",
        )),
    }
}

/// `triple` and `features` are what Cargo builds the program for.
fn supported_target(triple: &str, features: &str) -> Result<Target> {
    let Some(target) = Target::from_triple(triple) else {
        return Err(hinted(
            format!("cannot embed Python for `{triple}`"),
            format!("build for `{}`", Target::HOST),
        ));
    };
    if features.split(',').any(|feature| feature == "crt-static") {
        return Err(hinted(
            "a program with a static glibc cannot load Python's native modules",
            "remove `+crt-static`",
        ));
    }
    Ok(target)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_fails;

    const SUPPORTED_TARGET: &str = "x86_64-unknown-linux-gnu";

    #[test]
    fn only_a_dynamic_glibc_is_accepted() {
        supported_target(SUPPORTED_TARGET, "fxsr,sse").unwrap();
        assert_fails(
            supported_target("x86_64-unknown-linux-musl", ""),
            "cannot embed Python for",
        );
        assert_fails(
            supported_target(SUPPORTED_TARGET, "crt-static,sse"),
            "remove `+crt-static`",
        );
    }
}
