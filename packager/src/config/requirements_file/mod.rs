//! Requirements files, read as pip reads them.
//!
//! uv's own reading differs in many small ways, most of them silent. So it gets copies that hold
//! only requirements, in a form with one meaning and with absolute paths, and it gets the options
//! as settings. What pip would ignore is refused, since its author meant it to count.

mod lines;
mod location;
mod marker;
mod options;
mod problem;
mod reader;
mod requirement;
mod settings;
#[cfg(test)]
mod tests;

pub use self::lines::expand_variables;
pub use self::location::Places;
pub use self::reader::{RequirementsFile, Role, read};
pub use self::requirement::{Requirement, is_archive_name, project_of_archive};
pub use self::settings::{ALL, Choices, FileSettings};
