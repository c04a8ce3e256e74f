//! A script with neighbours, and imports that will fail.
