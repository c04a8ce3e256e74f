//! Turns off the keys that do not apply to what is being built, and says so.
//!
//! They are no error, so that one `app.toml` can serve every target and kind of output.

use anyhow::Result;

use super::app::App;
use super::schema::{CarryGlibc, Files};
use crate::report::{Report, hinted};
use crate::target::Target;

/// What a build makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Executable,
    /// A shared library for a host.
    Library,
    /// The bundle of a Rust program.
    Embedded,
}

impl App {
    /// Refuses what cannot be built at all, before any time is spent.
    pub fn check_product(&self, target: Target) -> Result<()> {
        if self.product != Product::Executable && !target.has_embedding() {
            return Err(hinted(
                format!(
                    "Python cannot be embedded in a program for {}",
                    target.description()
                ),
                "build an executable, or build for Linux",
            ));
        }
        if self.product == Product::Embedded && self.carry_glibc != CarryGlibc::Never {
            return Err(hinted(
                "a Rust program runs on the glibc that it is linked with, so it cannot carry one",
                "remove `carry-glibc`",
            ));
        }
        Ok(())
    }

    pub fn drop_inapplicable(&mut self, target: Target, is_free_threaded: bool, report: &Report) {
        let warn = |key: &str, to: &str| report.warn(format!("`{key}` does not apply to {to}"));
        let system = target.description();

        let without_images = match self.product {
            Product::Library => Some("a library, which starts Python in its host's process".into()),
            Product::Embedded => Some("a Rust program, which starts Python normally".into()),
            _ if !target.has_images() => Some(format!("{system}, where the app starts normally")),
            _ if is_free_threaded => {
                Some("free-threaded CPython, where the app starts normally".into())
            }
            Product::Executable => None,
        };
        if let Some(kind) = without_images
            && std::mem::take(&mut self.image)
        {
            warn("image", &kind);
        }

        if self.product == Product::Library {
            if std::mem::take(&mut self.fast_exit) {
                warn("fast-exit", "a library, which shuts Python down in full");
            }
            if std::mem::take(&mut self.carry_glibc) != CarryGlibc::Never {
                warn("carry-glibc", "a library, which runs on its host's glibc");
            }
        }

        if !target.has_glibc() {
            let carries = std::mem::take(&mut self.carry_glibc) != CarryGlibc::Never;
            if self.glibc.take().is_some() || carries {
                report.note(format!(
                    "`glibc` and `carry-glibc` do not apply to {system}"
                ));
            }
        }

        if !target.has_file_system() {
            if std::mem::replace(&mut self.files, Files::Disk) == Files::Memory {
                let reason = format!("{system}, where the first start writes the app's files");
                warn("files = \"memory\"", &reason);
            }
            // All is placed, and that with it.
            self.extract = Default::default();
            if !std::mem::take(&mut self.writable).patterns.is_empty() {
                let reason = format!(
                    "{system}: what the app writes beside its code is not seen by its next release\n\
                     hint: there, keep such files under `%LOCALAPPDATA%`"
                );
                warn("writable", &reason);
            }
        }
    }
}
