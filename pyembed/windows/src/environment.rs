//! The environment variables that a running bundle reads and sets.

use std::ffi::{OsStr, OsString, c_int};
use std::sync::{Mutex, PoisonError};

use pyembed_format::Settings;
use pyembed_store::wide;

/// Turns off the start-up optimisations that it lists, to measure them.
pub const DISABLE: &str = "PYEMBED_DISABLE";

static HIDDEN: Mutex<Vec<(&str, OsString)>> = Mutex::new(Vec::new());

unsafe extern "C" {
    fn _wputenv_s(name: *const u16, value: *const u16) -> c_int;
}

/// The variable's value, if it is set and not empty.
pub fn get(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Gives variables the values that the bundle has for them, unless they are set.
pub fn default_variables(settings: &Settings) {
    for variable in settings.environment.iter() {
        if std::env::var_os(variable.name).is_none() {
            set(variable.name, variable.value.as_ref());
        }
    }
}

/// Takes these variables out of the environment, and puts back those that were named before.
pub fn hide_variables(names: &'static [&'static str]) {
    let mut hidden = HIDDEN.lock().unwrap_or_else(PoisonError::into_inner);
    for (name, value) in hidden.drain(..) {
        set(name, &value);
    }
    for &name in names {
        if let Some(value) = get(name) {
            hidden.push((name, value));
            set(name, "".as_ref());
        }
    }
}

/// CPython reads the C library's copy of the environment, and this changes both. An empty value
/// removes the variable.
fn set(name: &str, value: &OsStr) {
    // SAFETY: both strings end with a zero. It fails only for a name that no setting can have.
    unsafe { _wputenv_s(wide(name).as_ptr(), wide(value).as_ptr()) };
}
