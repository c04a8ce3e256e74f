//! Finds the modules that are loaded before any function of the app is called.

use pyembed_format::BundlePathBuf;

use super::modules::{Closure, Modules};
use crate::bundle::collect::{Collected, EntryPoint};
use crate::bundle::compile::Timing;
use crate::bundle::layout::own_directory;

/// Their files, in the order in which they are loaded.
pub fn modules(modules: &Modules, collected: &Collected) -> Vec<BundlePathBuf> {
    let mut loaded = Closure::new(modules);
    loaded.files.push(own_directory().join("deferred_site.py"));
    let codecs = vec!["encodings.aliases".into(), "encodings.utf_8".into()];
    loaded.add(codecs, Timing::Eager);
    if let EntryPoint::Module(name) = &collected.entry_point {
        let main = format!("{name}.__main__");
        loaded.add(vec!["runpy".into(), main], Timing::Eager);
    }
    for script in collected.scripts() {
        loaded.files.push(script.to_owned());
        loaded.add(modules.imports(script, "", Timing::Eager), Timing::Eager);
    }
    loaded.files
}
