//! Starts Python, in two halves.
//!
//! [`prepare`] brings up an interpreter that can import from the bundle. It is given nothing of
//! this invocation, and runs no code of the app or its packages. [`Prepared::begin`] gives that
//! interpreter its arguments and its `sys.executable`, and only then lets `site` and `.pth` files
//! run.
//!
//! CPython itself reads its variables and opens the standard streams as it comes up. Whoever
//! resumes a prepared interpreter in another process must check or renew those in `begin`.

mod cpython;
mod early;
#[cfg(target_os = "linux")]
mod first_arena;
mod search_path;

use std::ffi::{CStr, CString};

use pyembed_format::{Bundle, Settings};
use pyo3::prelude::*;

use crate::optimisation::Optimisation;
use crate::{commands, files, importer, python};
pub use cpython::{Allocator, Stopped, set_arguments};

/// Variables that would move the standard library. CPython would also unset the last of them.
const ALWAYS_HIDDEN: &[&str] = &["PYTHONHOME", "PYTHONPLATLIBDIR", "__PYVENV_LAUNCHER__"];
const PYTHONPATH: &str = "PYTHONPATH";
/// Those, and the variables that locate or inject code.
const HIDDEN_IN_ISOLATION: &[&str] = &[
    PYTHONPATH,
    "PYTHONHOME",
    "PYTHONPLATLIBDIR",
    "__PYVENV_LAUNCHER__",
    "PYTHONSTARTUP",
    "PYTHONINSPECT",
    "PYTHONEXECUTABLE",
    "PYTHONPYCACHEPREFIX",
    "PYTHON_PRESITE",
    "PYTHON_FROZEN_MODULES",
];

/// What kind of interpreter to bring up.
#[derive(Clone, Copy)]
pub struct Profile {
    /// Whether to ignore the user's site directory, and the variables that locate or inject code.
    pub isolated: bool,
    pub signal_handlers: bool,
    /// Whether CPython may set `LC_CTYPE`, which it may not where other threads could be running.
    pub may_set_variables: bool,
    pub allocator: Allocator,
}

/// What belongs to one start of a program.
pub struct Invocation<'a> {
    /// `sys.argv`.
    pub arguments: &'a [&'a CStr],
    /// `sys.executable`, or empty.
    pub executable: &'a CStr,
}

/// An interpreter that is running, and has not been told what for.
pub struct Prepared {
    bundle: &'static Bundle<'static>,
    defers_site: bool,
}

/// The first half. `bundle` must be mounted. This leaves the thread attached to Python.
///
/// # Safety
/// Python may be started once in a process. With `may_set_variables`, no other thread may be using
/// the environment.
pub unsafe fn prepare(
    bundle: &'static Bundle<'static>,
    profile: Profile,
) -> Result<Prepared, Stopped> {
    let is_privileged = host::is_privileged();
    let profile = Profile {
        isolated: profile.isolated || is_privileged,
        ..profile
    };
    let settings = bundle.settings();
    let name = own_name(bundle)?;
    let own_options = commands::c_strings(settings.options);
    let mut command_line = vec![name.as_c_str()];
    command_line.extend(options(settings, profile.isolated, is_privileged));
    command_line.extend(commands::borrowed(&own_options));
    // SAFETY: the caller vouches for the moment.
    unsafe { initialize(bundle, &command_line, profile, early::Site::Postponed)? };
    // `site` makes such directories absolute, and looks for a `sitecustomize` in them.
    let has_outside_path = settings.pythonpath && host::environment::get(PYTHONPATH).is_some();
    let defers_site =
        profile.isolated && settings.plain_site && !has_outside_path && Optimisation::Site.is_on();
    Ok(Prepared {
        bundle,
        defers_site,
    })
}

fn options(settings: &Settings, isolated: bool, is_privileged: bool) -> &'static [&'static CStr] {
    // A privileged process has lost its caller's `PYTHON*`, so any that it has are the bundle's.
    let mut defaults = settings.environment.iter();
    if is_privileged && !defaults.any(|variable| variable.name.starts_with("PYTHON")) {
        &[c"-s", c"-E"]
    } else if is_privileged || isolated {
        &[c"-s"]
    } else {
        &[]
    }
}

/// The variables that CPython must not see as it starts.
fn hidden(settings: &Settings, isolated: bool, is_privileged: bool) -> &'static [&'static str] {
    if !isolated {
        ALWAYS_HIDDEN
    } else if settings.pythonpath && !is_privileged {
        &HIDDEN_IN_ISOLATION[1..]
    } else {
        HIDDEN_IN_ISOLATION
    }
}

