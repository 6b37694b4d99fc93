//! Steps and drift in a series of times.
