//! A run's report files.
