//! Operation counts.

/// The multiply-adds that factoring a `rows` x `cols` matrix takes, to leading order.
#[inline]
pub fn multiply_adds(rows: usize, cols: usize) -> f64 {
    let (m, n, k) = (rows as f64, cols as f64, rows.min(cols) as f64);
    k * (m * n - k * (m + n) / 2.0 + k * k / 3.0)
}
