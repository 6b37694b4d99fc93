//! GPU traces as data.
