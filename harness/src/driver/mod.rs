//! MIOpenDriver: finding it, launching it hermetically on one GPU, and reading what it says.

mod install;
mod launch;
mod log;
mod pool;
mod transcript;

pub use install::{Driver, Install};
pub use launch::{Fault, Launch, Outcome, SystemDb, Task};
pub use pool::Pool;
pub use transcript::Timing;
