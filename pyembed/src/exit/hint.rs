//! Adds what the bundle knows to the exception that ends the app.
//!
//! An `OSError` says in its own text what would have allowed a write, but SQLite's errors do not
//! quote the system's.

use pyo3::exceptions::{PyException, PySystemExit};
use pyo3::prelude::*;

use crate::python::Object;

const SQLITE_READONLY: u32 = 8;
const SQLITE_CANTOPEN: u32 = 14;
/// A chain of exceptions can be made to loop.
const LONGEST_CHAIN: usize = 100;

pub fn add(exception: &Object) -> PyResult<()> {
    if exception.is_instance_of::<PyException>() && host::restore_files() {
        let hint =
            "hint: some of this program's files had been deleted, and are back; run it again";
        exception.call_method1("add_note", (hint,))?;
    }
    let Some(refusal) = host::refusal_of_update() else {
        return Ok(());
    };
    if !comes_from_database(exception)? {
        return Ok(());
    }
    let refusal = refusal.to_string_lossy();
    let hint = format!("hint: a file in the bundle could not be opened for writing: {refusal}");
    if exception.is_instance_of::<PySystemExit>() {
        // Its notes are not shown. An app that exits with success has dealt with the matter.
        if exception.getattr("code")?.is_truthy()? {
            let stream = exception.py().import("sys")?.getattr("stderr")?;
            stream.call_method1("write", (hint + "\n",))?;
        }
    } else {
        exception.call_method1("add_note", (hint,))?;
    }
    Ok(())
}

/// Django and SQLAlchemy wrap the driver's error in their own.
fn comes_from_database(exception: &Object) -> PyResult<bool> {
    let mut exception = exception.clone();
    for _ in 0..LONGEST_CHAIN {
        if let Some(code) = exception.getattr_opt("sqlite_errorcode")? {
            // The higher bits give details.
            let kind = code.extract::<u32>()? & 0xff;
            return Ok(matches!(kind, SQLITE_READONLY | SQLITE_CANTOPEN));
        }
        let cause = exception.getattr("__cause__")?;
        exception = if cause.is_none() {
            exception.getattr("__context__")?
        } else {
            cause
        };
        if exception.is_none() {
            break;
        }
    }
    Ok(false)
}
