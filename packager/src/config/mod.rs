//! What the user asked for, read from an `app.toml`, a script or a project. It gives an [`App`].

mod app;
mod document;
pub mod invocation;
mod keys;
mod load;
mod locations;
mod lock;
mod names;
mod output;
mod patterns;
mod project;
mod project_defaults;
pub mod python;
mod requirements;
mod requirements_file;
mod schema;
mod script;
mod start;
#[cfg(test)]
mod tests;
mod values;
pub mod writable;

pub use self::app::App;
pub use self::document::{Document, read_table};
pub use self::locations::{expand_home, file_url, follow_link, is_remote, local_path, path_of_url};
pub use self::lock::Lock;
pub use self::names::normalize_project_name;
#[cfg(feature = "cli")]
pub use self::names::{LONGEST_NAME, is_module_name, is_reserved_in_name};
pub use self::project::{project_name, read_uv_table};
#[cfg(feature = "cli")]
pub use self::project_defaults::code_directory;
pub use self::requirements_file::{
    ALL, Choices, FileSettings, Role, is_archive_name, project_of_archive,
};
pub use self::schema::{Compression, Files, Stdlib};
pub use self::start::Start;
