// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Receipts, RuledReceipt} from "../src/Receipts.sol";
import {Close, Offer, Order, Receipt, Release, Ruling, Signed, Terms} from "../src/Signed.sol";
import {vm} from "./Fixture.sol";

/// Solidity agrees with Rust, which wrote `vectors/signed.json`.
contract VectorsTest {
    string private json;
    bytes32 private domain;

    function setUp() public {
        json = vm.readFile("../../vectors/signed.json");
        vm.chainId(vm.parseJsonUint(json, ".domain.chain_id"));
        domain = Signed.domainOf(vm.parseJsonAddress(json, ".domain.contract"));
    }

    function test_eachStructureHasTheSameDigestAndSigner() public view {
        check("offer", Signed.digest(domain, abi.decode(message("offer"), (Offer))));
        check("terms", Signed.digest(domain, abi.decode(message("terms"), (Terms))));
        check("order", Signed.digest(domain, abi.decode(message("order"), (Order))));
        check("receipt", Signed.digest(domain, abi.decode(message("receipt"), (Receipt))));
        check("release", Signed.digest(domain, abi.decode(message("release"), (Release))));
        check("close", Signed.digest(domain, abi.decode(message("close"), (Close))));
        check("ruling", Signed.digest(domain, abi.decode(message("ruling"), (Ruling))));
    }

    function test_eachDeliveryIsAcceptedOrRefusedAsListed() public view {
        uint256 count;
        for (; vm.keyExistsJson(json, delivery(count)); ++count) {
            string memory at = delivery(count);
            bytes memory refusal = bytes(vm.parseJsonString(json, string.concat(at, ".refusal")));
            if (refusal.length > 0) refusal = abi.encodeWithSignature(string.concat(string(refusal), "()"));

            (bool accepted, bytes memory reason) = address(this).staticcall(abi.encodeCall(this.accept, (at)));
            vm.assertEq(reason, refusal, vm.parseJsonString(json, string.concat(at, ".name")));
            vm.assertTrue(accepted == (refusal.length == 0));
        }
        vm.assertLe(2, count);
    }

    function accept(string memory at) external view {
        RuledReceipt memory ruled;
        ruled.order = abi.decode(parse(string.concat(at, ".order"), "order"), (Order));
        ruled.receipt = abi.decode(parse(string.concat(at, ".receipt"), "receipt"), (Receipt));
        ruled.ruling = abi.decode(parse(string.concat(at, ".ruling"), "ruling"), (Ruling));
        ruled.sellerSignature = vm.parseJsonBytes(json, string.concat(at, ".seller_signature"));
        ruled.notarySignature = vm.parseJsonBytes(json, string.concat(at, ".notary_signature"));
        bytes memory buyerSignature = vm.parseJsonBytes(json, string.concat(at, ".buyer_signature"));
        address[] memory notaries = new address[](1);
        notaries[0] = vm.parseJsonAddress(json, ".notary");
        Receipts.requireValid(domain, ruled, buyerSignature, vm.parseJsonAddress(json, ".seller"), notaries);
    }

    function check(string memory kind, bytes32 digest) private view {
        vm.assertEq(digest, vm.parseJsonBytes32(json, field(kind, "digest")));
        address signer = vm.parseJsonAddress(json, field(kind, "signer"));
        Signed.requireSigner(digest, vm.parseJsonBytes(json, field(kind, "signature")), signer);
    }

    function message(string memory kind) private view returns (bytes memory) {
        return parse(field(kind, "message"), kind);
    }

    function parse(string memory at, string memory kind) private view returns (bytes memory) {
        return vm.parseJsonType(json, at, vm.parseJsonString(json, field(kind, "type")));
    }

    function field(string memory kind, string memory name) private pure returns (string memory) {
        return string.concat(".messages.", kind, ".", name);
    }

    function delivery(uint256 index) private pure returns (string memory) {
        return string.concat(".deliveries[", vm.toString(index), "]");
    }
}
