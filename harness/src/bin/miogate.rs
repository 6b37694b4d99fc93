//! The `miogate` command.

fn main() -> std::process::ExitCode {
    miogate::main()
}
