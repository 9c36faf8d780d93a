//! The process around Gabbro: its settings, log, loaded libraries, CPUs and thread runtimes.

pub(crate) mod call_counts;
pub mod loader;
pub(crate) mod log;
pub(crate) mod progress;
pub mod settings;
mod stderr;
pub mod thread_limit;
pub(crate) mod threading;
pub(crate) mod topology;

pub use settings::settings;
