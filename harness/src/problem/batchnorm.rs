//! Batch normalisation: from the driver's flags, and back to them.

use super::flags::Flags;
use super::{Direction, Layout, Precision, check_elements};
use crate::error::{Error, Result, quoted};

/// Flags that only newer drivers have. They change the problem, and we pass them on as they are.
const NEWER_FLAGS: [&str; 5] = ["activ_mode", "activ_alpha", "activ_beta", "inverse_variance", "ping_pong_buffers"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum BatchNormPass {
    Training,
    Inference,
    Backward,
}

/// A batch norm whose sizes have been checked. Only the parser makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BatchNorm {
    pub precision: Precision,
    /// Half-precision data with FP32 statistics.
    pub mixed: bool,
    pub batch: u32,
    pub channels: u32,
    /// Height and width, or depth, height and width.
    pub sizes: Vec<u32>,
    pub layout: Layout,
    /// One mean a channel, rather than one an activation.
    pub spatial: bool,
    pub saved: bool,
    pub running: bool,
    pub pass: BatchNormPass,
    newer_flags: Vec<(&'static str, String)>,
}

/// The precision of a base command, and whether it is mixed.
pub(super) fn types_of(base: &str) -> Option<(Precision, bool)> {
    let suffix = base.strip_prefix("bnorm")?;
    let data = suffix.strip_suffix("fp32").filter(|data| !data.is_empty());
    let mut floats = [Precision::Fp32, Precision::Fp16, Precision::Bf16].into_iter();
    floats.find(|precision| precision.suffix() == data.unwrap_or(suffix)).map(|precision| (precision, data.is_some()))
}

impl BatchNorm {
    pub(super) fn from_flags(
        (precision, mixed): (Precision, bool),
        flags: &Flags,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let mut sizes = vec![flags.size("in_d", 0)?, flags.size("in_h", 1)?, flags.size("in_w", 1)?];
        sizes.retain(|&size| size > 0);
        let switch = |name| flags.within(name, 0, 1).map(|value| value == 1);
        let (forward, backward) = (flags.within("forw", 0, 2)?, switch("back")?);
        if forward > 0 && backward {
            notes.push("-F and -b are both set, so the driver runs forward only".to_owned());
        }
        let mut newer_flags = Vec::new();
        for name in NEWER_FLAGS.into_iter().filter(|name| !flags.is_default(name)) {
            let value = flags.text(name);
            if !value.parse().is_ok_and(f64::is_finite) {
                return Err(Error::input(format!("--{name} is {}", quoted(value))).help("give it a number"));
            }
            newer_flags.push((name, value.to_owned()));
        }
        let norm = Self {
            precision,
            mixed,
            batch: flags.size("batchsize", 1)?,
            channels: flags.size("in_channels", 1)?,
            layout: match flags.text("layout") {
                "" => Layout::Planar,
                word => Layout::parse(word, sizes.len())?,
            },
            sizes,
            spatial: switch("mode")?,
            saved: switch("save")?,
            running: switch("run")?,
            pass: match (forward, backward) {
                (2, _) => BatchNormPass::Inference,
                (0, true) => BatchNormPass::Backward,
                _ => BatchNormPass::Training,
            },
            newer_flags,
        };
        check_elements("input", norm.lengths().map(u64::from))?;
        Ok(norm)
    }

    pub(super) fn direction(&self) -> Direction {
        if self.pass == BatchNormPass::Backward { Direction::BackwardData } else { Direction::Forward }
    }

    fn lengths(&self) -> impl Iterator<Item = u32> {
        [self.batch, self.channels].into_iter().chain(self.sizes.iter().copied())
    }

    pub(super) fn flops(&self) -> f64 {
        8.0 * self.lengths().map(f64::from).product::<f64>()
    }

    pub(super) fn label(&self) -> String {
        let lengths: Vec<String> = self.lengths().map(|length| length.to_string()).collect();
        let pass = ["Trn", "Inf", "Bwd"][self.pass as usize];
        format!("bnorm-{}-{}-{pass}-{}", lengths.join("-"), self.precision.name(), self.layout.name(self.sizes.len()))
    }

    pub(super) fn arguments(&self) -> String {
        let statistics = if self.mixed { "fp32" } else { "" };
        let mut text = format!("bnorm{}{statistics} -n {} -c {}", self.precision.suffix(), self.batch, self.channels);
        for (flag, size) in ["D", "H", "W"][3 - self.sizes.len()..].iter().zip(&self.sizes) {
            text += &format!(" -{flag} {size}");
        }
        let pass = ["--forw 1 -b 0", "--forw 2 -b 0", "--forw 0 -b 1"][self.pass as usize];
        let [spatial, saved, running] = [self.spatial, self.saved, self.running].map(u8::from);
        text += &format!(" -m {spatial} {pass} -s {saved} -r {running}");
        if self.layout != Layout::Planar {
            text += &format!(" --layout {}", self.layout.name(self.sizes.len()));
        }
        self.newer_flags.iter().fold(text, |text, (name, value)| format!("{text} --{name} {value}"))
    }
}