impl Prepared {
    /// The second half. It returns with the interpreter ready for the app.
    pub fn begin(self, py: Python, invocation: &Invocation) -> PyResult<()> {
        cpython::set_arguments(py, invocation.arguments)?;
        early::end_postponement(py)?;
        if self.defers_site {
            importer::defer_site(py)?;
        } else {
            py.import("site")?;
        }
        // This applies `PYTHONWARNINGS`, whose categories may come from packages.
        if python::sys(py, c"warnoptions")?.is_truthy()? {
            py.import("warnings")?;
        }
        // Only now, since `site` would look for a virtual environment beside the executable.
        set_executable(py, invocation.executable, true)?;
        add_sources(py, self.bundle)
    }
}

/// Starts a plain `python`. That cannot be done in halves, as its arguments configure CPython.
/// `link` is the link through which it was started, which may belong to a virtual environment.
///
/// # Safety
/// As for [`prepare`].
pub unsafe fn plain(
    bundle: &'static Bundle<'static>,
    profile: Profile,
    link: Option<&CStr>,
    invocation: &Invocation,
) -> Result<(), Stopped> {
    let own_name = own_name(bundle)?;
    let mut command_line = vec![link.unwrap_or(&own_name)];
    command_line.extend(invocation.arguments);
    // SAFETY: the caller vouches for the moment.
    unsafe { initialize(bundle, &command_line, profile, early::Site::Imported)? };
    Python::attach(|py| {
        set_executable(py, invocation.executable, link.is_none())?;
        add_sources(py, bundle)?;
        Ok(())
    })
}

/// Under this name, CPython sees no `pyvenv.cfg` or `._pth` file that lies beside the bundle.
fn own_name(bundle: &Bundle) -> Result<CString, Stopped> {
    let path = files::absolute(bundle.settings().executable);
    CString::new(path).map_err(|error| Stopped::Failed(error.to_string()))
}

/// # Safety
/// As for [`prepare`].
unsafe fn initialize(
    bundle: &'static Bundle<'static>,
    command_line: &[&CStr],
    profile: Profile,
    site: early::Site,
) -> Result<(), Stopped> {
    let configuration = cpython::Configuration {
        command_line,
        home: host::root(),
        signal_handlers: profile.signal_handlers,
        coerce_locale: profile.may_set_variables,
        allocator: profile.allocator,
    };
    let is_privileged = host::is_privileged();
    host::hide_variables(hidden(bundle.settings(), profile.isolated, is_privileged));
    // SAFETY: the caller vouches for the moment.
    let started = unsafe {
        early::hook(bundle, site);
        #[cfg(target_os = "linux")]
        first_arena::hook();
        cpython::initialize(&configuration)
    };
    host::hide_variables(&[]);
    started?;
    // SAFETY: the version is a constant, and this thread is attached.
    let (version, state) = unsafe { (pyo3::ffi::Py_Version, pyo3::ffi::PyInterpreterState_Get()) };
    host::announce_python(version, state as usize);
    #[cfg(target_os = "linux")]
    Python::attach(crate::large_files::install)?;
    Ok(())
}

/// In a virtual environment, the program's own path is only the base interpreter's.
fn set_executable(py: Python, path: &CStr, is_started_directly: bool) -> PyResult<()> {
    let sys = py.import("sys")?;
    let path = python::decode(py, path.to_bytes())?;
    sys.setattr("_base_executable", &path)?;
    if is_started_directly {
        sys.setattr("executable", &path)?;
        sys.getattr("orig_argv")?.set_item(0, &path)?;
    }
    Ok(())
}

/// The sources go where `PYTHONPATH` would put them: just before the standard library.
fn add_sources(py: Python, bundle: &Bundle) -> PyResult<()> {
    let search_path = python::sys_list(py, c"path")?;
    let start = search_path::start_of_standard_library(&search_path);
    for (number, source) in bundle.settings().sources.iter().enumerate() {
        search_path.insert(
            start + number,
            python::decode(py, &files::absolute(source))?,
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn privilege_overrules_the_wish_not_to_be_isolated() {
        let settings = Settings::default();
        assert_eq!(options(&settings, false, true), [c"-s", c"-E"]);
        assert_eq!(options(&settings, true, false), [c"-s"]);
        assert!(options(&settings, false, false).is_empty());
    }

    #[test]
    fn pythonpath_shows_that_variable_alone_and_never_under_privilege() {
        let settings = Settings {
            pythonpath: true,
            ..Settings::default()
        };
        let mut others = HIDDEN_IN_ISOLATION.to_vec();
        others.retain(|name| *name != PYTHONPATH);
        assert_eq!(hidden(&settings, true, false), others);
        assert!(hidden(&settings, true, true).contains(&PYTHONPATH));
    }

    #[test]
    fn isolation_hides_all_that_is_always_hidden() {
        assert!(
            ALWAYS_HIDDEN
                .iter()
                .all(|name| HIDDEN_IN_ISOLATION.contains(name))
        );
    }
}
