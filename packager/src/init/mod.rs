//! Writes an `app.toml` that fits what a directory holds.

mod description;
mod detect;
mod exclusions;
#[cfg(test)]
mod tests;

use std::io::Write as _;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::description::Description;
use crate::config::{App, Document, Form, Overrides, Start};
use crate::host;
use crate::report::{Report, hinted};
use crate::sources;

const GREETING: &str = "print(\"Hello from one file!\")\n";

/// Returns the path of the new file.
pub fn write_app_toml(directory: &Path, report: &Report) -> Result<PathBuf> {
    let path = directory.join("app.toml");
    if path.is_symlink() || path.exists() {
        return Err(hinted(
            format!("`{}` already exists", path.display()),
            "edit it, or remove it to start again",
        ));
    }
    fs_err::create_dir_all(directory)?;
    let directory = host::real_path(directory)?;
    let mut description = describe(&directory, report)?;

    // Reading it as `build` will means that a file which `build` would refuse is never written.
    let draft = description.to_toml(&directory);
    let draft = Document::new(&directory.join("app.toml"), draft.as_bytes());
    let app = App::from_app_toml(&draft, &Overrides::default())?;

    if let Some(version) = app.requirements.preferred_python {
        description.python_minor = version.minor;
    }
    let private = exclusions::find(&app);
    for path in &private {
        description.exclude.push(exclusions::pattern(path, &app));
    }
    if !private.is_empty() {
        let names = sources::list(&private, &directory, sources::MOST_NAMED);
        report.note(format_args!(
            "excluded credentials and what git ignores: {names}"
        ));
    }
    create(&path, &description.to_toml(&directory))?;
    Ok(path)
}

/// A directory with nothing to run gets a script.
fn describe(directory: &Path, report: &Report) -> Result<Description> {
    detect::check_has_no_settings(directory)?;
    let file = match Form::of(directory)? {
        Form::Project(file) => return detect::describe_project(&file, report),
        Form::Requirements(file) => Some(file),
        Form::Plain => None,
    };
    if let Some(start) = detect::find_start(directory, report)? {
        return detect::describe_files(directory, start, file.as_deref());
    }
    let script = directory.join("main.py");
    create(&script, GREETING)?;
    report.note("found nothing to run, so wrote a `main.py` to start from");
    detect::describe_files(directory, Start::Script(script), file.as_deref())
}

fn create(path: &Path, text: &str) -> Result<()> {
    let mut file = fs_err::File::create_new(path)?;
    Ok(file.write_all(text.as_bytes())?)
}
