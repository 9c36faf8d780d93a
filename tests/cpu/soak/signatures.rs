//! Every exported LU routine, with its arguments and their error numbers.

use fastrand::Rng;
use gabbro::abi::magma::types::magma_int_t;

/// A band routine has the variant of its dense counterpart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Routine {
    Getrf,
    Getrs,
    Gesv,
    Getri,
    Mixed,
    Gecon,
    Lange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    Lapack,
    Lapacke,
    Magma,
    MagmaFortran,
    /// No export: the drivers, which take any thread count and the emulated vector width.
    Driver,
}

/// Lines of names and arguments. `?` is the precision, and `??` ds or zc. An argument's error
/// number is its position, unless one follows it. `_` is not used, and `rwork` only in z.
const LAPACK: &str = "
    ?getrf: m n A lda ipiv info
    ?getrs: trans n nrhs A lda ipiv B ldb info
    ?gesv: n nrhs A lda ipiv B ldb info
    ?getri: n A lda ipiv work lwork info
    ??gesv: n nrhs A lda ipiv B ldb X ldx work swork rwork iter info
    ?gbtrf: m n kl ku A lda ipiv info
    ?gbtrs: trans n kl ku nrhs A lda ipiv B ldb info
    ?gbsv: n kl ku nrhs A lda ipiv B ldb info
    ?gecon: norm n A lda anorm rcond work _ info
    ?lange: norm m n A lda _";

const LAPACKE: &str = "
    ?getrf ?getrf_work: layout m n A lda ipiv
    ?getrs ?getrs_work: layout trans n nrhs A lda ipiv B ldb
    ?gesv ?gesv_work: layout n nrhs A lda ipiv B ldb
    ?getri: layout n A lda ipiv
    ?getri_work: layout n A lda ipiv work lwork
    ??gesv: layout n nrhs A lda ipiv B ldb X ldx iter
    ??gesv_work: layout n nrhs A lda ipiv B ldb X ldx work swork rwork iter
    ?gbtrf ?gbtrf_work: layout m n kl ku A lda ipiv
    ?gbtrs ?gbtrs_work: layout trans n kl ku nrhs A lda ipiv B ldb
    ?gbsv ?gbsv_work: layout n kl ku nrhs A lda ipiv B ldb
    ?gecon ?gecon_work: layout norm n A lda anorm rcond work _
    ?lange ?lange_work: layout norm m n A lda _";

/// These have Fortran names too, under which the device pointers (`dA`) go by reference.
const MAGMA: &str = "
    ?getrf: m n A lda ipiv info
    ?getrf_nopiv ?getf2_nopiv: m n A lda info
    ?getrf_m: one m=1 n=2 A=3 lda=4 ipiv=5 info
    ?gesv: n nrhs A lda ipiv B ldb info
    ?getrf_gpu ?getrf_native: m n dA lda ipiv info
    ?getf2_gpu: m n dA lda ipiv queue info
    ?getrf_nopiv_gpu: m n dA lda info
    ?getrs_gpu: trans n nrhs dA lda ipiv dB ldb info
    ?getrs_nopiv_gpu: trans n nrhs dA lda dB ldb info
    ?gesv_gpu: n nrhs dA lda ipiv dB ldb info
    ?gesv_nopiv_gpu: n nrhs dA lda dB ldb info
    ?getri_gpu: n dA lda ipiv dwork lwork info
    ??gesv_gpu: trans n=1 nrhs=2 dA=3 lda=4 ipiv=5 dipiv dB=7 ldb=8 dX=9 ldx=10 dwork=11 \
        dswork=12 iter info";

const MAGMA_IN_C: &str = "
    ?getrf_gpu_expert: m n dA lda ipiv info nb mode=7
    ?getrf_mgpu: one m n local_matrices lda ipiv info
    ?getrf_expert_gpu_work: m n dA lda ipiv info mode nb nb _ bytes _ bytes _ queues
    ?getrs_expert_gpu_work: trans n nrhs dA lda ipiv dB ldb info mode _ bytes _ bytes queue
    ?getri_expert_gpu_work: n dA lda ipiv info _ _ bytes _ bytes queues
    ?getrf_batched ?getrf_vbatched: m n dA lda ipiv infos count queue
    ?getrf_nopiv_batched ?getrf_nopiv_vbatched: m n dA lda infos count queue
    ?getrf_vbatched_max_nocheck_work: m n _ _ _ _ dA lda ipiv infos _ bytes count queue
    ?getrf_vbatched_max_nocheck: m n _ _ _ _ _ _ _ dA lda ipiv _ infos count queue
    ?getrs_batched: trans n nrhs dA lda ipiv dB ldb count queue
    ?getrs_vbatched: trans n nrhs dA lda ipiv dB ldb infos count queue
    ?getrs_nopiv_batched: trans n nrhs dA lda dB ldb=8 _ count queue
    ?gesv_batched: n nrhs dA lda ipiv dB ldb=6 infos count queue
    ?gesv_nopiv_batched: n nrhs dA lda dB ldb infos count queue
    ?getri_outofplace_batched: n dA lda ipiv dX ldx infos count queue";

