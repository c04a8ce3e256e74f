//! Makes an `App` of the settings, whichever file they stood in, and of the command line.

use anyhow::Result;

use super::app::{App, Open, WindowsLook};
use super::applicability::Product;
use super::document::Document;
use super::invocation::{Invocation, check_keeps_lock};
use super::names;
use super::requirements::Requirements;
use super::schema::{AppTable, Settings};
use super::selection::{Overrides, Selection};
use super::start::Start;
use super::values::Values;
use super::writable::Writable;
use crate::report::hinted;

/// Requirements that hold only the chosen extras and groups so far.
pub(super) fn with_selection(
    document: &Document,
    app: &AppTable,
    overrides: &Overrides,
) -> Result<Requirements> {
    Ok(Requirements {
        selection: Selection::read(document, app, overrides)?,
        ..Requirements::default()
    })
}

/// `requirements` are those that the document has outside of the packager's own tables.
pub(super) fn from_settings(
    document: &Document,
    settings: &Settings,
    mut requirements: Requirements,
    overrides: &Overrides,
) -> Result<App> {
    let values = Values::new(document);
    let Settings {
        app,
        python,
        bundle,
        startup,
        windows,
    } = settings;
    let mut start = values.start(app)?;
    requirements.add_settings(document, app)?;
    if let Some(command) = &app.command
        && requirements.is_empty()
    {
        return Err(document.error(
            command.span(),
            "`command` runs a program of a requirement, but there is none",
            "add the package that provides it to `requirements`",
        ));
    }
    if let Some(command) = &overrides.command {
        start = command_of_option(command, &requirements)?;
    }
    let invocation = Invocation::read(document, settings)?;
    let name = match (&app.name, invocation.commands.first()) {
        (Some(name), _) => values.name(name)?,
        (None, Some(first)) if start == Start::Interpreter => first.clone(),
        (None, _) => start.default_name(),
    };
    let mut request = values.python(python, requirements.requires_python.clone())?;
    if request.version.is_none() && request.location.is_none() && request.requires.is_none() {
        let preferred = requirements.preferred_python;
        request.version =
            preferred.filter(|it| !request.free_threaded || it.may_be_free_threaded());
    }
    if !request.free_threaded {
        check_keeps_lock(document, settings)?;
    }
    let mut input_files = requirements.files_read.clone();
    input_files.retain(|path| *path != document.path);
    input_files.insert(0, document.path.clone());
    Ok(App {
        name,
        version: values.version(app.version.as_ref())?,
        distribution: None,
        open: Open::default(),
        base: document.directory().to_owned(),
        input_files,
        start,
        invocation,
        sources: values.directories(app.sources.iter().flatten())?,
        exclude: values.globs(&app.exclude)?,
        included_sources: values.included(&app.include)?,
        python: request,
        requirements,
        stdlib: bundle.stdlib,
        include: values.modules(&bundle.include)?,
        compression: bundle.compression,
        files: values.files(bundle)?,
        extract: values.globs(&bundle.extract)?,
        writable: Writable::read(document, &bundle.writable)?,
        bundle_exclude: values.globs(&bundle.exclude)?,
        interpreter: bundle.interpreter.unwrap_or(true),
        targets: values.targets(bundle.target.as_ref())?,
        glibc: values.glibc(bundle.glibc.as_ref())?,
        carry_glibc: bundle.carry_glibc,
        glibc_directory: values.glibc_directory(bundle)?,
        lazy_imports: startup.lazy_imports,
        eager_imports: values.modules(&startup.eager_imports)?,
        fast_exit: startup.fast_exit,
        image: startup.image,
        windows: WindowsLook {
            icon: windows
                .icon
                .as_ref()
                .map(|it| values.file(it))
                .transpose()?,
            console: windows.console.unwrap_or(true),
        },
        product: Product::Executable,
        output: None,
    })
}

fn command_of_option(command: &str, requirements: &Requirements) -> Result<Start> {
    if command.contains(' ') || !names::is_program_name(command) {
        let cause = format!("not the name of a program: `--command {command}`");
        return Err(hinted(
            cause,
            "give only the name, with no path or arguments",
        ));
    }
    if requirements.is_empty() {
        let cause = "`--command` runs a program of a requirement, but there is none";
        return Err(hinted(
            cause,
            "name the package that provides it with `--from`",
        ));
    }
    Ok(Start::Command(command.to_owned()))
}
