//! An app that is a wheel, a source archive or a tool from the index, and has no settings.

use anyhow::Result;

use super::app::{App, Open};
use super::assemble::{from_settings, with_selection};
use super::document::Document;
use super::names::is_project_name;
use super::requirements::Own;
use super::requirements_file::{Places, Requirement};
use super::schema::Settings;
use super::selection::Overrides;
use super::start::Start;
use crate::report::hinted;

impl App {
    /// `requirement` is written as for `uvx --from`. The app's directory is the working one.
    pub fn from_requirement(requirement: &str, overrides: &Overrides) -> Result<Self> {
        let text = without_at_sign(requirement.trim());
        if text.is_empty() || text.starts_with('-') || text.contains('\n') {
            return Err(hinted(
                format!("not a requirement: `--from {requirement}`"),
                "write one requirement, such as `httpie` or `httpie==3.2.4`",
            ));
        }
        let base = std::env::current_dir()?;
        let places = Places {
            file: &base,
            app: &base,
        };
        let mut requirement = Requirement::parse(&text, &text, places)?;

        let (document, settings) = (
            Document::new(&base.join("app.toml"), b""),
            Settings::default(),
        );
        let mut requirements = with_selection(&document, &settings.app, overrides)?;
        requirements.selection.check(None, &[])?;
        requirement.add_extras(&requirements.selection.extras());
        requirements.own = Some(match (requirement.local_path(), requirement.name()) {
            (Some(path), _) => Own::Local(path.to_owned()),
            (None, Some(name)) => Own::Named(name),
            (None, None) => Own::Remote,
        });
        requirements.add_requirement(&requirement);

        let mut app = from_settings(&document, &settings, requirements, overrides)?;
        app.input_files = app.requirements.local_paths.clone();
        app.input_files.retain(|path| path.is_file());
        let is_open = app.start == Start::Interpreter;
        app.open = Open {
            start: is_open,
            name: is_open,
        };
        Ok(app)
    }
}

/// uvx takes `name@1.2` and `name@latest`.
fn without_at_sign(text: &str) -> String {
    if let Some((name_and_extras, version)) = text.split_once('@')
        && name_and_extras
            .split('[')
            .next()
            .is_some_and(is_project_name)
    {
        if version == "latest" {
            return name_and_extras.to_owned();
        }
        if version.parse::<pep440_rs::Version>().is_ok() {
            return format!("{name_and_extras}=={version}");
        }
    }
    text.to_owned()
}
