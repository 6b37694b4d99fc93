//! A run's reports.

#[cfg(test)]
pub mod sample;
