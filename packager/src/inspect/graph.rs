//! Finds which package needs which, for the bundle's platform and the extras that were asked for.

use std::collections::{BTreeSet, HashMap, HashSet};

use pep508_rs::{ExtraName, MarkerEnvironment, MarkerEnvironmentBuilder, MarkerTree};

use super::component::{Component, Id};
use super::packages::{Package, Packages};
use crate::bundle::{Record, Wanted};
use crate::target::Target;

/// Sets the dependencies of the packages, and returns those that the app names itself.
pub fn resolve(
    components: &mut [Component],
    packages: &Packages,
    record: Option<&Record>,
    python_version: &str,
    target: Target,
) -> BTreeSet<Id> {
    // A vendored package imports its neighbours, and not what is installed at the top.
    let installed = packages.all.iter();
    let installed: Vec<_> = installed
        .filter(|it| components[it.id].container.is_none())
        .collect();
    let mut resolver = Resolver {
        environment: environment(python_version, target),
        by_name: installed.iter().map(|&it| (&*it.name, it)).collect(),
        pending: installed.iter().map(|&it| (it, None)).collect(),
    };

    let mut direct = BTreeSet::new();
    if let Some(record) = record {
        direct = resolver.follow(&record.requirements, None);
        for &own in installed.iter().filter(|it| Some(it.id) == packages.own) {
            resolver
                .pending
                .extend(record.extras.iter().map(|it| (own, Some(&**it))));
        }
    }
    let mut done = HashSet::new();
    while let Some((package, extra)) = resolver.pending.pop() {
        if done.insert((package.id, extra)) {
            let mut needed = resolver.follow(&package.requirements, extra);
            // An extra may stand for others of the same package.
            needed.remove(&package.id);
            components[package.id].dependencies.extend(needed);
        }
    }
    if let Some(own) = packages.own {
        direct.insert(own);
        direct.extend(&components[own].dependencies);
    }
    direct
}

struct Resolver<'a> {
    /// `None` if the bundle does not tell its Python's version.
    environment: Option<MarkerEnvironment>,
    by_name: HashMap<&'a str, &'a Package<'a>>,
    /// Each package by itself, and with each extra that is asked of it.
    pending: Vec<(&'a Package<'a>, Option<&'a str>)>,
}

impl<'a> Resolver<'a> {
    /// The installed packages that these requirements ask for, given an extra of their owner.
    fn follow(&mut self, requirements: &'a [Wanted], extra: Option<&str>) -> BTreeSet<Id> {
        let mut needed = BTreeSet::new();
        for wanted in requirements {
            if let Some(&package) = self.by_name.get(&*wanted.name)
                && self.applies(wanted, extra)
            {
                needed.insert(package.id);
                self.pending
                    .extend(wanted.extras.iter().map(|it| (package, Some(&**it))));
            }
        }
        needed
    }

    fn applies(&self, wanted: &Wanted, extra: Option<&str>) -> bool {
        // The package is installed, so an edge is likelier than none if the marker makes no sense.
        let Some(Ok(marker)) = wanted.marker.as_deref().map(str::parse::<MarkerTree>) else {
            return true;
        };
        let extras = Vec::from_iter(extra.into_iter().flat_map(str::parse::<ExtraName>));
        marker.evaluate_optional_environment(self.environment.as_ref(), &extras)
    }
}

fn environment(python_version: &str, target: Target) -> Option<MarkerEnvironment> {
    let platform = target.marker_values();
    let (release, _patch) = python_version.rsplit_once('.')?;
    let builder = MarkerEnvironmentBuilder {
        implementation_name: "cpython",
        implementation_version: python_version,
        os_name: platform.os_name,
        platform_machine: platform.platform_machine,
        platform_python_implementation: "CPython",
        // These two describe the kernel, which is the host's.
        platform_release: "",
        platform_version: "",
        platform_system: platform.platform_system,
        python_full_version: python_version,
        python_version: release,
        sys_platform: platform.sys_platform,
    };
    // Only a version that is none can fail here.
    builder.try_into().ok()
}
