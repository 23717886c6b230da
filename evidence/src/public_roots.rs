//! The public root certificates that a manifest lists, and that a trust file accepts.
//!
//! A notary rules by all of a manifest's roots, so a buyer must accept every one of them. Mozilla's
//! list differs from build to build, so those that each manifest lists are pinned here.

use alloy_primitives::{B256, b256};
use earnest_leg::CertificateDer;
use earnest_signed::digest::sha256;
use webpki_root_certs::TLS_SERVER_ROOT_CERTS as MOZILLA;

/// The SHA-256 of each root of the authorities that the large clouds and CDNs move between.
///
/// Older buyers refuse a root that they lack, so add one only after years in Mozilla's list. Newer
/// buyers refuse each manifest that lists a root removed here, so remove one only if it is unsafe.
const COMMON: [B256; 21] = [
    // Amazon Root CA 1
    b256!("8ecde6884f3d87b1125ba31ac3fcb13d7016de7f57cc904fe1cb97c6ae98196e"),
    // Amazon Root CA 3
    b256!("18ce6cfe7bf14e60b2e347b8dfe868cb31d02ebb3ada271569f50343b46db3a4"),
    // Amazon Root CA 4
    b256!("e35d28419ed02025cfa69038cd623962458da5c695fbdea3c22b0bfb25897092"),
    // DigiCert Global Root G2
    b256!("cb3ccbb76031e5e0138f8dd39a23f9de47ffc35e43c1144cea27d46a5ab1cb5f"),
    // DigiCert Global Root G3
    b256!("31ad6648f8104138c738f39ea4320133393e3a18cc02296ef97c2ac9ef6731d0"),
    // DigiCert TLS ECC P384 Root G5
    b256!("018e13f0772532cf809bd1b17281867283fc48c6e13be9c69812854a490c1b05"),
    // DigiCert TLS RSA4096 Root G5
    b256!("371a00dc0533b3721a7eeb40e8419e70799d2b0a0f2c1d80693165f7cec4ad75"),
    // GlobalSign Root CA - R3
    b256!("cbb522d7b7f127ad6a0113865bdf1cd4102e7d0759af635a7cf4720dc963c53b"),
    // GlobalSign Root E46
    b256!("cbb9c44d84b8043e1050ea31a69f514955d7bfd2e2c6b49301019ad61d9f5058"),
    // GlobalSign Root R46
    b256!("4fa3126d8d3a11d1c4855a4f807cbad6cf919d3a5a88b03bea2c6372d93c40c9"),
    // GTS Root R1
    b256!("d947432abde7b7fa90fc2e6b59101b1280e0e1c7e4e40fa3c6887fff57a7f4cf"),
    // GTS Root R3
    b256!("34d8a73ee208d9bcdb0d956520934b4e40e69482596e8b6f73c8426b010a6f48"),
    // GTS Root R4
    b256!("349dfa4058c5e263123b398ae795573c4e1313c83fe68f93556cd5e8031b3c7d"),
    // ISRG Root X1
    b256!("96bcec06264976f37460779acf28c5a7cfe8a3c0aae11a8ffcee05c0bddf08c6"),
    // ISRG Root X2
    b256!("69729b8e15a86efc177a57afb7171dfc64add28c2fca8cf1507e34453ccb1470"),
    // Sectigo Public Server Authentication Root E46
    b256!("c90f26f0fb1b4018b22227519b5ca2b53e2ca5b3be5cf18efe1bef47380c5383"),
    // Sectigo Public Server Authentication Root R46
    b256!("7bb647a62aeeac88bf257aa522d01ffea395e0ab45c73f93f65654ec38f25a06"),
    // USERTrust ECC Certification Authority
    b256!("4ff460d54b9c86dabfbcfc5712e0400d2bed3fbc4d4fbdaa86e06adcd2a9ad7a"),
    // USERTrust RSA Certification Authority
    b256!("e793c9b02fd8aa13e21c31228accb08119643b749c898964b1746d46c3d4cbd2"),
    // SSL.com TLS ECC Root CA 2022
    b256!("c32ffd9f46f936d16c3673990959434b9ad60aafbb9e7cf33654f144cc1ba143"),
    // SSL.com TLS RSA Root CA 2022
    b256!("8faf7d2e2cb4709bb8e0b33666bf75a5dd45b5de480f8ea8d4bfe6bebc17f2ed"),
];

/// What a manifest should list for an upstream whose chain now ends at the public root `current`.
pub fn for_manifest(current: &CertificateDer<'static>) -> Vec<CertificateDer<'static>> {
    let others = MOZILLA.iter().filter(|root| *root != current && is_common(root));
    [current].into_iter().chain(others).cloned().collect()
}

/// Whether a trust file's `public_roots` covers this root.
pub(crate) fn contains(root: &CertificateDer) -> bool {
    is_among(MOZILLA, root)
}

fn is_among(mozilla: &[CertificateDer], root: &CertificateDer) -> bool {
    is_common(root) || mozilla.contains(root)
}

fn is_common(root: &CertificateDer) -> bool {
    COMMON.contains(&sha256(root))
}

#[cfg(test)]
mod tests {
    use earnest_harness::manifest::write_roots;

    use super::*;

    #[test]
    fn mozilla_still_lists_each_common_root() {
        for pin in COMMON {
            let listed = MOZILLA.iter().any(|root| sha256(root) == pin);
            assert!(listed, "Mozilla has dropped {pin}: find out whether it is unsafe");
        }
    }

    #[test]
    fn a_manifest_lists_its_upstreams_root_and_the_common_ones_in_under_32_kb() {
        let rare = MOZILLA.iter().find(|root| !is_common(root)).unwrap();
        let listed = for_manifest(rare);
        assert_eq!((&listed[0], listed.len()), (rare, 1 + COMMON.len()));
        assert_eq!(for_manifest(&listed[1]).len(), COMMON.len());
        assert!(write_roots(&listed).len() < 32_000);
    }

    #[test]
    fn a_build_with_another_mozilla_list_accepts_the_common_roots_and_no_other_that_it_lacks() {
        let rare = MOZILLA.iter().find(|root| !is_common(root)).unwrap();
        let listed = for_manifest(rare);
        let refused: Vec<_> = listed.iter().filter(|root| !is_among(&[], root)).collect();
        assert_eq!(refused, [rare]);

        let mut altered = listed[1].to_vec();
        altered[300] ^= 1;
        assert!(!contains(&altered.into()));
    }
}
