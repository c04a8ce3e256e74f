//! Where a distribution keeps its parts.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use super::interpreter::Interpreter;
use crate::host;

pub struct Layout {
    pub prefix: PathBuf,
    pub stdlib: PathBuf,
    /// The module that records how the distribution was configured.
    pub sysconfig_data: PathBuf,
    /// Relative to the prefix.
    pub packages: String,
    /// Relative to the prefix.
    pub scripts: String,
}

impl Layout {
    /// `last_resort` is the prefix of an interpreter that does not lie in its own.
    pub fn of(interpreter: &Interpreter, last_resort: Option<&Path>) -> Result<Self> {
        let name = format!("python{}", interpreter.series());
        // Like CPython, this takes the nearest directory with a standard library, but not the root.
        let above = interpreter.executable.ancestors().skip(1);
        let above = above.filter(|directory| directory.parent().is_some());
        for prefix in above.chain(last_resort) {
            // Where both exist, `lib` is for 32-bit programs.
            for libraries in ["lib64", "lib"] {
                let stdlib = prefix.join(libraries).join(&name);
                if stdlib.join("os.py").is_file() || stdlib.join("os.pyc").is_file() {
                    return Self::at(prefix, &stdlib, interpreter);
                }
            }
        }
        bail!("there is no `lib/{name}/os.py` beside it")
    }

    fn at(prefix: &Path, stdlib: &Path, interpreter: &Interpreter) -> Result<Self> {
        let series = interpreter.series();
        let mut layout = Self {
            prefix: host::real_path(prefix)?,
            stdlib: host::real_path(stdlib)?,
            sysconfig_data: sysconfig_data(stdlib, interpreter)?,
            packages: format!("lib/python{series}/site-packages"),
            scripts: "bin".to_owned(),
        };
        if has_debians_scheme(stdlib)? {
            layout.packages = format!("local/lib/python{series}/dist-packages");
            layout.scripts = "local/bin".to_owned();
        }
        Ok(layout)
    }

    /// The description that lies beside the prefix in a `full` archive of python-build-standalone.
    pub fn python_json(&self) -> Option<PathBuf> {
        let path = self.prefix.with_file_name("PYTHON.json");
        (self.prefix.ends_with("install") && path.is_file()).then_some(path)
    }
}

fn sysconfig_data(stdlib: &Path, interpreter: &Interpreter) -> Result<PathBuf> {
    let (flags, platform) = (&interpreter.abi.flags, &interpreter.abi.platform);
    let usual = format!("_sysconfigdata_{flags}_linux_{platform}.py");
    let debians = format!("_sysconfigdata_{flags}_{platform}.py");
    // The name has no platform if the compiler knew none for `--print-multiarch`.
    let plain = format!("_sysconfigdata_{flags}_linux_.py");
    let mut names = [&debians, &usual, &plain].into_iter();
    let name = names.find(|name| stdlib.join(name).is_file());
    let name = name.with_context(|| format!("there is no `{usual}` in `{}`", stdlib.display()))?;
    Ok(stdlib.join(name))
}

/// Debian patches `sysconfig` to install under `local`, with a scheme of its own.
fn has_debians_scheme(stdlib: &Path) -> Result<bool> {
    // It has been a package since 3.13.
    for name in ["sysconfig.py", "sysconfig/__init__.py"] {
        match fs_err::read_to_string(stdlib.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            source => return Ok(source?.contains("posix_local")),
        }
    }
    Ok(false)
}
