//! Linux with glibc, whose executables and libraries are ELF files.

mod binary;
mod code_map;
mod distribution;
mod executable;
mod functions;
mod glibc;
mod library;
mod relocate;
mod search;
mod strip;
mod symbols;
#[cfg(target_os = "linux")]
mod trial;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context as _, Result};
use pyembed_format::elf::{self, Elf};
use pyembed_format::{BundlePath, BundlePathBuf};

use super::interface::{Claim, Enclosure, Names, NativePaths, Platform, Runtime};
use super::needs::{Library, Needs};
use super::payload::Payload;
use crate::config::App;
use crate::config::python::SUPPORTED_MINORS;
use crate::interpreter::{BuildPython, Likeness, Series, TargetPython};
use crate::target::Target;

pub struct Linux {
    target: Target,
    payload: Option<&'static Payload>,
    /// The payload's runtime, with a name for all its code.
    runtime: OnceLock<Vec<u8>>,
}

impl Linux {
    pub fn new(target: Target, payload: Option<&'static Payload>) -> Self {
        Self {
            target,
            payload,
            runtime: OnceLock::new(),
        }
    }

    fn bare_launcher(&self) -> Result<Elf<'static>> {
        let payload = self.payload.context("there is no launcher")?;
        executable::parse_launcher(payload.launcher, self.target.machine())
    }

    fn bare_library(&self) -> Result<library::Library<'static>> {
        let payload = self.payload.context("there is no runtime")?;
        library::Library::new(payload.runtime, self.target.machine())
    }
}

impl Platform for Linux {
    fn interpreter_paths(&self) -> Vec<String> {
        let mut paths = vec!["bin/python3".to_owned(), "bin/python".to_owned()];
        for minor in SUPPORTED_MINORS.rev() {
            paths.extend([
                format!("bin/python3.{minor}"),
                format!("bin/python3.{minor}t"),
            ]);
        }
        paths
    }

    fn likeness(&self, interpreter: &Path) -> Result<Likeness> {
        distribution::likeness(interpreter, self.target)
    }

    fn read_distribution(&self, interpreter: &Path, twin: &BuildPython) -> Result<TargetPython> {
        distribution::read(interpreter, self.target, twin)
    }

    fn is_native(&self, start: &[u8]) -> bool {
        start.starts_with(elf::MAGIC)
    }

    fn needs(&self, binary: &[u8]) -> Result<Needs, &'static str> {
        binary::needs(binary, self.target.machine())
    }

    fn may_name_library(&self, name: &[u8]) -> bool {
        memchr::memmem::find(name, b".so").is_some()
    }

    fn claim_of(&self, suffix: &str, importable: &[String]) -> Claim {
        binary::claim_of(suffix, importable)
    }

    fn fault_in_library(&self, contents: &[u8], is_from_wheel: bool) -> Option<&'static str> {
        binary::fault_in_library(contents, self.target.machine(), is_from_wheel)
    }

    fn native_paths(&self, series: Series, stdlib: &BundlePath) -> NativePaths {
        let mut aliases = vec!["bin/python".into(), "bin/python3".into()];
        if series.free_threaded {
            aliases.push(BundlePathBuf::from(&format!(
                "bin/python3.{}",
                series.minor
            )));
        }
        NativePaths {
            interpreter: BundlePathBuf::from(&format!("bin/python{series}")),
            aliases,
            libraries: search::LIBRARY_DIRECTORY.into(),
            modules: stdlib.join("lib-dynload"),
        }
    }

    fn places_in_bundle(
        &self,
        library: &Library,
        needs: &Needs,
        directory: &BundlePath,
    ) -> Vec<BundlePathBuf> {
        search::places_in_bundle(library, needs, directory)
    }

    fn find_for_distribution(
        &self,
        library: &Library,
        needs: &Needs,
        directory: &Path,
        prefix: &Path,
    ) -> Option<PathBuf> {
        search::Search::new(self.target, prefix).for_distribution(library, needs, directory)
    }

    fn find_in_prefix(&self, library: &Library, prefix: &Path) -> Option<PathBuf> {
        search::Search::new(self.target, prefix).in_prefix(library)
    }

    fn is_python_library(&self, name: &[u8]) -> bool {
        name.starts_with(b"libpython3")
    }

    fn is_left_to_hosts(&self, library: &Library) -> bool {
        // These talk to the display or read the host's fonts. A host that has either has them too.
        const DISPLAY_LIBRARIES: [&[u8]; 3] = [b"libX", b"libxcb", b"libfontconfig"];
        DISPLAY_LIBRARIES
            .iter()
            .any(|start| library.spelling().starts_with(start))
    }

    fn strip(&self, file: &[u8], names: Names) -> Vec<u8> {
        strip::strip(file, self.target.machine(), names)
    }

    fn redirect_path(&self, rest_of_binary: &mut [u8], length: usize) {
        relocate::redirect_path(rest_of_binary, length);
    }

    fn hand_over(&self, program: &BundlePath) -> String {
        let program = program.absolute_parts().concat();
        let program = String::from_utf8_lossy(&program);
        format!("import os, sys\nos.execv({program:?}, sys.argv)\n")
    }

    fn runtime(&self) -> Runtime<'_> {
        const NAME: &str = "libpyembed.so";
        let (bare, crates) = match self.payload {
            Some(payload) => (payload.runtime, payload.crates),
            None => (&[][..], "[]"),
        };
        let name_code = || strip::name_all_code(bare, self.target.machine(), NAME.as_bytes());
        Runtime {
            file_name: NAME,
            contents: self.runtime.get_or_init(name_code),
            crates,
        }
    }

    fn launcher(&self, _: &App, bundle_length: u64) -> Result<Vec<u8>> {
        executable::launcher(&self.bare_launcher()?, bundle_length)
    }

    fn finish_executable(&self, file: &File) -> Result<()> {
        executable::finish(&self.bare_launcher()?, file)
    }

    #[cfg(target_os = "linux")]
    fn try_start(&self, executable: &Path) -> Result<super::interface::Trial> {
        trial::start(executable)
    }

    fn library_functions(&self) -> Result<Vec<u8>> {
        self.bare_library()?.functions()
    }

    fn library(&self, name: &[u8], bundle_length: u64) -> Result<Enclosure> {
        self.bare_library()?.around(name, bundle_length)
    }
}
