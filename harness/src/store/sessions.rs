//! The store's sessions.

/// See [`super::schema`].
pub const STEPS: &[&str] = &[];
