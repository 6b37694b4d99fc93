//! Tests of `ci`.
