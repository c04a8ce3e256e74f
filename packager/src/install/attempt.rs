//! One try at installing all the requirements, which may take several runs of uv.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::packages::Packages;
use super::uv::Uv;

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

    /// Installs what a `pylock.toml` lists, and returns uv's log.
    pub fn install_lock(&self, lock: &Path) -> Result<String> {
        self.uv.run(self.command().arg("-r").arg(lock))
    }
}
