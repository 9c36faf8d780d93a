//! Matrices from applications, read from the `.mtx` files in the directory `MATRIX_DIRECTORY`.

use super::subjects::open_library;
use crate::support::{
    Matrix, OPENBLAS, Routines, assert_contract, assert_forward_errors_of, scalar,
};
use fastrand::Rng;
use gabbro::core::{C64, Scalar};
use std::fs::{read_dir, read_to_string};

/// Parses a general matrix in Matrix Market's coordinate format. A pattern's entries are 1.
fn parse_matrix<T: Scalar>(text: &str) -> Matrix<T> {
    let header = text.lines().next().unwrap();
    assert!(header.contains("coordinate") && header.contains("general"), "unsupported: {header}");
    let parse_line =
        |line: &str| line.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let mut lines = text.lines().filter(|line| !line.starts_with('%')).map(parse_line);
    let shape: Vec<f64> = lines.next().unwrap();
    let mut a = Matrix::from_fn(shape[0] as usize, shape[1] as usize, |_, _| T::ZERO);
    for fields in lines {
        let entry = scalar(*fields.get(2).unwrap_or(&1.0), *fields.get(3).unwrap_or(&0.0));
        a[(fields[0] as usize - 1, fields[1] as usize - 1)] += entry;
    }
    a
}

fn assert_accurate<T: Scalar>(a: &Matrix<T>, name: &str) {
    let library = open_library();
    assert_contract(a, &library.getrf(a).unwrap(), name);
    if OPENBLAS.getrf(a).unwrap().first_zero_pivot.is_some() {
        return println!("{name} is singular");
    }
    // The solution is all ones, so each seed scales the columns instead.
    assert_forward_errors_of(&[&library], name, |seed| {
        let mut rng = Rng::with_seed(seed);
        let scales: Vec<T> = (0..a.cols).map(|_| scalar(1.0 + rng.f64(), 0.0)).collect();
        Matrix::from_fn(a.rows, a.cols, |i, j| a[(i, j)] * scales[j])
    });
}

#[test]
#[ignore = "needs MATRIX_DIRECTORY"]
fn matrices_keep_the_contract() {
    let directory = std::env::var_os("MATRIX_DIRECTORY").expect("MATRIX_DIRECTORY is set");
    let mut paths: Vec<_> =
        read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mtx"));
    assert!(!paths.is_empty(), "MATRIX_DIRECTORY has no .mtx file");
    for path in paths {
        let (text, name) = (read_to_string(&path).unwrap(), path.display().to_string());
        if text.lines().next().unwrap().contains("complex") {
            assert_accurate(&parse_matrix::<C64>(&text), &name);
        } else {
            assert_accurate(&parse_matrix::<f64>(&text), &name);
        }
    }
}
