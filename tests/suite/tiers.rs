//! A module imports only from the tiers below its own.

use std::fs;
use std::path::{Path, PathBuf};

const TIERS: [(&str, u8); 8] = [
    ("runtime", 0),
    ("tuning", 1),
    ("traits", 2),
    ("algo", 3),
    ("backend", 3),
    ("route", 4),
    ("driver", 5),
    ("abi", 6),
];

fn sources(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_point_downwards() {
    for (module, tier) in TIERS {
        for path in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)) {
            let text = fs::read_to_string(&path).unwrap();
            for (other, _) in TIERS.iter().filter(|other| other.0 != module && other.1 >= tier) {
                assert!(!text.contains(&format!("crate::{other}")), "{path:?} imports {other}");
            }
        }
    }
}
