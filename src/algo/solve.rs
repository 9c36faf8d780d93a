//! Solving with LU factors.

use crate::core::{Direction, Mat, Op, Pivots, Result, Scalar, Side, Space, Triangle, ZeroPivot};
use crate::traits::Blas;

/// B = inv(op(A)) B, where P A = L U. Without pivots, P = I.
pub fn solve<T: Scalar, D: Blas<T>>(
    device: &D,
    op: Op,
    lu: Mat<T, D::Space>,
    pivots: Option<Pivots>,
    b: Mat<T, D::Space>,
) -> Result<()> {
    solve_from_side(device, (Side::Left, op), [lu.unit_lower(), lu.upper()], pivots, b)
}

/// Like `solve` on the left. On the right, `factors` and `b` are the transposes of [L, U] and B.
#[inline]
pub fn solve_from_side<T: Scalar, D: Blas<T>>(
    device: &D,
    (side, op): (Side, Op),
    factors: [Triangle<T, D::Space>; 2],
    pivots: Option<Pivots>,
    b: Mat<T, D::Space>,
) -> Result<()> {
    let ([first, second], direction) = order_factors(op, factors);
    solve_with(device, (side, direction), pivots, b, || {
        device.trsm(side, first, b)?;
        device.trsm(side, second, b)
    })
}

/// Runs `solve_triangles` after forward swaps of B, or before backward ones.
#[inline(always)]
pub fn solve_with<T: Scalar, D: Blas<T>>(
    device: &D,
    (side, direction): (Side, Direction),
    pivots: Option<Pivots>,
    b: Mat<T, D::Space>,
    solve_triangles: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let permute = |when| match pivots.filter(|_| when == direction) {
        Some(pivots) if side == Side::Left => device.swap_rows(b, pivots, direction),
        Some(pivots) => device.swap_columns(b, pivots, direction),
        None => Ok(()),
    };
    permute(Direction::Forward)?;
    solve_triangles()?;
    permute(Direction::Backward)
}

/// The two triangular solves for op(A), in order. Forward swaps precede them; backward ones follow.
#[inline(always)]
pub fn order_factors<T: Copy, S: Space>(
    op: Op,
    [l, u]: [Triangle<'_, T, S>; 2],
) -> ([Triangle<'_, T, S>; 2], Direction) {
    if op == Op::NoTrans {
        ([l, u], Direction::Forward)
    } else {
        ([u.with(op), l.with(op)], Direction::Backward)
    }
}

/// The second half of gesv, given the result of getrf.
#[inline(always)]
pub fn solve_unless_singular(zero_pivot: ZeroPivot, solve: impl FnOnce()) -> ZeroPivot {
    if zero_pivot.is_none() {
        solve();
    }
    zero_pivot
}

/// Solves L U X = these columns of the identity, which `x` holds, without working on the zeros
/// above their diagonal. Swapping the columns of the whole X backward then gives inv(A).
pub fn solve_for_identity<T: Scalar, D: Blas<T>>(
    device: &D,
    lu: Mat<T, D::Space>,
    first_column: usize,
    x: Mat<T, D::Space>,
) -> Result<()> {
    device.trsm(
        Side::Left,
        lu.block(first_column.., first_column..).unit_lower(),
        x.block(first_column.., ..),
    )?;
    device.trsm(Side::Left, lu.upper(), x)
}
