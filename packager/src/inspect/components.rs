//! Other people's work in a bundle: CPython, the distribution's libraries, and the packages.

use anyhow::{Context as _, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pyembed_format::raw_settings as settings;
use serde::Serialize;

use super::host::Native;
use super::sizes::is_distribution_library;
use crate::bundle::{INVENTORY_PATH, Project};
use crate::config::normalize_project_name;
use crate::reader::{Item, Reader};
use crate::text::printable;

/// Parts of a licence's name, in capitals, that mark it as copyleft.
const COPYLEFT_LICENSES: [&str; 9] = [
    "GPL",
    "GENERAL PUBLIC",
    "MPL",
    "MOZILLA",
    "EPL",
    "ECLIPSE",
    "EUPL",
    "CDDL",
    "SLEEPYCAT",
];
/// Libraries that are copyleft whatever the metadata of the package that carries them says.
const COPYLEFT_LIBRARIES: [(&str, &str); 8] = [
    (
        "libreadline",
        "GNU readline, GPL-3.0; exclude `readline.*.so` to drop it",
    ),
    ("libhistory", "GNU readline, GPL-3.0"),
    (
        "libgdbm",
        "GNU dbm, GPL-3.0; exclude `_gdbm.*.so` and `_dbm.*.so` to drop it",
    ),
    (
        "libdb-",
        "Berkeley DB, Sleepycat or AGPL-3.0; exclude `_dbm.*.so` to drop it",
    ),
    ("libgcc_s", GCC_RUNTIME),
    ("libstdc++", GCC_RUNTIME),
    ("libgfortran", GCC_RUNTIME),
    ("libquadmath", "GCC's libquadmath, LGPL-2.1"),
];
const GCC_RUNTIME: &str = "GCC's runtime, GPL-3.0 with an exception for the programs that use it";
const ESCAPED_IN_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Interpreter,
    #[default]
    Library,
    Package,
}

#[derive(Default, Serialize)]
pub struct Component {
    pub kind: Kind,
    pub name: String,
    pub version: Option<String>,
    pub license: Option<String>,
    pub purl: Option<String>,
    /// Why it is copyleft, if it is known to be.
    pub copyleft: Option<String>,
    /// Its licence texts. Unlike the other fields, these are not escaped.
    #[serde(skip)]
    pub texts: Vec<String>,
}

pub fn all(reader: &Reader, native: &[Native]) -> Result<Vec<Component>> {
    let mut components: Vec<_> = interpreter(reader)?.into_iter().collect();
    let inventory = reader
        .file_at(INVENTORY_PATH.as_bytes())
        .map(|item| reader.text(item))
        .transpose()?;
    let projects: Vec<Project> = serde_json::from_str(inventory.as_deref().unwrap_or("[]"))
        .ok()
        .with_context(|| {
            format!("`{INVENTORY_PATH}` in the bundle is malformed; build the app again")
        })?;
    let is_recorded = |item: &Item| {
        projects
            .iter()
            .flat_map(|it| &it.libraries)
            .any(|it| it.as_bytes() == item.path)
    };
    for item in native
        .iter()
        .map(|native| native.item)
        .filter(|item| !is_recorded(item))
    {
        let (name, copyleft) = (item.entry.name(), copyleft_library(&item.path));
        if copyleft.is_some() || (is_distribution_library(item) && !name.starts_with(b"libpython3"))
        {
            components.push(Component {
                name: printable(name),
                copyleft,
                ..Component::default()
            });
        }
    }
    components.extend(projects.into_iter().map(|project| {
        Component {
            kind: Kind::Library,
            name: printable(project.name),
            version: project.version.map(printable),
            license: project.license.map(printable),
            purl: project.purl.map(printable),
            copyleft: project
                .libraries
                .iter()
                .find_map(|path| copyleft_library(path.as_bytes())),
            texts: project.texts,
        }
    }));
    for directory in reader
        .items
        .iter()
        .filter(|item| item.entry.is_directory() && item.path.ends_with(b".dist-info"))
    {
        components.extend(package(reader, directory)?);
    }
    for component in components
        .iter_mut()
        .filter(|component| component.copyleft.is_none())
    {
        component.copyleft = component
            .license
            .clone()
            .filter(|license| is_copyleft(license));
    }
    Ok(components)
}

fn copyleft_library(path: &[u8]) -> Option<String> {
    let name = path.rsplit(|&byte| byte == b'/').next()?;
    COPYLEFT_LIBRARIES
        .iter()
        .find(|(start, _)| name.starts_with(start.as_bytes()))
        .map(|(_, why)| (*why).to_owned())
}

