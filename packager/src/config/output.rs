//! Chooses where the executable goes, and keeps it from replacing what the user wrote.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::app::App;
use super::applicability::Product;
use super::start::Start;
use crate::host;
use crate::report::hinted;
use crate::target::Target;

impl App {
    pub fn default_output(&self, target: Target) -> PathBuf {
        self.base.join("dist").join(self.file_name(target))
    }

    /// The name of the output's file, unless the user gives one.
    pub fn file_name(&self, target: Target) -> String {
        if self.product == Product::Library {
            return format!("lib{}.so", self.name);
        }
        let suffix = target.program_suffix();
        format!(
            "{}{suffix}",
            self.name.strip_suffix(suffix).unwrap_or(&self.name)
        )
    }

    /// What becomes of the output's `path` when there is one for each of several targets.
    pub fn output_among(&self, path: &Path, target: Target) -> PathBuf {
        let name = path.file_name().unwrap_or_default();
        // A linker needs the same name for all, so each library gets a directory.
        if self.product == Product::Library {
            return path.with_file_name(target.triple()).join(name);
        }
        let suffix = target.program_suffix();
        let has_suffix = !suffix.is_empty() && name.as_encoded_bytes().ends_with(suffix.as_bytes());
        let mut stem = path
            .file_stem()
            .filter(|_| has_suffix)
            .unwrap_or(name)
            .to_owned();
        stem.push(format!("-{target}{suffix}"));
        path.with_file_name(stem)
    }

    /// Settles where the executable goes, refusing a place where it would destroy something.
    pub fn choose_output(&mut self, requested: Option<&Path>, target: Target) -> Result<PathBuf> {
        let output = match requested {
            Some(path) => path.to_owned(),
            None => self.default_output(target),
        };
        self.check_output(&output, target)?;
        self.output = Some(with_canonical_directory(&output)?);
        Ok(output)
    }

    fn check_output(&self, output: &Path, target: Target) -> Result<()> {
        if output.is_dir() || host::bytes_of(output).ends_with(b"/") {
            let example = output.join(self.file_name(target));
            return Err(hinted(
                format!("the output is a directory: `{}`", output.display()),
                format!("name a file, such as `-o {}`", example.display()),
            ));
        }
        for directory in output.ancestors().skip(1) {
            if directory.exists() && !directory.is_dir() {
                return Err(refusal("the output's directory is a file", directory));
            }
        }
        if !output.exists() {
            return Ok(());
        }
        if !output.is_file() {
            return Err(refusal("the output is not a regular file", output));
        }
        if self.names_file(output) || self.has_source(&host::real_path(output)?)? {
            return Err(refusal("the output would overwrite an input", output));
        }
        Ok(())
    }

    /// Whether the configuration names this very file, under any of its paths.
    fn names_file(&self, file: &Path) -> bool {
        let mut named = Vec::from_iter(&self.input_files);
        named.extend(&self.windows.icon);
        named.extend(&self.requirements.local_paths);
        if let Start::Script(script) = &self.start {
            named.push(script);
        }
        // An output that cannot be opened is no input, and may still be replaced.
        let is_file = |input| same_file::is_same_file(input, file).unwrap_or(false);
        named.into_iter().any(is_file)
    }

    /// Whether a canonical path is that of a file of the app's or of a local requirement's.
    fn has_source(&self, file: &Path) -> Result<bool> {
        let mut directories = self.sources.iter().chain(&self.requirements.local_paths);
        if !directories.any(|directory| file.starts_with(directory)) {
            return Ok(false);
        }
        let may_be_earlier_output = file.starts_with(self.base.join("dist"))
            || fs_err::metadata(file)?.len() == 0
            || Target::of_file(file).is_some();
        Ok(!may_be_earlier_output)
    }
}

fn refusal(cause: &str, path: &Path) -> anyhow::Error {
    let cause = format!("{cause}: `{}`", path.display());
    hinted(cause, "choose another path with `-o`")
}

/// The absolute path, with the links in its directory resolved if that exists already.
fn with_canonical_directory(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    if let Some(directory) = absolute.parent()
        && let Some(name) = absolute.file_name()
        && directory.exists()
    {
        return Ok(host::real_path(directory)?.join(name));
    }
    Ok(absolute)
}
