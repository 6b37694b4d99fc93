//! MIOpen's database files.
