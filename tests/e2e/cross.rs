//! Building for another target than the build machine.
