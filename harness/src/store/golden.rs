//! The store's golden.

/// See [`super::schema`].
pub const STEPS: &[&str] = &[];
