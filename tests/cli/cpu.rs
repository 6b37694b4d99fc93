//! Tests of `cpu`.
