//! Gathers all the components of a bundle, and joins them into one graph.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use serde::Serialize;

use super::component::{Component, Id};
use super::copyleft::is_copyleft;
use super::host::Binary;
use super::packages::Installed;
use super::{contained, graph, inventory, license_id, shipped};
use crate::bundle::Record;
use crate::platform::Platform;
use crate::reader::Reader;

#[derive(Serialize)]
pub struct Bill {
    pub components: Vec<Component>,
    /// What the app needs directly.
    #[serde(skip)]
    pub needed_by_app: BTreeSet<Id>,
    /// The app's own distribution.
    #[serde(skip)]
    pub own: Option<Id>,
    /// The paths of the packages' own bills of materials that are in no known form.
    #[serde(skip)]
    pub unread: Vec<String>,
}

impl Bill {
    /// Older bundles have no `record`.
    pub fn of(
        reader: &Reader,
        record: Option<&Record>,
        binaries: &[Binary],
        platform: &dyn Platform,
    ) -> Result<Self> {
        let mut components = Vec::new();
        let installed = Installed::find(reader)?;
        let mut libraries = Vec::from_iter(binaries.iter().map(|it| it.path));
        libraries.retain(|path| !platform.is_python_library(path.name()));
        let (vendored, others): (Vec<_>, Vec<_>) = libraries
            .into_iter()
            .partition(|path| installed.has_file(path));

        let interpreter = inventory::add_distribution(&mut components, reader, &others)?;
        let packages = installed.add(&mut components, reader, record)?;
        contained::add_libraries(&mut components, &packages, &vendored);
        contained::add_wheels(&mut components, reader, &packages, interpreter)?;
        contained::add_vendor_lists(&mut components, reader, &packages)?;
        let unread = shipped::add(&mut components, reader, &packages)?;
        inventory::add_runtime(&mut components, reader)?;

        let python_version = reader.bundle.settings().python_version;
        let target = reader.target()?;
        let mut needed_by_app =
            graph::resolve(&mut components, &packages, record, python_version, target);
        attach_the_rest(&mut components, &mut needed_by_app);
        for id in 0..components.len() {
            let container = components[id].container;
            components[id].part_of = container.map(|it| components[it].name.clone());
            judge_license(&mut components[id]);
        }
        Ok(Self {
            components,
            needed_by_app,
            own: packages.own,
            unread,
        })
    }
}

/// Makes what nothing needs a dependency of its container, or else of the app.
fn attach_the_rest(components: &mut [Component], needed_by_app: &mut BTreeSet<Id>) {
    let needed: HashSet<Id> = components
        .iter()
        .flat_map(|it| &it.dependencies)
        .copied()
        .collect();
    // What is needed only within a cycle is still out of reach after the others, so it comes last.
    let (in_graph, tops): (Vec<Id>, Vec<Id>) =
        (0..components.len()).partition(|id| needed.contains(id));
    let mut reached = HashSet::new();
    let direct = Vec::from_iter(needed_by_app.iter().copied());
    reach(components, direct, &mut reached);
    for id in tops.into_iter().chain(in_graph) {
        if reached.contains(&id) {
            continue;
        }
        match components[id].container {
            Some(container) => components[container].dependencies.insert(id),
            None => needed_by_app.insert(id),
        };
        reach(components, vec![id], &mut reached);
    }
}

fn reach(components: &[Component], mut pending: Vec<Id>, reached: &mut HashSet<Id>) {
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            pending.extend(&components[id].dependencies);
        }
    }
}

fn judge_license(component: &mut Component) {
    if component.spdx.is_empty() {
        let stated = component.license.as_deref();
        component.spdx = Vec::from_iter(license_id::identify(stated, &component.texts));
    }
    if component.license.is_none() {
        component.license = component.spdx.first().cloned();
    }
    if component.copyleft.is_none() {
        component.copyleft = component.license.clone().filter(|name| is_copyleft(name));
    }
}
