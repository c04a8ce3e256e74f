//! Lets source packages build where `sysconfig` names tools that only the distribution's maker had.

use std::collections::BTreeMap;
use std::path::Path;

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

/// The variables that replace each absent tool with this machine's. The user's own values stay.
///
/// `configured` has the commands that `sysconfig` names, by their variables.
pub fn environment(configured: &BTreeMap<String, String>) -> BTreeMap<&'static str, String> {
    let mut environment = BTreeMap::new();
    for tool in &TOOLS {
        if tool.variable.get().is_none()
            && let Some(command) = configured.get(tool.variable.0)
            && let Some(replacement) = tool.replacement_for(command)
        {
            environment.insert(tool.variable.0, replacement);
        }
    }
    environment
}

impl Tool {
    /// `None` if `command` works as it is, or if nothing can stand in.
    fn replacement_for(&self, command: &str) -> Option<String> {
        // There are two programs in `ccache clang -pthread`.
        let (programs, options) = command.split_at(command.find(" -").unwrap_or(command.len()));
        if programs.split_whitespace().all(exists) {
            return None;
        }
        if let Some(program) = self.program.text() {
            return Some(format!("{program}{options}"));
        }
        let program = self.substitutes.iter().find(|name| exists(name))?;
        Some(format!("{program}{options}"))
    }
}

fn exists(program: &str) -> bool {
    if program.contains('/') {
        Path::new(program).is_file()
    } else {
        process::find(program).is_some()
    }
}
