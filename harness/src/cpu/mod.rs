//! The built-in driver, which computes on the CPU.

/// The first argument that makes `miogate` act as this driver.
pub const COMMAND: &str = "cpu-driver";

/// Acts as MIOpenDriver would with these arguments, and returns its exit status.
pub fn main(_arguments: &[String]) -> u8 {
    eprintln!("this build has no CPU driver");
    1
}
