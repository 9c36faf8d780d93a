//! Crout's two updates of the row-packed copy, in register tiles: GEMM for the next panel's
//! columns, and GEMM and TRSM for the rows of U to its right.

use super::{MAX_LANES, RowPacked, TiledView, transpose_planar};
use crate::simd::{Isa, PackedArgMax, PlanarBroadcast, PlanarVector};
use gabbro_core::Scalar;
use std::ops::Range;

/// `N` rows of `V` vectors, in registers.
type Tile<I, T, const V: usize, const N: usize> = [[PlanarVector<I, T>; V]; N];

impl<I: Isa, T: Scalar, const P: usize> RowPacked<I, T, P> {
    /// A tile of A - L[.., k_range] U[k_range, ..]. The range ends at a multiple of 4.
    #[inline(always)]
    unsafe fn compute_tile<const V: usize, const N: usize>(
        self,
        (row, vector): (usize, usize),
        k_range: Range<usize>,
    ) -> Tile<I, T, V, N> {
        let (Range { mut start, end }, unroll) = (k_range, Self::LANES.min(4));
        let mut tile = [[PlanarVector::zero(); V]; N];
        let mut u = self.copy.offset_by(vector, start);
        // SAFETY: the copy has N rows of V vectors there; an iteration reads one vector of L.
        unsafe {
            while T::IS_COMPLEX && start % unroll != 0 && start < end {
                Self::subtract_outer_product(
                    &mut tile,
                    Self::real_ptr_at(self.copy, start, row),
                    u,
                );
                (start, u) = (start + 1, u.offset_by(0, 1));
            }
            for iteration in start / unroll..end / unroll {
                let l = Self::real_ptr_at(self.copy, iteration * unroll, row);
                unrolled!(k in 0..if Self::LANES < 4 { Self::LANES } else { 4 }, {
                    Self::subtract_outer_product(&mut tile, l.add(k * PlanarVector::<I, T>::STEP), u.offset_by(0, k));
                });
                u = u.offset_by(0, unroll);
            }
            unrolled!(i in 0..N, {
                for (v, sum) in tile[i].iter_mut().enumerate() {
                    *sum = (PlanarVector::load(self.copy.ptr_at(vector + v, row + i)) + *sum).optimization_barrier();
                }
            });
        }
        tile
    }

    /// Subtracts N entries of a column of L, from `l` on, times the first V vectors of `u`.
    #[inline(always)]
    unsafe fn subtract_outer_product<const V: usize, const N: usize>(
        tile: &mut Tile<I, T, V, N>,
        l: *const T::Real,
        u: TiledView<T>,
    ) {
        let mut x = tile[0];
        // SAFETY: the copy has those vectors, and `l` is the real part of the first of N entries.
        unsafe {
            for (v, x) in x.iter_mut().enumerate() {
                *x = PlanarVector::load(u.ptr_at(v, 0));
            }
            unrolled!(i in 0..N, {
                let l = PlanarBroadcast::new(Self::read(l.add(i * Self::LANES * T::PARTS)));
                for v in 0..V {
                    tile[i][v] = tile[i][v].sub_multiple(x[v], l).optimization_barrier();
                }
            });
        }
    }

    /// The vectors in a tile's row: as many as the registers hold.
    const TILE_VECTORS: usize = match PlanarVector::<I, T>::PLANAR {
        true => 1,
        false if T::IS_COMPLEX && !Self::TALL => 2,
        false => 3,
    };
    /// Whether a tile has 8 rows instead of 4.
    const TALL: bool = I::NR >= 8 && P == 8;

    /// The columns that are updated together.
    pub(super) const GROUP: usize = if P > Self::LANES { P } else { Self::TILE_VECTORS * P };

    /// A[j.., group] -= L[j.., ..j] U[..j, group] for a group at column j, if it is whole and more
    /// than a panel. Returns the first k that has not been applied.
    #[inline(always)]
    pub(super) unsafe fn update_group(self, Range { start: j, end }: Range<usize>) -> usize {
        if const { Self::GROUP == P } || j == 0 || end - j < Self::GROUP {
            return self.origin;
        }
        // SAFETY: the copy has `GROUP` columns from j on, which is `TILE_VECTORS` vectors.
        unsafe {
            match const { (Self::TILE_VECTORS, Self::TALL) } {
                (_, true) => self.update_tiles::<3, 8>(j),
                (2, _) => self.update_tiles::<2, 4>(j),
                _ => self.update_tiles::<3, 4>(j),
            }
        }
        j
    }

    #[inline(always)]
    unsafe fn update_tiles<const V: usize, const N: usize>(self, j: usize) {
        for row in (j / N..self.rows / N).map(|tile| N * tile) {
            // SAFETY: the copy has V vectors from column j on, and N divides j and `self.rows`.
            unsafe {
                let tile = self.compute_tile::<V, N>((row, j / P), self.origin..j);
                unrolled!(i in 0..N, { self.store(tile[i], (row + i, j / P)) });
            }
        }
    }

