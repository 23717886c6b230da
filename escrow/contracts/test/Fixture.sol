// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Escrow} from "../src/Escrow.sol";
import {Params} from "../src/IEscrow.sol";
import {RuledReceipt} from "../src/Receipts.sol";
import {Audit, Close, Offer, Order, Receipt, Release, Ruling, Signed, Terms} from "../src/Signed.sol";
import {TestDollar} from "../src/TestDollar.sol";

/// The cheat codes of forge that these tests use.
interface Vm {
    function addr(uint256 key) external pure returns (address);
    function assertEq(uint256 left, uint256 right) external pure;
    function assertEq(bytes32 left, bytes32 right) external pure;
    function assertEq(bytes calldata left, bytes calldata right, string calldata what) external pure;
    function assertLe(uint256 left, uint256 right) external pure;
    function assertTrue(bool condition) external pure;
    function chainId(uint256 id) external;
    function expectEmit() external;
    function expectRevert(bytes4 selector) external;
    function keyExistsJson(string calldata json, string calldata key) external view returns (bool);
    function parseJsonAddress(string calldata json, string calldata key) external pure returns (address);
    function parseJsonBytes(string calldata json, string calldata key) external pure returns (bytes memory);
    function parseJsonBytes32(string calldata json, string calldata key) external pure returns (bytes32);
    function parseJsonString(string calldata json, string calldata key) external pure returns (string memory);
    function parseJsonType(string calldata json, string calldata key, string calldata eip712Type)
        external
        pure
        returns (bytes memory);
    function parseJsonUint(string calldata json, string calldata key) external pure returns (uint256);
    function prank(address sender) external;
    function readFile(string calldata path) external view returns (string memory);
    function revertToState(uint256 snapshot) external returns (bool);
    function sign(uint256 key, bytes32 digest) external pure returns (uint8 v, bytes32 r, bytes32 s);
    function snapshotState() external returns (uint256);
    function toString(uint256 value) external pure returns (string memory);
    function warp(uint256 time) external;
}

Vm constant vm = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));

/// A token whose issuer can block accounts, as Tempo's can.
contract BlockingDollar is TestDollar {
    mapping(address account => bool) private blocked;

    error Blocked();

    function setBlocked(address account, bool isBlocked) external {
        blocked[account] = isBlocked;
    }

    function _update(address from, address to, uint256 amount) internal override {
        if (blocked[from] || blocked[to]) revert Blocked();
        super._update(from, to, amount);
    }
}

