//! Windows, whose executables and libraries are PE files.

mod binary;
mod conda;
mod distribution;
mod executable;
mod icon;
mod names;
mod resources;
mod search;
mod system_libraries;
mod trial;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context as _, Result};
use pyembed_format::{BundlePath, BundlePathBuf, pe};

use super::interface::{Claim, Enclosure, Names, NativePaths, Platform, Runtime, Script, Trial};
use super::needs::{Library, Needs};
use super::payload::Payload;
use crate::config::App;
use crate::interpreter::{BuildPython, Likeness, Series, TargetPython};
use crate::report::Report;
use crate::target::Target;

const TARGET: Target = Target::X86_64_WINDOWS;

pub struct Windows {
    /// With the version of CPython that the runtime is to import from.
    payload: Option<(&'static Payload, Series)>,
    runtime: OnceLock<Vec<u8>>,
}

impl Windows {
    pub fn new(payload: Option<(&'static Payload, Series)>) -> Self {
        Self {
            payload,
            runtime: OnceLock::new(),
        }
    }

    fn bare_launcher(&self) -> Result<&'static [u8]> {
        let (payload, _) = self.payload.context("there is no launcher")?;
        Ok(payload.launcher)
    }
}

impl Platform for Windows {
    fn interpreter_paths(&self) -> Vec<String> {
        vec!["python.exe".to_owned(), "Scripts/python.exe".to_owned()]
    }

    fn likeness(&self, interpreter: &Path) -> Result<Likeness> {
        distribution::likeness(interpreter)
    }

    fn read_distribution(&self, interpreter: &Path, _: &BuildPython) -> Result<TargetPython> {
        distribution::read(interpreter)
    }

    fn is_native(&self, start: &[u8]) -> bool {
        // Text may start with the two letters too, but has no zero byte.
        start.starts_with(b"MZ") && start.contains(&0)
    }

    fn needs(&self, binary: &[u8]) -> Result<Needs, &'static str> {
        binary::needs(binary)
    }

    fn may_name_library(&self, name: &[u8]) -> bool {
        binary::is_named_as_code(name)
    }

    fn library_named(&self, file_name: &[u8]) -> Library {
        binary::library_named(file_name)
    }

    fn claim_of(&self, suffix: &str, importable: &[String]) -> Claim {
        binary::claim_of(suffix, importable)
    }

    fn fault_in_library(&self, contents: &[u8], _: bool) -> Option<&'static str> {
        binary::needs(contents).err()
    }

    fn native_paths(&self, series: Series, _: &BundlePath) -> NativePaths {
        NativePaths {
            interpreter: BundlePathBuf::from(&binary::python_library(series)),
            aliases: Vec::new(),
            libraries: pe::LIBRARIES.into(),
            modules: pe::LIBRARIES.into(),
        }
    }

    fn places_in_bundle(
        &self,
        library: &Library,
        _: &Needs,
        directory: &BundlePath,
    ) -> Vec<BundlePathBuf> {
        let searched = [
            directory,
            BundlePath::new(pe::LIBRARIES),
            BundlePath::root(),
        ];
        searched.map(|it| it.join(library.spelling())).into()
    }

    fn find_for_distribution(
        &self,
        library: &Library,
        _: &Needs,
        directory: &Path,
        prefix: &Path,
    ) -> Option<PathBuf> {
        search::in_folder(library, directory).or_else(|| search::in_prefix(library, prefix))
    }

    fn find_in_prefix(&self, library: &Library, prefix: &Path) -> Option<PathBuf> {
        search::in_prefix(library, prefix)
    }

    fn is_python_library(&self, name: &[u8]) -> bool {
        self.payload
            .is_some_and(|(_, series)| name == binary::python_library(series).as_bytes())
            || name == binary::ANY_PYTHON
    }

    fn is_left_to_hosts(&self, _: &Library) -> bool {
        false
    }

    fn is_shared_by_wheels(&self, library: &Library) -> bool {
        system_libraries::is_of_visual_c(library.spelling())
    }

    fn strip(&self, file: &[u8], _: Names) -> Vec<u8> {
        // Debugging information is in other files, and any change would break a signature.
        file.to_vec()
    }

    fn redirect_path(&self, rest_of_binary: &mut [u8], length: usize) {
        // The root is not known until the bundle runs, so the path is made to lead nowhere.
        rest_of_binary[..length].fill(b'|');
    }

    fn check_names(
        &self,
        paths: &mut dyn Iterator<Item = &BundlePath>,
        report: &Report,
    ) -> Result<()> {
        names::check(paths, report)
    }

    fn script(&self, name: &[u8]) -> Script {
        // Such a file is run by its extension, with whichever Python the host has.
        let is_for_launcher = !name.ends_with(b".py") && !name.ends_with(b".pyw");
        let ending = if is_for_launcher {
            pe::SCRIPT_ENDING
        } else {
            ""
        };
        Script {
            code: [name, ending.as_bytes()].concat(),
            launcher: is_for_launcher.then(|| [name, TARGET.program_suffix().as_bytes()].concat()),
        }
    }

    fn script_launcher(&self) -> Result<Vec<u8>> {
        resources::for_script(self.bare_launcher()?)
    }

    fn hand_over(&self, program: &BundlePath) -> String {
        // There is no `exec`. Ctrl-C reaches the child too, which decides what it means.
        format!(
            "import os, signal, subprocess, sys
signal.signal(signal.SIGINT, lambda *_: None)
status = subprocess.call([os.path.normpath(os.path.join(sys.base_prefix, {:?})), *sys.argv[1:]])
sys.exit(status - (status >> 31 << 32))
",
            program.to_string()
        )
    }

    fn runtime(&self) -> Runtime<'_> {
        let make = || match self.payload {
            Some((payload, series)) => binary::bound_to(payload.runtime, series),
            None => Vec::new(),
        };
        Runtime {
            file_name: "pyembed.dll",
            contents: self.runtime.get_or_init(make),
            crates: self.payload.map_or("[]", |(payload, _)| payload.crates),
        }
    }

    fn check_interpreter(&self, interpreter: &[u8]) -> Result<()> {
        let (payload, _) = self.payload.context("there is no runtime")?;
        binary::check_exports(interpreter, payload.runtime)
    }

    fn launcher(&self, app: &App, bundle_length: u64) -> Result<Vec<u8>> {
        executable::launcher(
            resources::for_app(self.bare_launcher()?, app)?,
            bundle_length,
        )
    }

    fn finish_executable(&self, file: &File) -> Result<()> {
        executable::finish(file)
    }

    fn try_start(&self, executable: &Path) -> Result<Trial> {
        trial::start(executable)
    }

    fn library_functions(&self) -> Result<Vec<u8>> {
        anyhow::bail!("there is no library for Windows")
    }

    fn library(&self, _: &[u8], _: u64) -> Result<Enclosure> {
        anyhow::bail!("there is no library for Windows")
    }
}
