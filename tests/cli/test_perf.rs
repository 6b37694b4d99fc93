//! Tests of `test_perf`.
