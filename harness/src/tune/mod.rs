//! Tuning sessions.
