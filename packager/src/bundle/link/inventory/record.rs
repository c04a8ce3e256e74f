//! What the app is and what it asked for, which no file of the bundle shows.

use serde::{Deserialize, Serialize};

use crate::config::{App, Role, normalize_project_name, path_of_url, project_name};
use crate::install::{Packages, Provenances, read_provenances};

/// Holds a [`Record`] as JSON.
pub const RECORD_PATH: &str = ".packager/app.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub version: Option<String>,
    /// The name of the app's own `.dist-info` directory, and the extras that were chosen of it.
    pub distribution: Option<String>,
    pub extras: Vec<String>,
    /// Those that the app names outside of that distribution's metadata.
    pub requirements: Vec<Wanted>,
    pub packages: Provenances,
}

/// A requirement without its versions, which are settled, or its URL, which may be private.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    pub name: String,
    pub extras: Vec<String>,
    pub marker: Option<String>,
}

impl Record {
    pub fn of(app: &App, packages: Option<&Packages>) -> Self {
        let requirements = &app.requirements;
        let single = requirements
            .specifiers
            .iter()
            .chain(&requirements.of_script);
        let mut lines = Vec::from_iter(single.map(String::as_str));
        // The files that stand for a lock list all packages, whoever needs them.
        if requirements.lock.is_none() {
            let files = requirements.files.iter();
            let files = files.filter(|file| matches!(file.role, Role::Requirements));
            lines.extend(files.flat_map(|file| file.text.lines()));
        }
        Self {
            version: app.version.clone(),
            distribution: app.distribution.clone(),
            extras: requirements
                .selection
                .extras()
                .into_iter()
                .map(str::to_owned)
                .collect(),
            requirements: lines.into_iter().filter_map(Wanted::parse).collect(),
            packages: packages.map(read_provenances).unwrap_or_default(),
        }
    }
}

impl Wanted {
    /// Takes versions in any spelling, since old metadata has some that are no longer valid.
    /// `None` if the text does not tell the project's name.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.split(" --").next()?;
        // A URL may hold a `;` itself, so after one a marker needs a space.
        let separator = if text.contains("://") { " ;" } else { ";" };
        let (text, marker) = text.split_once(separator).unwrap_or((text, ""));
        let (subject, _url) = text.split_once('@').unwrap_or((text, ""));
        let (subject, extras) = subject.split_once('[').unwrap_or((subject, ""));
        let subject = subject.trim();
        let name = if subject.contains("://") {
            project_name(&path_of_url(subject)?)?
        } else {
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            normalize_project_name(subject.split(|c| !is_in_name(c)).next()?)
        };
        let extras = extras.split(']').next()?.split(',').map(str::trim);
        let marker = marker.trim();
        (!name.is_empty()).then(|| Self {
            name,
            extras: extras
                .filter(|it| !it.is_empty())
                .map(normalize_project_name)
                .collect(),
            marker: (!marker.is_empty()).then(|| marker.to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Wanted;

    #[test]
    fn a_requirement_keeps_its_name_extras_and_marker_and_nothing_private() {
        let expected = Wanted {
            name: "a-b".into(),
            extras: vec!["x".into(), "y-z".into()],
            marker: Some("os_name == 'nt'".into()),
        };
        for text in [
            "A_b [x, y_z] (>=1.*);os_name == 'nt'",
            "a.b[x,y-z]==1 ; os_name == 'nt' --hash=sha256:00",
            "a-b[x,y-z] @ https://me:secret@host.test/a;b.whl ; os_name == 'nt'",
        ] {
            assert_eq!(Wanted::parse(text).as_ref(), Some(&expected), "{text}");
        }
        assert_eq!(Wanted::parse("https://me:secret@host.test/a.zip"), None);
        assert_eq!(Wanted::parse(""), None);
    }
}
