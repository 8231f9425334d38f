//! The proof takes a control, data in the files, and no secret among it.

use waitscope_analysis::lab::encryption::{Cipher, Evidence, Finding, Finding::*, Proof, Scheme, Seen};

const COLUMN: Scheme = Scheme::Column { cipher: Cipher::Aes128, has_mac: false };
const CLEAR: Seen =
    Seen { plaintexts: 2000, encrypted_blocks: 0, other_blocks: 20, decoded_rows: Some(1000) };
const NO_SECRET: Seen = Seen { plaintexts: 0, ..CLEAR };
const SEALED: Seen = Seen { plaintexts: 0, encrypted_blocks: 20, other_blocks: 0, decoded_rows: None };

fn findings(baseline: Seen, scheme: Scheme, seen: Seen) -> Vec<Finding> {
    let evidence = [(Scheme::None, baseline), (scheme, seen)].map(|(scheme, seen)| Evidence {
        engine: "any".to_owned(),
        scheme,
        rows: 1000,
        seen: Ok(seen),
    });
    Proof::all_from(&evidence).iter().map(|proof| proof.finding).collect()
}

#[test]
fn only_files_that_hold_the_rows_and_hide_them_pass() {
    for (scheme, seen, finding) in [
        (Scheme::Tablespace, SEALED, Proven),
        (Scheme::Tablespace, Seen { plaintexts: 1, ..SEALED }, Failed),
        (Scheme::Tablespace, Seen { other_blocks: 1, ..SEALED }, Failed),
        (Scheme::Tablespace, Seen::default(), Failed),
        (COLUMN, NO_SECRET, Proven),
        (COLUMN, CLEAR, Failed),
        (COLUMN, Seen { decoded_rows: Some(999), ..NO_SECRET }, Failed),
    ] {
        assert_eq!(findings(CLEAR, scheme, seen.clone()), [Control, finding], "{seen:?}");
    }
}

#[test]
fn nothing_is_proven_if_the_baseline_shows_no_secret() {
    assert_eq!(findings(NO_SECRET, COLUMN, NO_SECRET), [Failed, NotChecked]);
    assert_eq!(findings(SEALED, Scheme::Tablespace, SEALED), [Failed, NotChecked]);
}
