//! The archived times that a run is compared with.