/// An escrow, a funded buyer, a bonded seller, and signed messages between them.
abstract contract Fixture {
    uint256 internal constant BUYER_KEY = 1;
    uint256 internal constant SELLER_KEY = 2;
    uint256 internal constant NOTARY_KEY = 3;
    uint256 internal constant STRANGER_KEY = 4;

    bytes32 internal constant BEACON = keccak256("beacon");
    uint64 internal constant START = 1_800_000_000;
    uint32 internal constant PERIOD = 3;
    uint32 internal constant MARGIN = 30;
    uint32 internal constant WINDOW = 1 hours;
    uint32 internal constant DELAY = 1 days;

    uint64 internal constant FUNDS = 1_000_000e6;
    uint64 internal constant BOND = 100e6;
    uint64 internal constant DEPOSIT = 10e6;
    uint64 internal constant TRANCHE = 2e6;
    uint64 internal constant PENALTY = 5e6;
    uint64 internal constant PREMIUM = 70_000;

    address internal buyer = vm.addr(BUYER_KEY);
    address internal seller = vm.addr(SELLER_KEY);
    address internal notary = vm.addr(NOTARY_KEY);
    address internal stranger = vm.addr(STRANGER_KEY);

    BlockingDollar internal dollar;
    Escrow internal escrow;

    function setUp() public virtual {
        vm.warp(START);
        dollar = new BlockingDollar();
        escrow = new Escrow(dollar, Params(BEACON, START, PERIOD, MARGIN, WINDOW, DELAY));
        for (uint256 key = BUYER_KEY; key <= STRANGER_KEY; ++key) {
            dollar.transfer(vm.addr(key), FUNDS);
            vm.prank(vm.addr(key));
            dollar.approve(address(escrow), type(uint256).max);
        }
        vm.prank(seller);
        escrow.bond(BOND);
    }

    /// Audited terms with the lowest premium, and at `START` the earliest round, that the escrow takes.
    function draft() internal view returns (Terms memory terms) {
        terms.buyer = buyer;
        terms.seller = seller;
        terms.notaries = notaries();
        terms.model = "model-2026-01-01";
        terms.deposit = DEPOSIT;
        terms.premium = PREMIUM;
        terms.penalty = PENALTY;
        terms.trancheCap = TRANCHE;
        terms.openBy = uint64(block.timestamp) + 10 minutes;
        terms.expiry = uint64(block.timestamp) + 2 days;
        terms.audit = Audit(keccak256("pool"), 500, 900_000, 400_000, 100, 100, BEACON, MARGIN / PERIOD + 1);
    }

    function notaries() internal view returns (address[] memory list) {
        list = new address[](2);
        list[1] = notary;
    }

    function opened() internal returns (Terms memory terms) {
        terms = draft();
        open(terms);
    }

    function open(Terms memory terms) internal {
        bytes memory signature = sign(SELLER_KEY, id(terms));
        vm.prank(terms.buyer);
        escrow.open(terms, signature);
    }

    function redeem(Terms memory terms, uint64 total) internal {
        escrow.redeem(terms, total, signRelease(BUYER_KEY, terms, total));
    }

    function acknowledge(Terms memory terms, uint64 total) internal {
        Order memory order = orderIn(id(terms));
        order.settledTotal = total;
        bytes memory signature = sign(BUYER_KEY, Signed.digest(domain(), order));
        vm.prank(seller);
        escrow.acknowledge(terms, order, signature);
    }

    function rule(address sender, Terms memory terms, uint8 verdict, uint64 amount) internal {
        Ruling memory ruling = Ruling(id(terms), verdict, 0, amount);
        bytes memory signature = sign(NOTARY_KEY, Signed.digest(domain(), ruling));
        vm.prank(sender);
        escrow.submitRuling(terms, ruling, signature);
    }

    function close(Terms memory terms, uint64 total) internal {
        escrow.close(terms, total, signClose(BUYER_KEY, terms, total), signClose(SELLER_KEY, terms, total));
    }

    function requestClose(address sender, Terms memory terms) internal {
        vm.prank(sender);
        escrow.requestClose(terms);
    }

    function settleAfterWindow(Terms memory terms) internal {
        skip(WINDOW);
        escrow.settle(terms);
    }

    function offer() internal view returns (Offer memory) {
        return Offer(seller, notaries(), keccak256("manifest"));
    }

    function orderIn(bytes32 deal) internal view returns (Order memory) {
        return Order(deal, buyer, 1, "nonce", Signed.digest(domain(), offer()), "request", 1e6, START, 0, 0);
    }

    function ruledReceipt(Order memory order, uint64 price, uint8 verdict)
        internal
        view
        returns (RuledReceipt memory ruled)
    {
        ruled.order = order;
        ruled.receipt = Receipt(Signed.digest(domain(), order), "root", "output", price);
        ruled.ruling = Ruling(order.deal, verdict, Signed.digest(domain(), ruled.receipt), price);
        ruled.sellerSignature = sign(SELLER_KEY, ruled.ruling.subject);
        ruled.notarySignature = sign(NOTARY_KEY, Signed.digest(domain(), ruled.ruling));
    }

    function claim(RuledReceipt memory ruled) internal {
        escrow.claim(offer(), sign(SELLER_KEY, Signed.digest(domain(), offer())), ruled);
    }

    function signRelease(uint256 key, Terms memory terms, uint64 total) internal view returns (bytes memory) {
        return sign(key, Signed.digest(domain(), Release(id(terms), total)));
    }

    function signClose(uint256 key, Terms memory terms, uint64 total) internal view returns (bytes memory) {
        return sign(key, Signed.digest(domain(), Close(id(terms), total)));
    }

    function sign(uint256 key, bytes32 digest) internal pure returns (bytes memory) {
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(key, digest);
        return abi.encodePacked(r, s, v);
    }

    function id(Terms memory terms) internal view returns (bytes32) {
        return Signed.digest(domain(), terms);
    }

    function domain() internal view returns (bytes32) {
        return Signed.domainOf(address(escrow));
    }

    function skip(uint256 time) internal {
        vm.warp(block.timestamp + time);
    }

    function assertCredit(uint256 ofBuyer, uint256 ofSeller) internal view {
        vm.assertEq(escrow.credit(buyer), ofBuyer);
        vm.assertEq(escrow.credit(seller), ofSeller);
    }
}
