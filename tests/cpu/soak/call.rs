//! Encodes a case's arguments in its calling convention, and makes the call.

use super::case::{BatchItem, Case, StoredMatrix};
use super::signatures::{Argument, Convention, Routine, Signature};
use fastrand::Rng;
use gabbro::backend::cpu::Cpu;
use gabbro::core::{Mat, Norm, Pivots, Scalar};
use gabbro::driver;
use gabbro::runtime::loader::Symbol;

/// Holds an integer or a pointer. A C function ignores the arguments beyond its own.
type Word = usize;
const MAX_ARGUMENTS: usize = 18;

/// A batch of solves or inverses may come without `info`, and lange checks no argument.
pub fn can_invalidate_argument(signature: &Signature, name: &str) -> bool {
    let always_legal = ["info", "iter", "one", "nb", "queue", "dipiv", "rwork", "_"];
    let is_optional = match signature.routine {
        // gbtrs reads no pivot if `kl` is 0.
        Routine::Getrs if signature.find("kl").is_some() => name == "ipiv",
        Routine::Getrs | Routine::Getri => name == "infos",
        Routine::Gecon => name == "work" && signature.convention == Convention::Lapacke,
        routine => routine == Routine::Lange,
    };
    !always_legal.contains(&name) && !is_optional
}

/// The words of a call, and the memory that they point to.
pub struct ArgumentWords {
    words: [Word; MAX_ARGUMENTS],
    /// The register of a real argument by value. A `float` is in its low half.
    real: f64,
    buffers: Vec<Vec<u64>>,
}

impl ArgumentWords {
    pub fn new<T: Scalar>(case: &Case<T>, rng: &mut Rng) -> Self {
        let mut this = Self { words: [0; _], real: 0.0, buffers: Vec::new() };
        let mut word_count = 0;
        for &argument in &case.signature.arguments {
            let is_this_argument = |illegal: Argument| {
                (illegal.name, illegal.number) == (argument.name, argument.number)
            };
            let word = this.encode_argument(
                case,
                argument,
                case.invalid_argument.is_some_and(is_this_argument),
                rng,
            );
            if argument.name != "anorm" || case.signature.convention == Convention::Lapack {
                this.words[word_count] = word;
                word_count += 1;
            }
        }
        this
    }

    fn store<X: bytemuck::Pod>(&mut self, items: &[X]) -> Word {
        let mut copy = vec![0; size_of_val(items).div_ceil(8)];
        bytemuck::cast_slice_mut(&mut copy)[..items.len()].copy_from_slice(items);
        self.buffers.push(copy);
        self.buffers.last_mut().unwrap().as_mut_ptr() as Word
    }

    fn encode_argument<T: Scalar>(
        &mut self,
        case: &Case<T>,
        argument: Argument,
        is_invalid: bool,
        rng: &mut Rng,
    ) -> Word {
        let signature = &case.signature;
        let by_reference =
            matches!(signature.convention, Convention::Lapack | Convention::MagmaFortran);
        match get_argument_value(case, argument.name, is_invalid, rng) {
            Value::Integers(values) if by_reference || signature.name_contains("vbatched") => {
                self.store(&signature.encode_integers(values))
            }
            Value::Integer(scalar_value) if by_reference => {
                self.store(&signature.encode_integers([scalar_value]))
            }
            Value::Integers(values) => values[0] as Word,
            Value::Integer(scalar_value) => scalar_value as Word,
            Value::Pointers(values)
                if signature.name_contains("batched") || argument.name == "local_matrices" =>
            {
                self.store(&values)
            }
            Value::Pointers(values) if by_reference && argument.on_device => self.store(&values),
            Value::Pointers(values) => values[0],
            Value::Real(value) => {
                let is_single = size_of::<T::Real>() == 4;
                let bits =
                    if is_single { (value as f32).to_bits().into() } else { value.to_bits() };
                self.real = f64::from_bits(bits);
                self.store(&[bits])
            }
            Value::Word(word) => word,
            Value::Zeros => self.store(&[0_u64; 2]),
        }
    }

    /// The result, if the routine has one.
    ///
    /// # Safety
    /// `function` is the export named by the signature of the case that `self` encodes, and that
    /// case is still alive.
    pub unsafe fn call<R>(&self, function: Symbol) -> R {
        macro_rules! call_with {
            ($($k:literal)*) => {{
                type Function<R> = unsafe extern "C" fn($(call_with!(@word $k)),*, f64) -> R;
                // SAFETY: `function` takes at most `MAX_ARGUMENTS` integers and pointers, and the
                // first words are its arguments.
                unsafe { function.cast::<Function<R>>()($(self.words[$k]),*, self.real) }
            }};
            (@word $k:literal) => { Word };
        }
        call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17)
    }
}

enum Value {
    Integer(i64),
    /// One for each batch item.
    Integers(Vec<i64>),
    Pointers(Vec<Word>),
    Real(f64),
    /// Passed as it is in every convention.
    Word(Word),
    /// The address of a zero, or of two null queues.
    Zeros,
}

