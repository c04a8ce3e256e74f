//! Reads walks from lines of `name,latitude,longitude`, and has each bundled Python plug-in report
//! on them.
//!
//! Usage: `embed [FILE]`. With no file, it uses `walks.csv`, which is built in.

use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;

use pyembed::{Bundle, Config};
use pyo3::prelude::*;

static BUNDLE: &[u8] = pyembed::include_bundle!();

/// A latitude and a longitude, in degrees.
type Point = (f64, f64);
type Walks = BTreeMap<String, Vec<Point>>;

#[pymodule]
mod geometry {
    use super::{Point, pyfunction};

    const EARTH_RADIUS_KM: f64 = 6371.0;

    /// The length in kilometres of the path through these points.
    #[pyfunction]
    fn length(points: Vec<Point>) -> f64 {
        points.windows(2).map(|leg| distance(leg[0], leg[1])).sum()
    }

    fn distance(from: Point, to: Point) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = from.0.to_radians().cos() * to.0.to_radians().cos();
        2.0 * EARTH_RADIUS_KM
            * (haversine(to.0 - from.0) + narrowing * haversine(to.1 - from.1))
                .sqrt()
                .asin()
    }
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    let walks = match std::env::args_os().nth(1) {
        Some(path) => parse(
            &std::fs::read_to_string(&path).map_err(|it| format!("`{}`: {it}", path.display()))?,
        )?,
        None => parse(include_str!("../walks.csv"))?,
    };
    let python = Config::new(BUNDLE)
        .module(pyembed::module!(geometry))
        .start()?;
    for plugin in plugins()? {
        // An exception cannot be shown once Python has shut down, so it becomes text here.
        let report = python.attach(|py| {
            report(py, &plugin, &walks).map_err(|error| format!("{plugin}: {error}"))
        })?;
        println!("== {plugin} ==\n{report}");
    }
    Ok(python.shut_down()?)
}

fn parse(text: &str) -> Result<Walks, String> {
    let mut walks = Walks::new();
    for (number, line) in (1..).zip(text.lines()) {
        let mut fields = line.rsplitn(3, ',');
        let mut degrees = || fields.next()?.trim().parse().ok();
        let (Some(longitude), Some(latitude), Some(name)) = (degrees(), degrees(), fields.next())
        else {
            return Err(format!("line {number} is not `name,latitude,longitude`"));
        };
        walks
            .entry(name.to_owned())
            .or_default()
            .push((latitude, longitude));
    }
    Ok(walks)
}

/// The names of the modules in `python/plugins`. Listing the bundle needs no interpreter.
fn plugins() -> Result<Vec<String>, pyembed::Error> {
    let name = |file: pyembed::File| {
        Some(
            file.path()
                .to_str()?
                .strip_prefix("app/python/plugins/")?
                .strip_suffix(".py")?
                .to_owned(),
        )
    };
    Ok(Bundle::open(BUNDLE)?
        .files()
        .filter_map(name)
        .filter(|name| name != "__init__")
        .collect())
}

fn report(py: Python, plugin: &str, walks: &Walks) -> PyResult<String> {
    py.import(format!("plugins.{plugin}"))?
        .call_method1("report", (walks,))?
        .extract()
}
