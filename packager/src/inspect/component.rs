//! One piece of other people's work in a bundle.

use std::collections::BTreeSet;

use pyembed_format::BundlePathBuf;
use serde::{Serialize, Serializer};

use crate::install::{Archive, PackageOrigin};
use crate::text::printable;

/// A component's position in the list of all.
pub type Id = usize;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Interpreter,
    #[default]
    Library,
    Package,
}

/// Its strings are safe to print, but for its licence texts.
#[derive(Default, Serialize)]
pub struct Component {
    pub kind: Kind,
    pub name: String,
    pub version: Option<String>,
    /// As its makers spell it.
    pub license: Option<String>,
    /// One SPDX expression, or several ids if the metadata does not say how they combine.
    pub spdx: Vec<String>,
    pub purl: Option<String>,
    /// Why it is copyleft, if it is known to be.
    pub copyleft: Option<String>,
    pub origin: Option<PackageOrigin>,
    /// What it was installed or built from.
    pub archive: Option<Archive>,
    /// Where its source is, if its licence may ask for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The name of the component that it is vendored in or compiled into.
    pub part_of: Option<String>,
    /// Whether its container says only that it may be there.
    pub optional: bool,
    /// Its libraries, its wheel or its metadata.
    #[serde(serialize_with = "as_text")]
    pub files: Vec<BundlePathBuf>,
    #[serde(skip)]
    pub container: Option<Id>,
    #[serde(skip)]
    pub dependencies: BTreeSet<Id>,
    /// Its name in vulnerability databases, where that is known.
    #[serde(skip)]
    pub cpe: Option<String>,
    /// The package's own bill of materials in which it was found.
    #[serde(skip)]
    pub listed_in: Option<String>,
    #[serde(skip)]
    pub texts: Vec<String>,
}

fn as_text<S: Serializer>(paths: &[BundlePathBuf], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(paths.iter().map(printable))
}

/// `None` unless the hash is a well-formed one.
pub fn checked_archive(name: &str, sha256: &str) -> Option<Archive> {
    let is_hash = sha256.len() == 64 && sha256.bytes().all(|it| it.is_ascii_hexdigit());
    is_hash.then(|| Archive {
        name: printable(name),
        sha256: sha256.to_ascii_lowercase(),
    })
}

/// Appends a component, and returns its id.
pub fn add(components: &mut Vec<Component>, component: Component) -> Id {
    components.push(component);
    components.len() - 1
}
