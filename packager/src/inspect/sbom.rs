//! A software bill of materials in CycloneDX 1.6.
//!
//! It has no date, so the same bundle gives the same bytes.

use serde_json::{Value, json};

use super::components::{Component, Kind};
use super::summary::Summary;

pub fn cyclonedx(summary: &Summary) -> Value {
    let mut components = Vec::new();
    let mut references = Vec::new();
    for (index, component) in summary.components.iter().enumerate() {
        // A package may be vendored twice, so its name is not unique.
        let reference = format!("{}-{}", index + 1, component.name);
        components.push(describe(component, &reference));
        references.push(reference);
    }
    let packager = json!({
        "type": "application",
        "name": "packager",
        "version": env!("CARGO_PKG_VERSION"),
    });
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [packager] },
            "component": {
                "type": "application",
                "bom-ref": "app",
                "name": summary.name.as_deref().unwrap_or("app"),
                "properties": [{ "name": "packager:bundle-id", "value": summary.id }],
            },
        },
        "components": components,
        "dependencies": [{ "ref": "app", "dependsOn": references }],
    })
}

fn describe(component: &Component, reference: &str) -> Value {
    let kind = match component.kind {
        Kind::Interpreter => "platform",
        Kind::Library | Kind::Package => "library",
    };
    let mut value = json!({ "type": kind, "bom-ref": reference, "name": component.name });
    if let Some(version) = &component.version {
        value["version"] = json!(version);
    }
    if let Some(purl) = &component.purl {
        value["purl"] = json!(purl);
    }
    if let Some(name) = &component.license {
        // Metadata often gives a licence in words, and `id` or `expression` must be valid SPDX.
        value["licenses"] = json!([{ "license": { "name": name } }]);
    }
    if let Some(why) = &component.copyleft {
        value["properties"] = json!([{ "name": "packager:copyleft", "value": why }]);
    }
    value
}