fn is_copyleft(license: &str) -> bool {
    // A mark counts at the start of a word, since "MPL" is also in "simplified".
    let words = format!(
        " {}",
        license
            .to_uppercase()
            .replace(|letter: char| !letter.is_alphabetic(), " ")
    );
    let words = words.replace(" LGPL", " GPL").replace(" AGPL", " GPL");
    COPYLEFT_LICENSES
        .iter()
        .any(|mark| words.contains(&format!(" {mark}")))
}

fn interpreter(reader: &Reader) -> Result<Option<Component>> {
    let settings = reader.bundle.raw_settings();
    let Some(version) = settings.get(settings::PYTHON_VERSION).map(printable) else {
        return Ok(None);
    };
    let text = settings
        .get(settings::STDLIB)
        .and_then(|stdlib| reader.file_at(&[stdlib, b"/LICENSE.txt"].concat()));
    Ok(Some(Component {
        kind: Kind::Interpreter,
        name: "CPython".to_owned(),
        license: Some("Python-2.0".to_owned()),
        purl: Some(purl("generic", "cpython", &version)),
        version: Some(version),
        copyleft: None,
        texts: text
            .map(|item| reader.text(item))
            .into_iter()
            .collect::<Result<_>>()?,
    }))
}

fn purl(kind: &str, name: &str, version: &str) -> String {
    let encode = |text| utf8_percent_encode(text, ESCAPED_IN_PURL);
    format!("pkg:{kind}/{}@{}", encode(name), encode(version))
}

fn package(reader: &Reader, directory: &Item) -> Result<Option<Component>> {
    let Some(metadata) = reader.file_at(&[&directory.path, &b"/METADATA"[..]].concat()) else {
        return Ok(None);
    };
    let headers = headers(&reader.text(metadata)?);
    let all = |key: &'static str| {
        headers
            .iter()
            .filter(move |(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value.as_str())
    };
    let (name, version) = (all("Name").next(), all("Version").next());
    // `License` holds a name in some packages, and the whole text in others.
    let stated = all("License")
        .next()
        .filter(|value| !matches!(*value, "" | "UNKNOWN"));
    let is_name = |value: &&str| value.len() <= 80 && !value.contains('\n');
    let classifiers = all("Classifier").filter(|value| value.starts_with("License ::"));
    let classified = classifiers
        .filter_map(|value| value.rsplit(" :: ").next())
        .collect::<Vec<_>>()
        .join(", ");
    let classified = Some(classified.as_str()).filter(|names| !names.is_empty());
    let license = all("License-Expression")
        .next()
        .or(stated.filter(is_name))
        .or(classified);

    let mut texts = Vec::new();
    let mut pending = vec![directory.entry];
    while let Some(parent) = pending.pop() {
        for entry in parent.children().flatten() {
            let name = String::from_utf8_lossy(entry.name());
            let is_license = parent.id() != directory.entry.id()
                || all("License-File").any(|path| path == name)
                || ["LICEN", "COPYING", "NOTICE", "AUTHORS"]
                    .iter()
                    .any(|start| name.to_uppercase().starts_with(start));
            if is_license && entry.is_directory() {
                pending.push(entry);
            } else if is_license && entry.is_file() {
                texts.push(reader.text(&reader.items[entry.id() as usize])?);
            }
        }
    }
    if texts.is_empty() {
        texts.extend(stated.filter(|value| !is_name(value)).map(str::to_owned));
    }
    Ok(Some(Component {
        kind: Kind::Package,
        name: printable(name.map_or(directory.entry.name(), str::as_bytes)),
        version: version.map(printable),
        license: license.map(printable),
        purl: name
            .zip(version)
            .map(|(name, version)| purl("pypi", &normalize_project_name(name), version)),
        copyleft: None,
        texts,
    }))
}

/// The fields of `METADATA`, which has the syntax of an email.
fn headers(metadata: &str) -> Vec<(String, String)> {
    let mut headers: Vec<(String, String)> = Vec::new();
    for line in metadata.lines().take_while(|line| !line.is_empty()) {
        match (
            line.starts_with([' ', '\t']),
            headers.last_mut(),
            line.split_once(':'),
        ) {
            (true, Some((_, value)), _) => value.extend(["\n", line.trim_start()]),
            (false, _, Some((name, value))) => {
                headers.push((name.to_owned(), value.trim().to_owned()))
            }
            _ => {}
        }
    }
    headers
}

#[cfg(test)]
mod tests {
    use super::is_copyleft;

    #[test]
    fn copyleft_is_told_by_the_name() {
        for license in [
            "GPL-3.0-only",
            "LGPLv2+",
            "MIT AND MPL-2.0",
            "GNU Affero General Public License v3",
        ] {
            assert!(is_copyleft(license), "{license}");
        }
        for license in ["Simplified BSD", "MIT", "Apache-2.0"] {
            assert!(!is_copyleft(license), "{license}");
        }
    }
}
