//! Each form of project, and its lock.
