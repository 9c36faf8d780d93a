//! Scatters a matrix to the ranks and gathers it, without the library's index arithmetic.

use crate::support::{Matrix, scalar};
use gabbro::algo::block_cyclic::DistMatrix;
use gabbro::core::Scalar;
use gabbro::driver::distributed::Submatrix;
use gabbro::traits::Grid;

/// The entries outside the submatrix, which must not change.
const SENTINEL: f64 = -77.0;
/// The rows and columns of the whole matrix that follow the submatrix.
const MARGIN: usize = 3;

/// Each pair is for the rows and for the columns.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub grid: (usize, usize),
    pub block: [usize; 2],
    pub source: [usize; 2],
    pub origin: [usize; 2],
}

impl Layout {
    pub fn new(grid: (usize, usize), block: usize) -> Self {
        Self { grid, block: [block; 2], source: [0; 2], origin: [0; 2] }
    }

    /// With a random source process, and a submatrix that starts at a random block.
    pub fn random(grid: (usize, usize), block: usize, rng: &mut fastrand::Rng) -> Self {
        let (source, origin) =
            ([grid.0, grid.1].map(|n| rng.usize(..n)), [(); 2].map(|()| block * rng.usize(..3)));
        Self { source, origin, ..Self::new(grid, block) }
    }

    /// For each of a rank's rows or columns, its index in the submatrix, or `None` outside it.
    pub fn local_indices(&self, rank: usize, dim: usize, len: usize) -> Vec<Option<usize>> {
        let (count, process) =
            [(self.grid.0, rank / self.grid.1), (self.grid.1, rank % self.grid.1)][dim];
        (0..self.origin[dim] + len + MARGIN)
            .filter(|i| (i / self.block[dim] + self.source[dim]) % count == process)
            .map(|i| i.checked_sub(self.origin[dim]).filter(|&i| i < len))
            .collect()
    }

    pub fn scatter<T: Scalar>(&self, a: &Matrix<T>, grid: Grid) -> Matrix<T> {
        let rank = grid.my_row * grid.cols + grid.my_col;
        let (rows, cols) =
            (self.local_indices(rank, 0, a.rows), self.local_indices(rank, 1, a.cols));
        let entry = |i: usize, j: usize| {
            rows[i].zip(cols[j]).map_or(scalar(SENTINEL, 0.0), |index| a[index])
        };
        Matrix::from_fn(rows.len(), cols.len(), entry)
    }

    /// Also checks that nothing around the submatrix has changed.
    pub fn gather<'a, T: Scalar>(
        &self,
        shape: &Matrix<T>,
        locals: impl Iterator<Item = &'a Matrix<T>>,
    ) -> Matrix<T> {
        let mut whole = shape.clone();
        for (rank, local) in locals.enumerate() {
            local.assert_padding_untouched();
            let (rows, cols) =
                (self.local_indices(rank, 0, shape.rows), self.local_indices(rank, 1, shape.cols));
            for (i, j) in (0..local.rows).flat_map(|i| (0..local.cols).map(move |j| (i, j))) {
                match rows[i].zip(cols[j]) {
                    Some(index) => whole[index] = local[(i, j)],
                    None => assert_eq!(local[(i, j)], scalar(SENTINEL, 0.0), "{self:?}"),
                }
            }
        }
        whole
    }

    /// A view of `local`, which was scattered from `whole`.
    pub fn view<'a, T: Scalar>(
        &self,
        whole: &Matrix<T>,
        local: &'a mut Matrix<T>,
        grid: Grid,
    ) -> DistMatrix<'a, T> {
        // SAFETY: `local` has this layout, and is borrowed for as long as the view.
        unsafe { self.arguments(whole, local).to_matrix(grid) }.unwrap()
    }

    /// The arguments for `local`, which was scattered from `whole`. They are numbered like getrf's.
    pub fn arguments<T: Scalar>(&self, whole: &Matrix<T>, local: &mut Matrix<T>) -> Submatrix<T> {
        let Self { block, source, origin, .. } = *self;
        let size = [origin[0] + whole.rows + MARGIN, origin[1] + whole.cols + MARGIN];
        let entries = [1, 0, size[0], size[1], block[0], block[1], source[0], source[1], local.ld];
        Submatrix {
            shape: [(whole.rows as i32, 1), (whole.cols as i32, 2)],
            data: local.data.as_mut_ptr(),
            start: origin.map(|origin| origin as i32 + 1),
            descriptor: entries.map(|entry| entry as i32),
            argument: 6,
        }
    }
}