    #[inline(always)]
    unsafe fn store<const V: usize>(
        self,
        vectors: [PlanarVector<I, T>; V],
        (row, vector): (usize, usize),
    ) {
        for (v, pack) in vectors.iter().enumerate() {
            // SAFETY: the copy has V vectors from `vector` on in this row.
            unsafe { pack.store(self.copy.ptr_at(vector + v, row)) };
        }
    }

    /// Panel = A[j.., j..j + P] - L[j.., from..j] U[from..j, j..j + P]. Searches its first column.
    #[inline(always)]
    pub(super) unsafe fn update_panel(
        self,
        Range { start: from, end: j }: Range<usize>,
    ) -> PackedArgMax<I, T::Real> {
        let (mut row, mut search) = (j, PackedArgMax::new(PlanarVector::<I, T>::STEP));
        // SAFETY: the active rows are a multiple of P. A tile has 8 sums, to hide FMA latency.
        unsafe {
            if const { P == 4 && Self::LANES == 4 && !PlanarVector::<I, T>::PLANAR } {
                while row + 8 <= self.rows {
                    row += self.update_tile::<1, 8>(from..j, row, &mut search);
                }
            }
            while row < self.rows {
                row += if const { P > Self::LANES } {
                    self.update_tile::<2, P>(from..j, row, &mut search)
                } else {
                    self.update_tile::<1, P>(from..j, row, &mut search)
                };
            }
        }
        search
    }

    /// Updates `N` rows of the panel, which is `V` vectors wide. Returns `N`.
    #[inline(always)]
    unsafe fn update_tile<const V: usize, const N: usize>(
        self,
        k_range: Range<usize>,
        first: usize,
        search: &mut PackedArgMax<I, T::Real>,
    ) -> usize {
        let (lanes, j) = (Self::LANES, k_range.end);
        // SAFETY: `j <= first` and `first + N <= self.rows`.
        unsafe {
            let rows = self.compute_tile::<V, N>((first, j / lanes), k_range);
            for group in 0..N / lanes {
                let to = self.panel.offset_by((first - j) / lanes + group, 0);
                #[expect(clippy::needless_range_loop, reason = "also a column index")]
                for vector in 0..V {
                    let mut square = [PlanarVector::zero(); MAX_LANES];
                    unrolled!(i in 0..PlanarVector::<I, T>::LANES, { square[i] = rows[group * lanes + i][vector]; });
                    transpose_planar(&mut square);
                    unrolled!(k in 0..PlanarVector::<I, T>::LANES, { square[k].store(to.ptr_at(0, vector * lanes + k)); });
                    if vector == 0 {
                        search.update(square[0].abs1());
                    }
                }
            }
        }
        N
    }

    /// Solves for these rows and columns of U, to which k < `from` has been applied.
    #[inline(always)]
    pub(super) unsafe fn update_rows(self, from: usize, rows: Range<usize>, columns: Range<usize>) {
        let (mut vector, end) = (columns.start / Self::LANES, columns.end / Self::LANES);
        while vector < end {
            // SAFETY: each branch takes at most `end - vector` vectors.
            vector += unsafe {
                match end - vector {
                    3 | 5.. if const { Self::TILE_VECTORS >= 3 } => {
                        self.solve_tiles::<3>(from, rows.clone(), vector)
                    }
                    2.. if const { Self::TILE_VECTORS >= 2 } => {
                        self.solve_tiles::<2>(from, rows.clone(), vector)
                    }
                    _ => self.solve_tiles::<1>(from, rows.clone(), vector),
                }
            };
        }
    }

    /// Solves for `V` vectors of `rows`. Returns `V`.
    #[inline(always)]
    unsafe fn solve_tiles<const V: usize>(
        self,
        from: usize,
        rows: Range<usize>,
        first: usize,
    ) -> usize {
        // SAFETY: `rows` is whole panels, and N divides P.
        unsafe {
            if const { Self::TALL } {
                self.solve_tiles_of::<V, 8>(from, rows, first)
            } else {
                self.solve_tiles_of::<V, 4>(from, rows, first)
            }
        }
        V
    }

    #[inline(always)]
    unsafe fn solve_tiles_of<const V: usize, const N: usize>(
        self,
        from: usize,
        rows: Range<usize>,
        first: usize,
    ) {
        for row in (rows.start / N..rows.end / N).map(|tile| N * tile) {
            // SAFETY: the copy has N rows from `row` on, with V vectors from `first` on.
            unsafe {
                let mut tile = self.compute_tile::<V, N>((row, first), from..row);
                unrolled!(i in 0..N, {
                    unrolled!(k, N, {
                        if k < i {
                            let known = tile[k];
                            let l = PlanarBroadcast::new(Self::read(Self::real_ptr_at(self.copy, row + k, row + i)));
                            for v in 0..V {
                                tile[i][v] = tile[i][v].sub_rounded_multiple(known[v], l).optimization_barrier();
                            }
                        }
                    }, 0 1 2 3 4 5 6);
                    self.store(tile[i], (row + i, first));
                });
            }
        }
    }
}
