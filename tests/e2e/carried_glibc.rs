//! Bundles that carry a glibc, on hosts without a suitable one.