fn get_argument_value<T: Scalar>(
    case: &Case<T>,
    name: &str,
    is_invalid: bool,
    rng: &mut Rng,
) -> Value {
    let (signature, items) = (&case.signature, &case.items);
    // Where each item has its own argument, only one is made invalid.
    let invalid_index = rng.usize(..items.len());
    let sizes = |select: &dyn Fn(&BatchItem<T>) -> (usize, i64)| {
        let size = |(k, item)| match select(item) {
            (_, illegal)
                if is_invalid && (k == invalid_index || !signature.name_contains("vbatched")) =>
            {
                illegal
            }
            (legal, _) => legal as i64,
        };
        Value::Integers(items.iter().enumerate().map(size).collect())
    };
    let leading = |matrix: &StoredMatrix| (matrix.ld, matrix.min_leading_dimension() as i64 - 1);
    let pointers = |select: &dyn Fn(&BatchItem<T>) -> *mut u8| {
        let pointer =
            |(k, item)| if is_invalid && k == invalid_index { 0 } else { select(item) as Word };
        Value::Pointers(items.iter().enumerate().map(pointer).collect())
    };
    let select_integer =
        |legal: i64, illegal| Value::Integer(if is_invalid { illegal } else { legal });
    let is_magma = signature.convention == Convention::Magma;
    match name {
        "m" => sizes(&|item| (item.original.rows, -1)),
        "n" => sizes(&|item| (item.original.cols, i32::MIN.into())),
        "nrhs" => sizes(&|item| (item.b.shape.1, -3)),
        "kl" => select_integer(case.band.unwrap().kl as i64, -1),
        "ku" => select_integer(case.band.unwrap().ku as i64, -2),
        "norm" => {
            let letters: &[u8] = match case.norm {
                Norm::One => b"1Oo",
                Norm::Infinity => b"Ii",
                Norm::Max => b"Mm",
                Norm::Frobenius => b"FfEe",
            };
            select_integer(letters[rng.usize(..letters.len())].into(), b'M'.into())
        }
        "anorm" => Value::Real(if is_invalid { -1.0 } else { 1.0 }),
        "lda" => sizes(&|item| leading(&item.a)),
        "ldb" => sizes(&|item| leading(&item.b)),
        "ldx" => sizes(&|item| leading(&item.x)),
        "A" | "local_matrices" => pointers(&|item| item.a.array.ptr),
        "B" => pointers(&|item| item.b.array.ptr),
        "X" => pointers(&|item| item.x.array.ptr),
        "ipiv" if is_invalid && items[0].factors.is_some() && rng.bool() => {
            // A copy, since the guarded pivots must stay unchanged.
            let mut ipiv = signature.read_integers(&items[invalid_index].pivots);
            let (step, out_of_range) = (rng.usize(..ipiv.len()), ipiv.len() as i64 + 1);
            ipiv[step] = rng.choice([0, -1, out_of_range]).unwrap();
            let ipiv = signature.encode_integers(ipiv).leak().as_ptr() as Word;
            let pointer =
                |k: usize| if k == invalid_index { ipiv } else { items[k].pivots.ptr as Word };
            Value::Pointers((0..items.len()).map(pointer).collect())
        }
        "ipiv" => pointers(&|item| item.pivots.ptr),
        "work" => pointers(&|_| case.work.ptr),
        "swork" | "rcond" => pointers(&|_| case.low_work.ptr),
        "dipiv" => pointers(&|_| case.permutation.ptr),
        "lwork" => select_integer(case.lwork as i64, items[0].a.shape.0 as i64 - 1),
        "count" => select_integer(items.len() as i64, -1),
        "trans" if is_magma => select_integer(111 + case.op as i64, 114),
        "trans" => {
            select_integer(rng.choice([b"NTC", b"ntc"]).unwrap()[case.op as usize].into(), 88)
        }
        "layout" => select_integer(102 - i64::from(case.row_major), 0),
        "mode" => select_integer(701 + rng.i64(0..2), 0),
        "nb" => Value::Integer(32),
        "one" => Value::Integer(1),

        "infos" | "bytes" | "queues" if is_invalid => Value::Word(0),
        "info" | "infos" => Value::Word(case.info.ptr as Word),
        "iter" => Value::Word(case.info.ptr as Word + signature.int_bytes),

        "bytes" | "queues" => Value::Zeros,
        "queue" if signature.convention == Convention::MagmaFortran => Value::Zeros,
        "queue" | "rwork" | "_" => Value::Word(0),
        _ => panic!("unknown argument name {name}"),
    }
}

/// Returns LAPACK's `info`.
pub fn call_driver<T: Scalar>(cpu: &Cpu, case: &Case<T>) -> i32 {
    let BatchItem { a, b, pivots, .. } = &case.items[0];
    let (m, n) = a.shape;
    // SAFETY: each operand is stored in its own guarded region, with this shape and `ld`.
    let ([a, b], pivots, work) = unsafe {
        let view =
            |x: &StoredMatrix| Mat::<T>::from_raw(x.array.ptr.cast(), x.shape.0, x.shape.1, x.ld);
        let work = Mat::from_raw(case.work.ptr.cast(), n, (case.lwork / n.max(1)).min(n), n.max(1));
        ([a, b].map(view), Pivots::from_raw(pivots.ptr.cast::<i32>(), m.min(n)), work)
    };
    let first_zero_pivot = match case.signature.routine {
        _ if a.is_empty() => None,
        Routine::Getrf => driver::getrf_on_cpu(cpu, a, Some(pivots)),
        Routine::Getri => driver::getri_on_cpu(cpu, a, pivots, work),
        Routine::Getrs => {
            driver::getrs_on_cpu(cpu, case.op, a, Some(pivots), b);
            None
        }
        Routine::Gesv => driver::gesv_on_cpu(cpu, a, Some(pivots), b),
        routine => panic!("{routine:?} is not among the drivers"),
    };
    first_zero_pivot.map_or(0, |column| column as i32 + 1)
}
