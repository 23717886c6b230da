//! Tells the public internet from everything else.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// This network, private, shared, loopback, link-local, protocol, documentation, 6to4 relay,
/// benchmarking, multicast and reserved ranges. The single address is a cloud provider's virtual
/// one for its host agent.
const SPECIAL_V4: [(Ipv4Addr, u32); 15] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    (Ipv4Addr::new(168, 63, 129, 16), 32),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];

const GLOBAL_V6: (Ipv6Addr, u32) = (Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0), 3);
/// Stands for the IPv4 address in its last four bytes.
const NAT64: (Ipv6Addr, u32) = (Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0), 96);
/// Protocol (with Teredo), documentation and 6to4 ranges, which lie within the global one.
const SPECIAL_V6: [(Ipv6Addr, u32); 4] = [
    (Ipv6Addr::new(0x2001, 0, 0, 0, 0, 0, 0, 0), 23),
    (Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0), 32),
    (Ipv6Addr::new(0x2002, 0, 0, 0, 0, 0, 0, 0), 16),
    (Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 0), 20),
];

pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !SPECIAL_V4
            .iter()
            .any(|(start, bits)| (address.to_bits() ^ start.to_bits()).leading_zeros() >= *bits),
        IpAddr::V6(address) => {
            let within = |(start, bits): (Ipv6Addr, u32)| {
                (address.to_bits() ^ start.to_bits()).leading_zeros() >= bits
            };
            if within(NAT64) {
                return is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into());
            }
            within(GLOBAL_V6) && !SPECIAL_V6.into_iter().any(within)
        }
    }
}

#[cfg(test)]
mod tests {
    fn public(addresses: &str) -> Vec<&str> {
        addresses
            .split_whitespace()
            .filter(|address| super::is_public(address.parse().unwrap()))
            .collect()
    }

    #[test]
    fn private_and_special_addresses_are_not_public() {
        let special = "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 168.63.129.16 169.254.169.254 \
            172.16.0.0 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1 203.0.113.9 224.0.0.1 255.255.255.255 \
            :: ::1 fe80::1 fd00:ec2::254 ff02::1 2001:db8::1 3fff::1";
        assert_eq!(public(special), [""; 0]);
    }

    #[test]
    fn a_private_address_cannot_hide_inside_an_ipv6_one() {
        let wrapped = "::ffff:127.0.0.1 ::10.0.0.1 64:ff9b::169.254.169.254 64:ff9b:1::1 2002:7f00:1:: 2001:0:a00:1::";
        assert_eq!(public(wrapped), [""; 0]);
    }

    #[test]
    fn the_neighbours_of_special_ranges_are_public() {
        let ordinary = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
            ::ffff:11.0.0.0 64:ff9b::11.0.0.0 2001:200:: 2600::1";
        assert_eq!(public(ordinary), ordinary.split_whitespace().collect::<Vec<_>>());
    }
}
