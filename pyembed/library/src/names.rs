//! Finds the Python function that a name means, and keeps it for later calls.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::ffi;
use pyo3::prelude::*;

use crate::failure::Failure;

struct Known {
    name: &'static CStr,
    /// A reference of its own, or null once Python has begun to shut down.
    function: AtomicPtr<ffi::PyObject>,
}

type Table = BTreeMap<&'static CStr, &'static Known>;

/// `None` once Python has begun to shut down.
static KNOWN: Mutex<Option<Table>> = Mutex::new(Some(Table::new()));
/// Spares most calls that lock: a host usually passes each name from one address.
static BY_ADDRESS: [AtomicPtr<Known>; 251] = [const { AtomicPtr::new(null_mut()) }; 251];

fn known() -> MutexGuard<'static, Option<Table>> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
fn slot_for(name: *const c_char) -> &'static AtomicPtr<Known> {
    &BY_ADDRESS[(name.addr() as u32 % BY_ADDRESS.len() as u32) as usize]
}

/// The function, if this name has been passed from this address before.
///
/// # Safety
/// `name` must be a C string. A `CStr` would cost a pass of its own to measure it.
#[inline(always)]
pub unsafe fn recall<'py>(
    py: Python<'py>,
    name: *const c_char,
) -> Option<Borrowed<'py, 'py, PyAny>> {
    // SAFETY: entries are never freed, and functions only when the calls that saw them have ended.
    unsafe {
        let entry = slot_for(name).load(Ordering::Acquire).as_ref()?;
        if libc::strcmp(entry.name.as_ptr(), name) != 0 {
            return None;
        }
        Borrowed::from_ptr_or_opt(py, entry.function.load(Ordering::Relaxed))
    }
}

pub fn find<'py>(py: Python<'py>, name: &CStr) -> Result<Bound<'py, PyAny>, Failure> {
    if let Some(&entry) = known().as_ref().and_then(|table| table.get(name)) {
        slot_for(name.as_ptr()).store(std::ptr::from_ref(entry).cast_mut(), Ordering::Release);
        // SAFETY: an entry in the table has its function.
        return Ok(unsafe { Bound::from_borrowed_ptr(py, entry.function.load(Ordering::Relaxed)) });
    }
    let (module, attributes) = parse(name)?;
    let function = look_up(py, module, attributes).map_err(|error| Failure::raised(py, error))?;
    if let Some(table) = &mut *known()
        && !table.contains_key(name)
    {
        let name: &CStr = Box::leak(name.into());
        let function = AtomicPtr::new(function.clone().into_ptr());
        table.insert(name, Box::leak(Box::new(Known { name, function })));
    }
    Ok(function)
}

fn parse(name: &CStr) -> Result<(&str, &str), Failure> {
    if let Ok(text) = name.to_str()
        && let Some((module, attributes)) = text.split_once(':')
        && !module.is_empty()
        && !attributes.is_empty()
    {
        return Ok((module, attributes));
    }
    let name = name.to_string_lossy();
    Err(Failure::misuse(format!(
        "a function's name must be `module:function` in UTF-8, not `{name}`"
    )))
}

fn look_up<'py>(py: Python<'py>, module: &str, attributes: &str) -> PyResult<Bound<'py, PyAny>> {
    let mut object = py.import(module)?.into_any();
    for attribute in attributes.split('.') {
        object = object.getattr(attribute)?;
    }
    Ok(object)
}

/// Functions that no later call will find. If they stayed, their modules' globals would never be
/// finalised.
pub struct Forgotten(Vec<*mut ffi::PyObject>);

pub fn forget_all() -> Forgotten {
    let mut functions = Vec::new();
    for entry in known().take().into_iter().flat_map(Table::into_values) {
        functions.push(entry.function.swap(null_mut(), Ordering::Relaxed));
    }
    Forgotten(functions)
}

impl Forgotten {
    /// # Safety
    /// The calls that were under way at [`forget_all`] must have ended.
    pub unsafe fn release(self, py: Python) {
        for function in self.0 {
            // SAFETY: its entry had this reference to itself.
            drop(unsafe { Bound::from_owned_ptr(py, function) });
        }
    }
}