const DRIVERS: &str = "
    ?getrf: m n A lda ipiv info
    ?getrs: trans n nrhs A lda ipiv B ldb info
    ?gesv: n nrhs A lda ipiv B ldb info
    ?getri: n A lda ipiv work lwork info";

const MAGMA_INT: usize = size_of::<magma_int_t>();

/// A convention, its routines, and its spellings with the bytes of their integers.
type Table = (Convention, &'static str, &'static [(&'static str, usize)]);

const TABLES: [Table; 6] = [
    (Convention::Lapack, LAPACK, &[("*_", 4), ("*_64_", 8), ("scipy_*_", 4), ("scipy_*_64_", 8)]),
    (
        Convention::Lapacke,
        LAPACKE,
        &[
            ("LAPACKE_*", 4),
            ("LAPACKE_*_64", 8),
            ("LAPACKE_*64_", 8),
            ("scipy_LAPACKE_*", 4),
            ("scipy_LAPACKE_*64_", 8),
        ],
    ),
    (Convention::Magma, MAGMA, &[("magma_*", MAGMA_INT)]),
    (Convention::MagmaFortran, MAGMA, &[("magmaf_*_", MAGMA_INT)]),
    (Convention::Magma, MAGMA_IN_C, &[("magma_*", MAGMA_INT)]),
    (Convention::Driver, DRIVERS, &[("*", 4)]),
];

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub name: &'static str,
    pub on_device: bool,
    pub number: i64,
}

#[derive(Debug)]
pub struct Signature {
    pub symbol: String,
    pub precision: char,
    pub convention: Convention,
    pub routine: Routine,
    pub int_bytes: usize,
    pub arguments: Vec<Argument>,
}

impl Signature {
    pub fn draw(rng: &mut Rng) -> Self {
        let (convention, routines, spellings) = rng.choice(TABLES).unwrap();
        let line = rng.choice(routines.trim().lines().collect::<Vec<_>>()).unwrap();
        let (names, arguments) = line.split_once(':').unwrap();
        let name = rng.choice(names.split_whitespace().collect::<Vec<_>>()).unwrap();
        let (spelling, int_bytes) = *rng.choice(spellings).unwrap();
        let routines_by_name = [
            ("??", Routine::Mixed),
            ("trs", Routine::Getrs),
            ("sv", Routine::Gesv),
            ("getri", Routine::Getri),
            ("gecon", Routine::Gecon),
            ("lange", Routine::Lange),
        ];
        let routine = routines_by_name
            .iter()
            .find(|(part, _)| name.contains(part))
            .map_or(Routine::Getrf, |j| j.1);
        let letters: &[_] =
            if routine == Routine::Mixed { &["ds", "zc"] } else { &["s", "d", "c", "z"] };
        let letters = *rng.choice(letters).unwrap();
        let arguments = arguments.split_whitespace().filter(|&a| a != "rwork" || letters == "zc");
        Self {
            symbol: spelling.replace('*', &format!("{letters}{}", name.trim_matches('?'))),
            precision: letters.chars().next().unwrap(),
            arguments: arguments.zip(1..).map(parse_argument).collect(),
            convention,
            routine,
            int_bytes,
        }
    }

    pub fn name_contains(&self, part_of_name: &str) -> bool {
        self.symbol.contains(part_of_name)
    }

    pub fn find(&self, name: &str) -> Option<Argument> {
        self.arguments.iter().copied().find(|argument| argument.name == name)
    }
}

fn parse_argument((text, position): (&'static str, i64)) -> Argument {
    let (name, number) = text
        .split_once('=')
        .map_or((text, position), |(name, number)| (name, number.parse().unwrap()));
    let on_host = name.strip_prefix('d').filter(|_| name != "dipiv");
    Argument { name: on_host.unwrap_or(name), on_device: name.starts_with('d'), number }
}
