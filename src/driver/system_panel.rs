//! Panels factored by the system LAPACK.

use crate::backend::lapack::SystemLapack;
use crate::core::{Mat, Once, Pivots, Scalar, ZeroPivot};
use crate::route::cpu;
use crate::runtime::log::{self, Call};
use crate::runtime::settings::{PanelEngine, settings};

/// Factors the panel if `GABBRO_PANEL=lapack`. With `None`, it is left for our own engine.
pub fn try_factor<T: Scalar>(panel: Mat<T>, pivots: Option<Pivots>) -> Option<ZeroPivot> {
    let lapack = (settings().panel == PanelEngine::Lapack).then(get_lapack)??;
    let call = Call::start();
    let zero = lapack.factor(cpu(), panel, pivots?)?;
    call.finish::<T>("?getrf2", "lapack", &[("m", panel.rows()), ("n", panel.cols())]);
    Some(zero)
}

/// Loads the system LAPACK on first use, or reports once why there is none.
fn get_lapack() -> Option<&'static SystemLapack> {
    static LAPACK: Once<Option<SystemLapack>> = Once::new();
    LAPACK.get_or_init(open_lapack).as_ref()
}

fn open_lapack() -> Option<SystemLapack> {
    let chosen = settings().lapack().and_then(|path| {
        let shown = path.to_bytes().escape_ascii();
        SystemLapack::open(path)
            .inspect_err(|why| log::warn(format_args!("ignoring GABBRO_LAPACK=\"{shown}\": {why}")))
            .ok()
    });
    match chosen.map_or_else(SystemLapack::find, Ok) {
        Ok(lapack) => {
            let bits = lapack.integer_bits();
            lapack.with_path(|path| {
                let path = path.to_bytes().escape_ascii();
                log::note(format_args!("system LAPACK: {path}, {bits}-bit integers"));
            });
            Some(lapack)
        }
        Err(why) => {
            log::warn(format_args!("using our own panels, not a system LAPACK: {why}"));
            None
        }
    }
}
