//! The checksum and the fields are compared with a real server's in the live tests.

use waitscope_model::block::Integrity::*;

use super::*;
use crate::blocks::tests::{checks, checks_from, noise, put, states};

fn sealed(mut page: Vec<u8>, number: u64) -> Vec<u8> {
    let checksum = Digest::of(&page).checksum(number) as u16;
    put(&mut page, 8, &checksum.to_le_bytes());
    page
}

/// With one tuple of 32 bytes.
pub fn heap(number: u16) -> Vec<u8> {
    let mut page = vec![0; 8192];
    put(&mut page, 12, &[28u16, 8160, 8192, 0x2004].map(u16::to_le_bytes).concat());
    put(&mut page, 24, &(8160u32 | 1 << 15 | 32 << 17).to_le_bytes());
    put(&mut page, 8160 + 14, &[number, 1, 1, 0x0900, 24].map(u16::to_le_bytes).concat());
    sealed(page, number.into())
}

fn flipped(mut page: Vec<u8>) -> Vec<u8> {
    page[4000] ^= 1;
    page
}

#[test]
fn names_give_the_segment_and_the_fork() {
    let name = |name| Name::of(Path::new(name)).map(|it| (it.segment, it.map.is_some()));
    assert_eq!(
        ["a/16384", "16384.2", "16384_vm.1", "t3_99"].map(name),
        [(0, false), (2, false), (1, true), (0, false)].map(Some)
    );
    assert_eq!(["16384.bak", "page", "1_entry", "16384.20261229", "t_1"].map(name), [None; 5]);
}

#[test]
fn a_lone_page_gets_its_number_from_its_tuples_or_is_not_judged() {
    let [check] = &checks_from(&heap(700), Origin::default())[..] else { panic!() };
    assert_eq!((check.integrity.state, check.number), (Intact, Some(700)));
    let damaged = checks(&flipped(heap(700))).remove(0).integrity;
    assert_eq!((damaged.state, damaged.inferred), (Corrupt, true));

    let mut without_tuples = heap(700);
    without_tuples[12] = 24;
    let without_tuples = sealed(without_tuples, 700);
    assert!(checks(&without_tuples)[0].integrity.reason.contains("--first-block"));
    let given =
        |number| checks_from(&without_tuples, Origin { first_block: Some(number), ..Origin::default() });
    assert_eq!([700, 701].map(|number| given(number)[0].integrity.state), [Intact, Corrupt]);
}

#[test]
fn a_copys_numbers_follow_from_its_checksums() {
    let file = [heap(50), heap(51), heap(99), vec![0; 8192], noise(8192, 1), flipped(heap(55))].concat();
    assert_eq!(states(&file), [Intact, Intact, Corrupt, Empty, Corrupt, Corrupt]);
    assert!(
        checks(&file)
            .iter()
            .zip(50..)
            .all(|(it, number)| it.number == Some(number) && !it.integrity.inferred)
    );
}

#[test]
fn a_stale_checksum_in_memory_is_no_damage() {
    let from =
        |medium| checks_from(&flipped(heap(1)), Origin { medium, ..Origin::default() }).remove(0).integrity;
    assert_eq!(from(Some(Medium::Memory)).state, Unknown);
    assert!(from(None).inferred && from(None).reason.contains("--origin memory"));
}

#[test]
fn without_checksums_only_the_structure_tells() {
    let mut sound = heap(0);
    put(&mut sound, 8, &[0, 0]);
    let (mut torn, mut astray) = (sound.clone(), sound.clone());
    torn[4096..].fill(0);
    astray[27] = 0xff;
    let file = [sound, torn, astray].concat();
    assert_eq!(states(&file), [Unknown, Torn, Corrupt]);
    assert!(checks(&file)[1].integrity.inferred);
}

#[test]
fn random_pages_of_a_known_relation_are_inferred_to_be_encrypted() {
    let file = [sealed(noise(8192, 1), 0), noise(8192, 2)].concat();
    let file = Bytes::new(&file, &[]);
    let relation = Pages.open(file, 8192, &Origin::default());
    let checks =
        Vec::from_iter((0..).zip(file.blocks(8192)).filter_map(|(index, page)| relation.check(page, index)));
    assert!(checks.iter().all(|it| it.encryption.state == Encryption::Encrypted && it.encryption.inferred));
    assert_eq!([checks[0].integrity.state, checks[1].integrity.state], [Intact, Unknown]);
}

#[test]
fn a_gin_page_whose_neighbour_has_the_sequences_number_is_no_sequence() {
    let kind = |lower: u16, flags: u16| {
        let mut page = vec![0; 8192];
        put(&mut page, 12, &[lower, 8000, 8184, 0x2004].map(u16::to_le_bytes).concat());
        put(&mut page, 8184, &[0x1717, 0, 0, flags].map(u16::to_le_bytes).concat());
        checks(&page)[0].kind
    };
    assert_eq!([kind(28, 0), kind(28, 2), kind(48, 0)], ["sequence", "GIN", "GIN"]);
}

#[test]
fn flags_that_only_upgraded_clusters_have_are_named() {
    let mut page = heap(0);
    put(&mut page, 8160 + 20, &0xc008u16.to_le_bytes());
    let page = Bytes::new(&page, &[]);
    let shown = format!("{:?}", Pages.open(page, 8192, &Origin::default()).sections(page, 0));
    assert!(["hasoid_old", "moved_off", "moved_in"].iter().all(|flag| shown.contains(flag)), "{shown}");
}
