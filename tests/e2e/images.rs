//! Starting from a start-up image.
