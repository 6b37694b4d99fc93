//! Golden versions.
