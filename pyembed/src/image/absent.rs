//! Takes the place of `mod.rs` on a system that has no start-up images.

use pyembed_format::Settings;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::commands::{Call, Chosen};
use crate::python::Object;

/// There never is one.
#[derive(Clone, Copy)]
pub enum Recording {}

impl Recording {
    pub fn find() -> Option<Self> {
        None
    }

    pub fn pause(self) {}

    pub fn proceed(self) {}

    pub fn stop(self, _reason: &str) {}
}

pub fn choose<'s>(recording: Recording, _: &Settings<'s>, _: &Call) -> Chosen<'s> {
    match recording {}
}

pub fn install(_: Python, recording: Recording, _: &Chosen) -> PyResult<()> {
    match recording {}
}

pub fn original_arguments<'py>(_: &Bound<'py, PyList>) -> Option<PyResult<Object<'py>>> {
    None
}

pub fn end_of_app() {}
