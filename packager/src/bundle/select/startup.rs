//! Finds the modules that are loaded before any function of the app is called.

use pyembed_format::BundlePathBuf;

use super::modules::{Closure, Modules};
use crate::bundle::collect::EntryPoint;
use crate::bundle::compile::Timing;
use crate::bundle::layout::own_directory;

/// Their files, in the order in which they are loaded.
pub fn modules(modules: &Modules, entry_point: &EntryPoint) -> Vec<BundlePathBuf> {
    let mut loaded = Closure::new(modules);
    loaded.files.push(own_directory().join("deferred_site.py"));
    let codecs = vec!["encodings.aliases".into(), "encodings.utf_8".into()];
    loaded.add(codecs, Timing::Eager);
    match entry_point {
        EntryPoint::Interpreter => {}
        EntryPoint::Module(name) => {
            let main = format!("{name}.__main__");
            loaded.add(vec!["runpy".into(), main], Timing::Eager);
        }
        EntryPoint::Script(script) => {
            loaded.files.push(script.clone());
            loaded.add(modules.imports(script, "", Timing::Eager), Timing::Eager);
        }
    }
    loaded.files
}
