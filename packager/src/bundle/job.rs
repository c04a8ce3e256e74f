//! What a bundle is made from, and what every phase may read of that.

use super::layout::Layout;
use crate::Context;
use crate::config::App;
use crate::install::Packages;
use crate::interpreter::{BuildPython, Release, TargetPython};
use crate::platform::{self, Platform};
use crate::report::Report;

pub struct Inputs<'a> {
    pub app: &'a App,
    pub distribution: &'a TargetPython,
    pub build_python: &'a BuildPython,
    pub installation: Option<&'a Packages>,
    pub context: &'a Context,
}

/// What all phases share. It holds no interpreter that can be run: only `compile` is given one.
pub struct Job<'a> {
    pub app: &'a App,
    pub distribution: &'a TargetPython,
    pub release: &'a Release,
    pub report: &'a Report,
    pub platform: Box<dyn Platform>,
    pub layout: Layout,
}

impl<'a> Job<'a> {
    pub fn of(inputs: &Inputs<'a>) -> Self {
        Self::new(
            inputs.app,
            inputs.distribution,
            &inputs.build_python.release,
            &inputs.context.report,
        )
    }

    pub fn new(
        app: &'a App,
        distribution: &'a TargetPython,
        release: &'a Release,
        report: &'a Report,
    ) -> Self {
        let platform = platform::with_payload(distribution.target, distribution.series());
        Self {
            app,
            distribution,
            release,
            report,
            layout: Layout::new(app, distribution, &release.cache_tag, &*platform),
            platform,
        }
    }
}
