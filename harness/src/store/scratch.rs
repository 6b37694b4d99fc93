//! Empty stores for tests, so that one test body runs on both engines.

use std::path::Path;

use super::{Location, Store};

/// A place with no store in it yet. It is removed when this is dropped.
pub struct Scratch {
    pub location: Location,
    _folder: Option<tempfile::TempDir>,
    /// The rig's own database, and the one made beside it.
    server: Option<(Store, String)>,
}

impl Scratch {
    pub fn sqlite() -> Self {
        let folder = tempfile::Builder::new().prefix("a store?%41#").tempdir().unwrap();
        Self { location: Location::new(None, folder.path(), |_| None).unwrap(), _folder: Some(folder), server: None }
    }

    pub fn mysql() -> Self {
        let url = std::env::var("RIG_MYSQL_URL").expect("this test needs RIG_MYSQL_URL; .ci/run sets it");
        let locate = |url: &str| Location::new(Some(url), Path::new(""), |_| None).unwrap();
        let (server, database) = (Store::open(&locate(&url)).unwrap(), format!("perf_{}", fastrand::u64(..)));
        server.connected(|sql| sql.script(&format!("CREATE DATABASE {database}"))).unwrap();
        let location = locate(&format!("{}/{database}", url.rsplit_once('/').unwrap().0));
        Self { location, _folder: None, server: Some((server, database)) }
    }

    pub fn open(&self) -> Store {
        Store::open(&self.location).unwrap()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some((server, database)) = &self.server {
            let _ = server.connected(|sql| sql.script(&format!("DROP DATABASE {database}")));
        }
    }
}

/// Makes a test for each engine of each `fn name(&Scratch)`.
macro_rules! on_both_engines {
    ($($body:ident),* $(,)?) => {$(
        mod $body {
            use $crate::store::scratch::Scratch;

            #[test]
            fn sqlite() {
                super::$body(&Scratch::sqlite());
            }

            #[test]
            #[ignore = "needs RIG_MYSQL_URL"]
            fn mysql() {
                super::$body(&Scratch::mysql());
            }
        }
    )*};
}
pub(crate) use on_both_engines;
