//! What `inspect` tells an auditor.
