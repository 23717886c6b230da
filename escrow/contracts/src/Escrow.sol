// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {IERC20Metadata} from "@openzeppelin/contracts/token/ERC20/extensions/IERC20Metadata.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

import {Bond, Deal, IEscrow, Params, Phase} from "./IEscrow.sol";
import {Receipts, RuledReceipt} from "./Receipts.sol";
import {Audit, Close, Offer, Order, Release, Ruling, Signed, Terms, Verdict} from "./Signed.sol";

/// @notice Earnest's escrow. `IEscrow` documents it.
contract Escrow is IEscrow {
    using SafeERC20 for IERC20;

    /// A pass rate of one.
    uint256 private constant CERTAIN = 1e6;
    /// A bad receipt on a stock rail loses money if more than one in this many is claimed.
    uint256 private constant CLAIM_MULTIPLE = 10;

    IERC20 public immutable token;
    bytes32 private immutable BEACON;
    uint64 private immutable BEACON_GENESIS;
    uint32 private immutable BEACON_PERIOD;
    uint32 private immutable BEACON_MARGIN;
    uint32 private immutable DISPUTE_WINDOW;
    uint32 private immutable UNBOND_DELAY;

    mapping(bytes32 id => Deal) private deals;
    mapping(address seller => Bond) private bonds;
    // Wider than any amount, so that no balance can overflow and block the other side's settlement.
    mapping(address account => uint256) public credit;
    mapping(bytes32 receipt => uint64) public claimed;

    constructor(IERC20Metadata dollar, Params memory chosen) {
        if (
            dollar.decimals() != 6 || chosen.beaconPeriod == 0 || chosen.beaconMargin == 0 || chosen.disputeWindow == 0
                || chosen.unbondDelay <= chosen.disputeWindow
        ) revert BadParams();

        token = dollar;
        BEACON = chosen.beacon;
        BEACON_GENESIS = chosen.beaconGenesis;
        BEACON_PERIOD = chosen.beaconPeriod;
        BEACON_MARGIN = chosen.beaconMargin;
        DISPUTE_WINDOW = chosen.disputeWindow;
        UNBOND_DELAY = chosen.unbondDelay;
    }

    function open(Terms memory terms, bytes memory sellerSignature) external returns (bytes32 id) {
        id = Signed.digest(_domain(), terms);
        Deal storage state = deals[id];
        Bond storage stake = bonds[terms.seller];
        if (msg.sender != terms.buyer) revert NotBuyer();
        if (state.phase != Phase.Unopened) revert DealExists();
        if (block.timestamp > terms.openBy) revert TooLateToOpen();
        if (block.timestamp > terms.expiry) revert DealExpired();
        Signed.requireSigner(id, sellerSignature, terms.seller);
        _checkAudit(terms);
        if (terms.penalty > stake.total - stake.reserved - stake.unbonding) revert BondTooLow();

        state.phase = Phase.Open;
        state.deposit = terms.deposit;
        stake.reserved += terms.penalty;
        credit[terms.seller] += terms.premium;

        emit Opened(id, terms.buyer, terms.seller, terms.deposit, terms.premium);
        _collect(uint256(terms.deposit) + terms.premium);
    }

    function topUp(Terms memory terms, uint64 amount) external {
        (bytes32 id, Deal storage state) = _live(terms);
        if (msg.sender != terms.buyer) revert NotBuyer();
        if (state.phase != Phase.Open) revert DealNotOpen();
        if (block.timestamp > terms.expiry) revert DealExpired();

        state.deposit += amount;

        emit ToppedUp(id, state.deposit);
        _collect(amount);
    }

    function redeem(Terms memory terms, uint64 total, bytes memory buyerSignature) external {
        (bytes32 id, Deal storage state) = _live(terms);
        Signed.requireSigner(Signed.digest(_domain(), Release(id, total)), buyerSignature, terms.buyer);
        // Capped and not refused, or a buyer could replace a good release with one that is too large to redeem.
        total = _min(total, state.deposit);
        if (total <= state.redeemed) revert NothingNew();

        _paySeller(state, terms.seller, total);

        emit Redeemed(id, total);
    }

    function acknowledge(Terms memory terms, Order memory order, bytes memory buyerSignature) external {
        (bytes32 id, Deal storage state) = _live(terms);
        if (order.deal != id) revert WrongDeal();
        Signed.requireSigner(Signed.digest(_domain(), order), buyerSignature, terms.buyer);

        _raiseOwed(id, state, terms.seller, order.settledTotal);
    }

    function submitRuling(Terms memory terms, Ruling memory ruling, bytes memory notarySignature) external {
        (bytes32 id, Deal storage state) = _live(terms);
        if (ruling.deal != id) revert WrongDeal();
        Signed.requireNotary(Signed.digest(_domain(), ruling), notarySignature, terms.notaries);

        if (ruling.verdict == Verdict.OWED) return _raiseOwed(id, state, terms.seller, ruling.amount);

        if (ruling.verdict != Verdict.BAD_RECEIPT && ruling.verdict != Verdict.DEFICIT) revert Receipts.WrongVerdict();
        if (state.faulted) revert DealFaulted();
        if (state.phase == Phase.Closing && block.timestamp >= state.windowEnds) revert WindowOver();

        state.faulted = true;

        emit Faulted(id, ruling.verdict, ruling.subject);
        // A fresh window, or a fault filed at the last moment would take back releases not yet redeemed.
        _startWindow(id, state);
    }

    function close(Terms memory terms, uint64 total, bytes memory buyerSignature, bytes memory sellerSignature)
        external
    {
        (bytes32 id, Deal storage state) = _live(terms);
        bytes32 agreement = Signed.digest(_domain(), Close(id, total));
        Signed.requireSigner(agreement, buyerSignature, terms.buyer);
        Signed.requireSigner(agreement, sellerSignature, terms.seller);
        if (state.faulted) revert DealFaulted();
        if (total < state.redeemed) revert BelowRedeemed();
        if (total > state.deposit) revert AboveDeposit();

        _settle(id, state, terms, total);
    }

    function requestClose(Terms memory terms) external {
        (bytes32 id, Deal storage state) = _live(terms);
        if (state.phase != Phase.Open) revert DealNotOpen();
        if (msg.sender != terms.buyer && msg.sender != terms.seller && block.timestamp <= terms.expiry) {
            revert NotParty();
        }

        _startWindow(id, state);
    }

    function settle(Terms memory terms) external {
        (bytes32 id, Deal storage state) = _live(terms);
        if (state.phase != Phase.Closing) revert DealNotClosing();
        if (block.timestamp < state.windowEnds) revert WindowOpen();

        uint64 paid = state.redeemed;
        if (!state.faulted && state.owed > paid) {
            paid += _min(_min(state.owed, state.deposit) - paid, terms.trancheCap);
        }
        _settle(id, state, terms, paid);
    }

    function claim(Offer memory offer, bytes memory offerSignature, RuledReceipt memory ruled) external {
        bytes32 domain = _domain();
        Order memory order = ruled.order;
        if (order.deal != 0) revert WrongDeal();
        if (order.manifest != Signed.digest(domain, offer)) revert WrongOffer();
        Signed.requireSigner(order.manifest, offerSignature, offer.seller);
        bytes32 receipt = Receipts.requireVerdict(domain, ruled, Verdict.BAD_RECEIPT, offer.seller, offer.notaries);
        if (claimed[receipt] != 0) revert AlreadyClaimed();

        // From the order's price, since a bad receipt can state any.
        Bond storage stake = bonds[offer.seller];
        uint64 amount = _min(CLAIM_MULTIPLE * order.maxPrice, stake.total - stake.reserved);
        if (amount == 0) revert NothingToPay();

        claimed[receipt] = amount;
        stake.total -= amount;
        stake.unbonding = _min(stake.unbonding, stake.total - stake.reserved);
        credit[order.buyer] += amount;

        emit Claimed(receipt, order.buyer, offer.seller, amount);
    }

    function withdraw() external {
        uint256 amount = credit[msg.sender];
        if (amount == 0) revert NothingToPay();

        credit[msg.sender] = 0;

        emit Withdrawn(msg.sender, amount);
        token.safeTransfer(msg.sender, amount);
    }

    function bond(uint64 amount) external {
        bonds[msg.sender].total += amount;

        emit Bonded(msg.sender, amount);
        _collect(amount);
    }

    function requestUnbond(uint64 amount) external {
        Bond storage stake = bonds[msg.sender];
        if (amount > stake.total - stake.reserved) revert BondTooLow();

        stake.unbonding = amount;
        stake.unbondAt = uint64(block.timestamp) + UNBOND_DELAY;

        emit Unbonding(msg.sender, amount, stake.unbondAt);
    }

    function unbond() external {
        Bond storage stake = bonds[msg.sender];
        uint64 amount = stake.unbonding;
        if (amount == 0) revert NothingToPay();
        if (block.timestamp < stake.unbondAt) revert StillBonded();

        stake.total -= amount;
        stake.unbonding = 0;

        emit Unbonded(msg.sender, amount);
        token.safeTransfer(msg.sender, amount);
    }

    function params() external view returns (Params memory) {
        return Params(BEACON, BEACON_GENESIS, BEACON_PERIOD, BEACON_MARGIN, DISPUTE_WINDOW, UNBOND_DELAY);
    }

    function deal(bytes32 id) external view returns (Deal memory) {
        return deals[id];
    }

    function bondOf(address seller) external view returns (Bond memory) {
        return bonds[seller];
    }

    function _checkAudit(Terms memory terms) private view {
        Audit memory audit = terms.audit;
        if (audit.poolSize == 0) {
            Audit memory none;
            if (keccak256(abi.encode(audit)) != keccak256(abi.encode(none))) revert BadAudit();
            return;
        }

        if (audit.p1 == 0 || audit.p1 >= audit.p0 || audit.p0 >= CERTAIN || audit.invAlpha < 2 || audit.invBeta < 2) {
            revert BadAudit();
        }
        if (audit.beacon != BEACON) revert WrongBeacon();
        // The premium must be spent before anyone knows the pool's order.
        if (
            audit.round == 0
                || BEACON_GENESIS + uint256(audit.round - 1) * BEACON_PERIOD < block.timestamp + BEACON_MARGIN
        ) revert RoundTooSoon();
        // A false deficit wins a tranche and the penalty, with a chance of at most alpha.
        if (uint256(terms.premium) * audit.invAlpha < uint256(terms.trancheCap) + terms.penalty) {
            revert PremiumTooLow();
        }
    }

    function _raiseOwed(bytes32 id, Deal storage state, address seller, uint64 total) private {
        if (msg.sender != seller) revert NotSeller();
        if (total <= state.owed) revert NothingNew();

        state.owed = total;

        emit Owed(id, total);
    }

    function _startWindow(bytes32 id, Deal storage state) private {
        state.phase = Phase.Closing;
        state.windowEnds = uint48(block.timestamp) + DISPUTE_WINDOW;

        emit Closing(id, state.windowEnds);
    }

    function _settle(bytes32 id, Deal storage state, Terms memory terms, uint64 paid) private {
        uint64 refunded = state.deposit - paid;
        uint64 slashed = state.faulted ? terms.penalty : 0;

        state.phase = Phase.Settled;
        state.slashed = slashed;
        Bond storage stake = bonds[terms.seller];
        stake.reserved -= terms.penalty;
        stake.total -= slashed;
        _paySeller(state, terms.seller, paid);
        credit[terms.buyer] += uint256(refunded) + slashed;

        emit Settled(id, paid, refunded, slashed);
    }

    function _paySeller(Deal storage state, address seller, uint64 total) private {
        credit[seller] += total - state.redeemed;
        state.redeemed = total;
    }

    function _collect(uint256 amount) private {
        token.safeTransferFrom(msg.sender, address(this), amount);
    }

    /// The deal that `terms` opened, if it is not yet settled.
    function _live(Terms memory terms) private view returns (bytes32 id, Deal storage state) {
        id = Signed.digest(_domain(), terms);
        state = deals[id];
        if (state.phase != Phase.Open && state.phase != Phase.Closing) revert DealNotLive();
    }

    function _domain() private view returns (bytes32) {
        return Signed.domainOf(address(this));
    }

    function _min(uint256 amount, uint64 limit) private pure returns (uint64) {
        return amount < limit ? uint64(amount) : limit;
    }
}
