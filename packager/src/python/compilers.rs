//! Lets source packages build where `sysconfig` names the tools of the machine that built the distribution.

use std::collections::BTreeMap;
use std::path::Path;

use super::BuildPython;
use crate::env::{self, Variable};
use crate::process;

const C: &[&str] = &["cc", "gcc", "clang"];
const CPP: &[&str] = &["c++", "g++", "clang++"];

/// A command that build backends take from the environment, and otherwise from `sysconfig`.
struct Tool {
    variable: Variable,
    /// The variable in which the user may have named the program for it.
    program: Variable,
    substitutes: &'static [&'static str],
}

const TOOLS: [Tool; 5] = [
    Tool {
        variable: env::CC,
        program: env::CC,
        substitutes: C,
    },
    Tool {
        variable: env::LDSHARED,
        program: env::CC,
        substitutes: C,
    },
    Tool {
        variable: env::CXX,
        program: env::CXX,
        substitutes: CPP,
    },
    Tool {
        variable: env::LDCXXSHARED,
        program: env::CXX,
        substitutes: CPP,
    },
    Tool {
        variable: env::AR,
        program: env::AR,
        substitutes: &["ar"],
    },
];

impl BuildPython {
    /// The variables that replace each absent tool with this machine's. The user's own values stay.
    pub fn compiler_environment(&self) -> BTreeMap<&'static str, String> {
        let mut environment = BTreeMap::new();
        for tool in TOOLS.iter().filter(|tool| tool.variable.get().is_none()) {
            let Some(configured) = self.tools.get(tool.variable.0) else {
                continue;
            };
            // There are two programs in `ccache clang -pthread`.
            let (programs, options) =
                configured.split_at(configured.find(" -").unwrap_or(configured.len()));
            if programs.split_whitespace().all(exists) {
                continue;
            }
            let installed = tool.substitutes.iter().copied().find(|name| exists(name));
            if let Some(program) = tool.program.text().as_deref().or(installed) {
                environment.insert(tool.variable.0, format!("{program}{options}"));
            }
        }
        environment
    }
}

fn exists(program: &str) -> bool {
    if program.contains('/') {
        Path::new(program).is_file()
    } else {
        process::find(program).is_some()
    }
}
