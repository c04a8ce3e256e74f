//! Describes a carried part for the inventory: its release, its licence and its source.

use anyhow::Result;
use pyembed_format::BundlePathBuf;

use crate::bundle::link::{Project, purl};
use crate::glibc::{Package, Part, Source};
use crate::install::Archive;
use crate::target::GlibcVersion;

/// Where Red Hat and its kin keep glibc's licence.
const RED_HAT_LICENSE: &str = "usr/share/licenses/glibc/COPYING.LIB";

#[derive(Clone, Copy)]
pub struct Credits {
    name: &'static str,
    license: &'static str,
    pub part: Part,
    /// The part that has Debian's copyright file for it.
    copyright: Part,
    /// The licence that this file only refers to.
    common_license: Option<&'static str>,
    /// The release that its own files show, if it is glibc.
    glibc: Option<GlibcVersion>,
}

impl Credits {
    pub const fn new(name: &'static str, license: &'static str, part: Part) -> Self {
        Self {
            name,
            license,
            part,
            copyright: part,
            common_license: None,
            glibc: None,
        }
    }

    pub const fn gcc(name: &'static str, part: Part) -> Self {
        Self {
            copyright: Part::GccCopyright,
            common_license: Some("GPL-3"),
            ..Self::new(name, "GPL-3.0-or-later WITH GCC-exception-3.1", part)
        }
    }

    pub const fn glibc(version: GlibcVersion) -> Self {
        Self {
            common_license: Some("LGPL-2.1"),
            glibc: Some(version),
            ..Self::new("glibc", "LGPL-2.1-or-later", Part::Glibc)
        }
    }

    pub fn project(self, source: &Source, libraries: &[BundlePathBuf]) -> Result<Project> {
        let package = source.get(self.part)?.package;
        let mut project = Project {
            name: self.name.to_owned(),
            license: Some(self.license.to_owned()),
            libraries: libraries.iter().map(ToString::to_string).collect(),
            texts: self.texts(source)?,
            ..Project::default()
        };
        if let Some(package) = &package {
            project.version = Some(package.version.to_owned());
            project.purl = Some(purl("deb/debian", package.name, package.version));
            project.source = Some(package.source_url());
            project.archive = Some(archive_of(package));
        } else if let Some(version) = self.glibc {
            project.version = Some(version.to_string());
            project.purl = Some(purl("generic", self.name, &version.to_string()));
        }
        Ok(project)
    }

    fn texts(self, source: &Source) -> Result<Vec<String>> {
        let root = source.get(self.copyright)?.root;
        let package = self.copyright.package_name();
        let mut texts = Vec::from_iter(root.text(format!("usr/share/doc/{package}/copyright")));
        if let Some(name) = self.common_license {
            let root = source.get(Part::CommonLicenses)?.root;
            texts.extend(root.text(format!("usr/share/common-licenses/{name}")));
        }
        if self.glibc.is_some() {
            texts.extend(root.text(RED_HAT_LICENSE));
        }
        Ok(texts)
    }
}

fn archive_of(package: &Package) -> Archive {
    Archive {
        name: package.file_name().to_owned(),
        sha256: package.sha256.to_owned(),
    }
}
