//! A copy of the baselines with the golden versions that runs need, for nodes that have no store.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Home;
use crate::error::Result;
use crate::files;
use crate::run::baselines;

impl Home {
    /// Makes `folder` serve as `--baselines` to a run with this `--golden`, whichever target it turns out to have.
    /// A refresh or a promotion while the run is queued then changes nothing for it.
    pub fn snapshot(&self, folder: &Path, choice: Option<Option<u32>>) -> Result<()> {
        let copy = Self { baselines: folder.to_owned(), ..self.clone() };
        let mut targets = BTreeSet::from_iter(baselines::targets(&self.baselines));
        for target in &targets {
            let (from, to) = (baselines::path(&self.baselines, target), baselines::path(folder, target));
            files::write(&to, fs::read(&from).map_err(|e| files::read_error(&from, &e))?)?;
        }
        match self.versions() {
            Ok(versions) => targets.extend(versions.into_iter().map(|about| about.target)),
            // A baseline carries its own version, so only a version that was asked for can need the store.
            Err(error) if choice.flatten().is_some() => return Err(error),
            Err(_) => {}
        }
        for target in &targets {
            // A fault of one target's is for the run on that target to report.
            let baseline = baselines::load(folder, target).ok().flatten();
            if let Some(golden) = self.resolve(target, choice, baseline.as_ref()).ok().filter(|it| it.about.version > 0)
            {
                files::write(&copy.carried_path(target, golden.about.version), golden.to_json())?;
            }
        }
        Ok(())
    }
}
