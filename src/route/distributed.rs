//! Selects the panel width and the process grid of the distributed LU.

use super::gpu;
use crate::algo::block_cyclic::{BlockCyclic1D, DistMatrix};
use crate::algo::distributed::Blocking;
use crate::tuning::mpi::{
    CHUNK_COLUMNS, MAX_GEMV_NRHS, MAX_PANEL_WIDTH, MAX_TRANSPOSED_BYTES, MAX_TRANSPOSED_COPY_BYTES,
    MIN_NARROW_WIDTH, PANEL_WIDTHS, SOLVE_WIDTHS,
};

fn get_width(table: &[(usize, usize)], order: usize) -> usize {
    table.iter().find(|&&(limit, _)| order <= limit).map_or(MAX_PANEL_WIDTH, |&(_, width)| width)
}

/// Depends only on values that are equal on all ranks.
pub fn select_blocking(rows: &BlockCyclic1D, cols: &BlockCyclic1D, any_gpu: bool) -> Blocking {
    let on_cpu = get_width(&PANEL_WIDTHS, rows.len.min(cols.len));
    let preferred = if any_gpu { gpu::panel_width(rows.len, cols.len) } else { on_cpu };
    // A panel that is one block needs no gather, which matters most for a small matrix.
    let min_width = if preferred <= 96 { preferred / 2 } else { preferred * 3 / 4 };
    let uses_nb = cols.nprocs > 1 && (min_width..=preferred).contains(&cols.nb);
    let width = if uses_nb { cols.nb } else { preferred };
    Blocking {
        width,
        chunk_columns: if any_gpu { usize::MAX } else { CHUNK_COLUMNS },
        has_gpus: any_gpu,
    }
}

/// For a solve with existing factors, or with `nrhs` = n for their inversion.
pub fn select_solve_blocking(cols: &BlockCyclic1D, nrhs: usize) -> Blocking {
    let mut width = get_width(&SOLVE_WIDTHS, cols.len);
    if nrhs <= MAX_GEMV_NRHS || (cols.nprocs > 1 && nrhs <= width / 2) {
        // A panel that is one block has one owner, so its diagonal block is not sent.
        width = nrhs.max(MIN_NARROW_WIDTH).next_multiple_of(cols.nb).min(MAX_PANEL_WIDTH);
    }
    Blocking { width, chunk_columns: CHUNK_COLUMNS, has_gpus: false }
}

/// Whether a matrix on P x 1 ranks is factored on 1 x P. That saves n allreduces, and costs two
/// copies of m n / P entries.
pub fn should_transpose_grid<T>(a: &DistMatrix<T>) -> bool {
    let (m, n, ranks) = (a.rows.len, a.cols.len, a.rows.nprocs);
    // A tall matrix has too few panels to distribute, and short blocks are slow to copy.
    let is_suitable = a.cols.nprocs == 1 && m <= 2 * n && a.rows.nb >= 8;
    let is_small = m.max(n) * size_of::<T>() <= ranks * MAX_TRANSPOSED_BYTES
        && m * n * size_of::<T>() <= ranks * MAX_TRANSPOSED_COPY_BYTES;
    is_suitable && is_small && (2..=8).contains(&ranks)
}
