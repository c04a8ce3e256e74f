//! The start-up optimisations, each of which can be turned off to measure what it gives.

use std::sync::LazyLock;

use host::environment;

use crate::python;

#[derive(Clone, Copy)]
pub enum Optimisation {
    Importer,
    Patterns,
    Site,
}

impl Optimisation {
    pub fn is_on(self) -> bool {
        static DISABLED: LazyLock<String> =
            LazyLock::new(|| match environment::get(environment::DISABLE) {
                Some(names) => names.to_string_lossy().into_owned(),
                None => String::new(),
            });
        self.suits_interpreter() && !self.is_listed_in(&DISABLED)
    }

    /// A late `import site` changes `sys` and changes it back, which threads that run meanwhile
    /// would see.
    fn suits_interpreter(self) -> bool {
        !(python::IS_FREE_THREADED && matches!(self, Self::Site))
    }

    /// Other names are ignored, such as `gc` and `exit`, whose optimisations no longer exist.
    fn is_listed_in(self, names: &str) -> bool {
        let own = match self {
            Self::Importer => "importer",
            Self::Patterns => "re",
            Self::Site => "site",
        };
        names.split(',').any(|name| name == own)
    }
}

#[cfg(test)]
mod tests {
    use super::Optimisation;

    #[test]
    fn only_whole_names_count_and_retired_ones_do_no_harm() {
        assert!(Optimisation::Patterns.is_listed_in("gc,re,exit"));
        assert!(!Optimisation::Patterns.is_listed_in("are,site"));
        assert!(!Optimisation::Importer.is_listed_in(""));
    }
}
