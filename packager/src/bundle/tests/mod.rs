//! Runs the phases on a made-up distribution, with no interpreter, and looks at what they decide.

mod collecting;
mod fixture;
mod linking;
mod packing;
mod selecting;
mod writing;
