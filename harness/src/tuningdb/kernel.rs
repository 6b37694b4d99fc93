//! One row of a kernel db.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kernel {
    /// The source file's name plus `.o`. With `args` it is the row's key.
    pub name: String,
    /// The compiler's options.
    pub args: String,
    /// The MD5 of the unpacked code, in hex.
    pub hash: String,
    /// The unpacked size, or 0 if `blob` is not packed.
    pub size: i64,
    pub blob: Vec<u8>,
}

impl Kernel {
    pub fn key(&self) -> String {
        format!("{} {}", self.name, self.args)
    }
}
