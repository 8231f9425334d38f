//! The dumps as they were published, where an `articles` folder lies beside the one that `WAITSCOPE_CORPUS` names.

use std::{env, fs, path::Path};

use serde_json::json;

use super::*;

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn hooglands_article_has_the_block_encrypted_twice_and_then_clear() {
    let corpus = env::var_os("WAITSCOPE_CORPUS").expect("WAITSCOPE_CORPUS must name a folder");
    let article = Path::new(&corpus).join("../articles/hoogland-encryption-pga-network-semaphore.txt");
    let mut document = decode(fs::read(article).unwrap(), &[]);
    document["blocks"].as_array_mut().unwrap().retain(|block| !block["engine"].is_null());
    assert_eq!(each(&document, "/printed/style"), json!(["Oracle's header", "gdb", "gdb"]));
    assert_eq!(each(&document, "/number"), json!([907, 907, 907]));
    assert_eq!(each(&document, "/header/flags/value"), json!([0x16, 0x16, 0x06]));
    assert_eq!(each(&document, "/encryption/state"), json!(["encrypted", "encrypted", "clear"]));
    assert_eq!(each(&document, "/rows/0/columns/0/text"), json!([null, null, "AAAAAAAAAA"]));
}
