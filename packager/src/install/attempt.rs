//! One try at installing all the requirements, which may take several runs of uv.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::packages::Packages;
use super::uv::{Uv, selection_options};
use super::{local, provenance};
use crate::config::Lock;

pub struct Attempt<'a> {
    pub uv: &'a Uv<'a>,
    pub packages: &'a Packages,
    /// The projects in local directories, which uv must build again.
    pub rebuild: BTreeSet<String>,
    /// The projects with local wheels, which uv must unpack again.
    pub unpack_again: BTreeSet<String>,
}

impl Attempt<'_> {
    /// uv's command, yet to be told what to install.
    pub fn command(&self) -> Command {
        let mut command = self.uv.pip_install(&self.packages.prefix);
        for name in self.rebuild.union(&self.unpack_again) {
            command.args(["--reinstall-package", name]);
        }
        command
    }

    /// Hides that the project was built through a stand-in, if it was.
    pub fn name_real_project(&self) -> Result<()> {
        let Some(project) = &self.uv.app.requirements.package else {
            return Ok(());
        };
        local::replace_origin(&self.packages.site_packages, &self.uv.stand_in(), project)
    }

    /// Installs what a `pylock.toml` lists, and returns uv's log.
    pub fn install_lock(&self, lock: &Path) -> Result<String> {
        let mut command = self.command();
        let requirements = &self.uv.app.requirements;
        // One that uv has just exported holds only what was chosen.
        if matches!(requirements.lock, Some(Lock::Standard(_))) {
            command.args(selection_options(requirements));
        }
        let log = self.uv.run(command.arg("-r").arg(lock))?;
        provenance::record(self.packages, Some(lock))?;
        Ok(log)
    }
}
