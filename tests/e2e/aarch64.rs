//! Bundles for aarch64, under an emulator.
