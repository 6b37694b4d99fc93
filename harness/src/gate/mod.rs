//! The statistics: which problems to time next, and what their times say.
