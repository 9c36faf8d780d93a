//! The small traits that the algorithms and the back ends share.

pub mod batch;
mod blas;
mod gpu;
mod grid;
mod panel;
pub mod panel_metadata;
mod refine;
mod steps;
mod vector;

pub use crate::core::{Candidate, PivotExchange, SelectedPivot};
pub use blas::Blas;
pub use gpu::{
    Event, Gpu, LaunchPolicy, MAX_GPUS, Memory, MemoryKind, Stream, Workspace, device_ld,
};
pub use grid::{
    Grid, IndexedRows, MAX_MESSAGE_BYTES, Packed, RankCpu, RankPanels, Request, RowBlocks, Tag,
    Transport,
};
pub use panel::CroutPanel;
pub use refine::{DemotionStatus, Refine};
pub use steps::{BlockedSteps, HostLu, UpdateKind};
pub use vector::{RawVector, VectorOperation};
