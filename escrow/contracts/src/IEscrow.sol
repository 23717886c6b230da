// SPDX-License-Identifier: MIT
pragma solidity ^0.8.24;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

import {RuledReceipt} from "./Receipts.sol";
import {Offer, Order, Ruling, Terms} from "./Signed.sol";

/// @notice What an escrow fixes for good when it is deployed. Times are in seconds.
struct Params {
    /// The drand chain's hash.
    bytes32 beacon;
    /// Unix time of the beacon's round 1.
    uint64 beaconGenesis;
    uint32 beaconPeriod;
    /// The least time from a deal's opening to its beacon round.
    uint32 beaconMargin;
    uint32 disputeWindow;
    /// Longer than the dispute window.
    uint32 unbondDelay;
}

/// @notice A deal only moves down this list.
enum Phase {
    Unopened,
    Open,
    Closing,
    Settled
}

/// @notice A deal's money. Once it is settled the seller has had `redeemed`, and the buyer the rest of the deposit
/// plus `slashed`.
/// @dev One storage slot, and a second only for a deal that ends in a slash.
struct Deal {
    Phase phase;
    bool faulted;
    /// Unix time from which a closing deal can be settled, and no fault can be filed.
    uint48 windowEnds;
    uint64 deposit;
    /// Credited to the seller out of the deposit so far.
    uint64 redeemed;
    /// The highest running total that the seller has proved.
    uint64 owed;
    uint64 slashed;
}

/// @notice A seller's bond. `reserved` and `unbonding` are separate parts of `total`.
struct Bond {
    uint64 total;
    /// The penalties of the seller's unsettled deals.
    uint64 reserved;
    uint64 unbonding;
    /// Unix time from which `unbonding` can be taken out.
    uint64 unbondAt;
}

/// @notice Holds buyers' deposits and sellers' bonds. It has no owner and cannot be upgraded.
/// @dev Money is in the token's units, millionths of a dollar. Tokens only ever move between the escrow and the
/// caller; what a call owes to anyone else becomes credit, so a party that the token blocks holds up nobody.
interface IEscrow {
    event Opened(bytes32 indexed id, address indexed buyer, address indexed seller, uint64 deposit, uint64 premium);
    event ToppedUp(bytes32 indexed id, uint64 deposit);
    event Redeemed(bytes32 indexed id, uint64 total);
    event Owed(bytes32 indexed id, uint64 total);
    event Faulted(bytes32 indexed id, uint8 verdict, bytes32 subject);
    event Closing(bytes32 indexed id, uint48 windowEnds);
    event Settled(bytes32 indexed id, uint64 paid, uint64 refunded, uint64 slashed);
    event Claimed(bytes32 indexed receipt, address indexed buyer, address indexed seller, uint64 amount);
    event Withdrawn(address indexed account, uint256 amount);
    event Bonded(address indexed seller, uint64 amount);
    event Unbonding(address indexed seller, uint64 amount, uint64 unbondAt);
    event Unbonded(address indexed seller, uint64 amount);

    error BadParams();
    error NotBuyer();
    error NotSeller();
    error NotParty();
    error DealExists();
    error DealNotOpen();
    error DealNotClosing();
    error DealNotLive();
    error DealFaulted();
    error TooLateToOpen();
    error DealExpired();
    error BadAudit();
    error WrongBeacon();
    error RoundTooSoon();
    error PremiumTooLow();
    error BondTooLow();
    error WrongDeal();
    error NothingNew();
    error BelowRedeemed();
    error AboveDeposit();
    error WindowOpen();
    error WindowOver();
    error WrongOffer();
    error AlreadyClaimed();
    error NothingToPay();
    error StillBonded();

    /// @notice The buyer opens a deal that the seller signed. Takes the deposit and the premium, credits the premium
    /// to the seller, and reserves the penalty from its bond. The same terms never open twice.
    function open(Terms calldata terms, bytes calldata sellerSignature) external returns (bytes32 id);

    /// @notice The buyer adds `amount` to the deposit of an open deal that has not expired.
    function topUp(Terms calldata terms, uint64 amount) external;

    /// @notice Credits the seller up to a `Release`'s total, or the deposit if that is less. Anyone may call it, at any
    /// time before settlement.
    function redeem(Terms calldata terms, uint64 total, bytes calldata buyerSignature) external;

    /// @notice The seller shows an order in which the buyer acknowledged a running total, to be paid at settlement.
    function acknowledge(Terms calldata terms, Order calldata order, bytes calldata buyerSignature) external;

    /// @notice Files the ruling of a notary that the terms list. A bad receipt or a deficit, filed by anyone before the
    /// window ends, marks the deal's one fault and starts a full window. An amount owed, filed by the seller, counts
    /// like an acknowledgement.
    function submitRuling(Terms calldata terms, Ruling calldata ruling, bytes calldata notarySignature) external;

    /// @notice Settles at once on a `Close` that both sides signed, unless a fault stands.
    function close(Terms calldata terms, uint64 total, bytes calldata buyerSignature, bytes calldata sellerSignature)
        external;

    /// @notice Starts the dispute window. Either party may, and after expiry anyone.
    function requestClose(Terms calldata terms) external;

    /// @notice Anyone settles a deal whose window is over. After a fault the seller keeps only what it redeemed and the
    /// buyer also gets the penalty. Otherwise the seller gets what it is owed, up to one tranche above what it redeemed.
    function settle(Terms calldata terms) external;

    /// @notice Compensates a buyer on MPP's stock rails (an order with no deal) for a receipt ruled bad, once, with ten
    /// times the order's maximum price or all of the seller's unreserved bond if that is less.
    function claim(Offer calldata offer, bytes calldata offerSignature, RuledReceipt calldata ruled) external;

    /// @notice Sends the caller all of its credit.
    function withdraw() external;

    /// @notice Adds `amount` to the caller's bond.
    function bond(uint64 amount) external;

    /// @notice Sets how much of the caller's unreserved bond is leaving, and restarts the delay. Zero cancels.
    function requestUnbond(uint64 amount) external;

    /// @notice Sends the caller what is leaving its bond, once the delay is over.
    function unbond() external;

    /// @notice The one token that the escrow holds.
    function token() external view returns (IERC20);

    /// @notice The beacon and the delays.
    function params() external view returns (Params memory);

    /// @notice The deal whose terms have the digest `id`. It stays readable after settlement.
    function deal(bytes32 id) external view returns (Deal memory);

    /// @notice A seller's bond.
    function bondOf(address seller) external view returns (Bond memory);

    /// @notice What `account` can withdraw.
    function credit(address account) external view returns (uint256);

    /// @notice What `claim` paid for the receipt with this digest, or zero.
    function claimed(bytes32 receipt) external view returns (uint64);
}
