//! Large complex GEMM by 3M. Badly scaled rows of A and columns of B get the conventional kernel.

use super::Cpu;
use crate::core::{Buffer, Scalar};
use arrayvec::ArrayVec;
use gabbro_kernels::{Gemm3mArgs, GemmArgs, Kernels, Pack3mArgs, pack_3m};
use std::ops::Range;

/// The maximum number of columns of B that are packed at a time.
pub const NC: usize = 960;
const MAX_TILES: usize = 64;

pub struct Gemm3m<T: Scalar> {
    kernels: &'static Kernels<T>,
    /// A's tiles, then B's groups.
    scratch: Buffer<T::Real>,
    a_len: usize,
    /// The column at which each packed group starts.
    groups: ArrayVec<u16, { NC / 5 }>,
}

impl<T: Scalar> Gemm3m<T> {
    /// `None` unless the problem is complex and large enough to gain, and there is memory.
    #[inline]
    pub fn new(cpu: &Cpu, args: &GemmArgs<T>) -> Option<Self> {
        let (kernels, side) = (cpu.kernels::<T>(), args.rows.min(args.cols));
        let is_large = args.k_len >= cpu.tuning.min_3m_k && side >= cpu.tuning.min_3m_side;
        (T::IS_COMPLEX && is_large && !cpu.strict).then_some(())?;
        let b_len = args.cols.min(NC) * pack_3m::COMPONENTS * pack_3m::column_len::<T>();
        let a_len = cpu.tuning.a_block_bytes / size_of::<T::Real>();
        let scratch = Buffer::new(a_len + b_len).ok()?;
        Some(Self { kernels, scratch, a_len, groups: ArrayVec::new() })
    }

    fn mr(&self) -> usize {
        2 * T::PARTS * self.kernels.lanes
    }

    /// The rows of A that `update` takes at a time.
    pub fn get_mc(&self, k_len: usize) -> usize {
        (self.a_len / pack_3m::tile_len::<T>(self.kernels.lanes, k_len)).min(MAX_TILES) * self.mr()
    }

    fn get_buffers(&mut self) -> (*mut T::Real, *mut T::Real) {
        let a = self.scratch.as_mut_slice().as_mut_ptr();
        (a, a.wrapping_add(self.a_len))
    }

    /// Packs B. Returns whether enough of it is well scaled.
    ///
    /// # Safety
    /// B exists, with k <= `MAX_K` and n at most `NC` and the n that `new` was given.
    pub unsafe fn pack_b(&mut self, args: &GemmArgs<T>) -> bool {
        let (width, scratch) = (pack_3m::nr_3m(self.kernels.nr), self.get_buffers().1);
        let (k_len, mut rejected) = (args.k_len - args.k_len % pack_3m::K_MULTIPLE, 0);
        self.groups.clear();
        for column in (0..args.cols / width).map(|group| group * width) {
            let before =
                self.groups.len() * width * pack_3m::COMPONENTS * pack_3m::column_len::<T>();
            let (from, to) = (args.b.offset_by(0, column), scratch.wrapping_add(before));
            let pack_args = Pack3mArgs { from, to, k_len };
            // SAFETY: B has `width` columns from `column` on, and `scratch` holds all groups.
            if k_len > 0 && unsafe { (self.kernels.pack_b_3m)(&pack_args) }.is_some() {
                self.groups.push(column as u16);
            } else {
                rejected += 1;
                if rejected > 2 + self.groups.len() / 2 {
                    return false;
                }
            }
        }
        !self.groups.is_empty()
    }

    /// # Safety
    /// The matrices exist, B is the one that `pack_b` packed, and m is at most `get_mc`.
    pub unsafe fn update(&mut self, args: &GemmArgs<T>) {
        let (kernels, (a, b)) = (self.kernels, self.get_buffers());
        let (vectors, k_len) = (2 * T::PARTS, args.k_len - args.k_len % pack_3m::K_MULTIPLE);
        let mut tiles = ArrayVec::<u16, MAX_TILES>::new();
        // SAFETY: each call gets a block of `args`, and `scratch` holds the tiles of `get_mc` rows.
        unsafe {
            for vector in (0..args.rows / self.mr()).map(|tile| tile * vectors) {
                let to = a.add(tiles.len() * pack_3m::tile_len::<T>(kernels.lanes, k_len));
                if (kernels.pack_a_3m)(&Pack3mArgs { from: args.a.offset_by(vector, 0), to, k_len })
                    .is_some()
                {
                    tiles.push(vector as u16);
                }
            }
            let packed = Gemm3mArgs { a: (a, &tiles), b: (b, &self.groups), c: args.c, k_len };
            (kernels.gemm_3m)(&packed);
            let update_conventionally = |vectors: &Range<usize>, columns, k_range| {
                let rows =
                    vectors.start * kernels.lanes..args.rows.min(vectors.end * kernels.lanes);
                (kernels.gemm)(&args.block(kernels.lanes, rows, columns, k_range));
            };
            let (all, width) = (args.rows.div_ceil(kernels.lanes), pack_3m::nr_3m(kernels.nr));
            let mut accepted_from = 0;
            for rejected in find_gaps(&tiles, vectors, all).chain(std::iter::once(all..all)) {
                if accepted_from < rejected.start {
                    find_gaps(&self.groups, width, args.cols).for_each(|columns| {
                        update_conventionally(&(accepted_from..rejected.start), columns, 0..k_len)
                    });
                }
                if !rejected.is_empty() {
                    update_conventionally(&rejected, 0..args.cols, 0..k_len);
                }
                accepted_from = rejected.end;
            }
            if k_len < args.k_len {
                update_conventionally(&(0..all), 0..args.cols, k_len..args.k_len);
            }
        }
    }
}

/// The ranges below `end` that the chunks of `size` at `starts` do not cover.
fn find_gaps(starts: &[u16], size: usize, end: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = starts.iter().map(|&start| usize::from(start));
    let ends = std::iter::once(0).chain(starts.clone().map(move |start| start + size));
    ends.zip(starts.chain([end])).map(|(from, to)| from..to).filter(|gap| !gap.is_empty())
}
