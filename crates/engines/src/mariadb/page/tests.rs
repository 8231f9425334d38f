//! Every framing is compared with a real server's files in the live tests.

use crc32c::crc32c;
use waitscope_model::block::Integrity::*;

use super::*;
use crate::blocks::tests::{checks, checks_from, noise, put, states};

const SIZE: usize = 16384;

fn sealed(mut page: Vec<u8>) -> Vec<u8> {
    let end = page.len() - 4;
    let checksum = crc32c(&page[..end]);
    put(&mut page, end, &checksum.to_be_bytes());
    page
}

/// In `full_crc32`.
pub fn index(number: u32, key_version: u32) -> Vec<u8> {
    let mut page = vec![0; SIZE];
    put(&mut page, 0, &[key_version, number, u32::MAX, u32::MAX, 0, 0x5_4321].map(u32::to_be_bytes).concat());
    put(&mut page, 24, &[0x45, 0xbf]);
    put(&mut page, 99, b"infimum");
    put(&mut page, SIZE - 8, &0x5_4321u32.to_be_bytes());
    if key_version > 0 {
        put(&mut page, 26, &noise(SIZE - 30, 1));
    }
    sealed(page)
}

fn space_header(id: u32) -> Vec<u8> {
    let mut page = index(0, 0);
    put(&mut page, 24, &[0, 8]);
    put(&mut page, 34, &[id, id, 0, 200, 0, 0x15].map(u32::to_be_bytes).concat());
    sealed(page)
}

fn changed(mut page: Vec<u8>, at: usize) -> Vec<u8> {
    page[at] ^= 1;
    page
}

#[test]
fn each_kind_of_damage_has_its_verdict() {
    let pages = [
        space_header(5),
        index(1, 1),
        changed(index(2, 0), 9000),
        changed(index(3, 0), SIZE - 5),
        changed(index(4, 1), SIZE - 5),
        index(77, 0),
        noise(SIZE, 2),
        vec![0; SIZE],
    ];
    assert_eq!(states(&pages.concat()), [Intact, Intact, Corrupt, Torn, Corrupt, Corrupt, Corrupt, Empty]);
    assert_eq!(checks(&pages.concat())[6].encryption.state, Encryption::Unknown);
}

#[test]
fn the_doublewrite_buffer_holds_pages_from_elsewhere() {
    let file = |id| [space_header(id), vec![0; 63 * SIZE], index(3, 0), changed(index(4, 0), 9000)].concat();
    assert_eq!(states(&file(0))[64..], [Intact, Unknown]);
    assert_eq!(states(&file(5))[64..], [Corrupt, Corrupt]);
}

#[test]
fn a_page_that_was_decrypted_in_memory_is_clear_and_undamaged() {
    let mut page = index(3, 0);
    page[3] = 1;
    let check = checks_from(&page, Origin { medium: Some(Medium::Memory), ..Origin::default() }).remove(0);
    assert_eq!((check.encryption.state, check.integrity.state), (Encryption::Clear, Unknown));
}

#[test]
fn a_lone_pages_size_follows_from_its_checksum() {
    let mut page = index(3, 0)[..4096].to_vec();
    put(&mut page, 4088, &0x5_4321u32.to_be_bytes());
    assert_eq!(states(&sealed(page)), [Intact]);
}

#[test]
fn a_checksum_from_before_crc32_is_not_called_wrong() {
    let mut page = index(3, 0);
    put(&mut page, 0, &[0x9a; 4]);
    put(&mut page, SIZE - 8, &[0x1234_5678u32, 0x5_4321].map(u32::to_be_bytes).concat());
    assert_eq!(states(&page), [Unknown]);
    put(&mut page, SIZE - 8, &[0x9a; 4]);
    assert_eq!(states(&page), [Corrupt]);
}

/// In `crc32`, with `place` where the key version would be.
fn older_index(place: u32) -> Vec<u8> {
    let mut page = index(3, 0);
    put(&mut page, 26, &place.to_be_bytes());
    let checksum = crc32c(&page[4..26]) ^ crc32c(&page[38..SIZE - 8]);
    put(&mut page, 0, &checksum.to_be_bytes());
    put(&mut page, SIZE - 8, &[checksum, 0x5_4321].map(u32::to_be_bytes).concat());
    page
}

#[test]
fn what_an_old_server_left_in_the_key_versions_place_is_no_key_and_no_damage() {
    let check = checks(&older_index(7)).remove(0);
    assert_eq!((check.encryption.state, check.integrity.state), (Encryption::Clear, Intact));
}

#[test]
fn a_crc32_page_needs_its_checksum_at_both_ends() {
    assert_eq!(states(&older_index(0)), [Intact]);
    assert_eq!(states(&changed(older_index(0), SIZE - 8)), [Corrupt]);
}

#[test]
fn a_compressed_row_page_may_have_an_adler_checksum() {
    let mut page = index(3, 0)[..4096].to_vec();
    // By zlib's adler32, from 0.
    put(&mut page, 0, &0x20ac_0bf4u32.to_be_bytes());
    assert_eq!(states(&page), [Intact]);
    assert_ne!(states(&changed(page, 2000)), [Intact]);
}

#[test]
fn an_encrypted_temporary_page_has_no_key_version() {
    let mut page = index(3, 1);
    page[3] = 0;
    let check = checks(&sealed(page)).remove(0);
    assert_eq!((check.encryption.state, check.integrity.state), (Encryption::Encrypted, Intact));
    // A clear page may be full of random data.
    let mut blob = index(3, 0);
    put(&mut blob, 26, &noise(SIZE - 34, 1));
    assert_eq!(checks(&sealed(blob))[0].encryption.state, Encryption::Clear);
}
