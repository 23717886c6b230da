// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";

/// @notice A test stand-in for Tempo's channel precompile (TIP-1034), which anvil lacks. Never deploy it.
/// @dev It has the calls that Earnest and the stock clients make, takes only secp256k1 vouchers, and emits nothing.
contract ChannelStandIn {
    struct Descriptor {
        address payer;
        address payee;
        address operator;
        address token;
        bytes32 salt;
        address authorizedSigner;
        bytes32 expiringNonceHash;
    }

    struct State {
        uint96 settled;
        uint96 deposit;
        uint32 closeRequestedAt;
    }

    uint64 public constant CLOSE_GRACE_PERIOD = 15 minutes;

    /// @dev Only a node knows a transaction's hash, so the sandbox writes it here, by salt, before it sends one.
    mapping(bytes32 salt => bytes32) private openingHashes;
    mapping(bytes32 id => State) public getChannelState;

    error ChannelAlreadyExists();
    error ChannelNotFound();
    error NotPayer();
    error NotPayeeOrOperator();
    error ZeroDeposit();
    error InvalidSignature();
    error AmountExceedsDeposit();
    error CaptureAmountInvalid();
    error CloseNotReady();

    function open(address payee, address operator, address token, uint96 deposit, bytes32 salt, address signer)
        external
        returns (bytes32 id)
    {
        id = _id(Descriptor(msg.sender, payee, operator, token, salt, signer, openingHashes[salt]));
        require(deposit > 0, ZeroDeposit());
        require(getChannelState[id].deposit == 0, ChannelAlreadyExists());
        getChannelState[id].deposit = deposit;
        require(IERC20(token).transferFrom(msg.sender, address(this), deposit));
    }

    function topUp(Descriptor calldata channel, uint96 amount) external {
        State storage state = _payers(channel);
        state.deposit += amount;
        state.closeRequestedAt = 0;
        require(IERC20(channel.token).transferFrom(msg.sender, address(this), amount));
    }

    function close(Descriptor calldata channel, uint96 voucher, uint96 capture, bytes calldata signature) external {
        uint96 deposit = getChannelState[_id(channel)].deposit;
        require(deposit > 0, ChannelNotFound());
        require(msg.sender == channel.payee || msg.sender == channel.operator, NotPayeeOrOperator());
        require(capture <= voucher, CaptureAmountInvalid());
        require(capture <= deposit, AmountExceedsDeposit());
        if (capture > 0) {
            address signer = channel.authorizedSigner == address(0) ? channel.payer : channel.authorizedSigner;
            require(ECDSA.recover(_voucherDigest(_id(channel), voucher), signature) == signer, InvalidSignature());
        }
        _end(channel, capture);
    }

    function requestClose(Descriptor calldata channel) external {
        State storage state = _payers(channel);
        if (state.closeRequestedAt == 0) state.closeRequestedAt = uint32(block.timestamp);
    }

    function withdraw(Descriptor calldata channel) external {
        uint32 requested = _payers(channel).closeRequestedAt;
        require(requested != 0 && block.timestamp >= requested + CLOSE_GRACE_PERIOD, CloseNotReady());
        _end(channel, 0);
    }

    function getChannelStatesBatch(bytes32[] calldata ids) external view returns (State[] memory states) {
        states = new State[](ids.length);
        for (uint256 i; i < ids.length; ++i) {
            states[i] = getChannelState[ids[i]];
        }
    }

    function _end(Descriptor calldata channel, uint96 capture) private {
        uint96 rest = getChannelState[_id(channel)].deposit - capture;
        delete getChannelState[_id(channel)];
        if (capture > 0) require(IERC20(channel.token).transfer(channel.payee, capture));
        if (rest > 0) require(IERC20(channel.token).transfer(channel.payer, rest));
    }

    /// @dev The state of a channel whose payer is the caller.
    function _payers(Descriptor calldata channel) private view returns (State storage state) {
        state = getChannelState[_id(channel)];
        require(state.deposit > 0, ChannelNotFound());
        require(msg.sender == channel.payer, NotPayer());
    }

    function _id(Descriptor memory channel) private view returns (bytes32) {
        return keccak256(abi.encode(channel, address(this), block.chainid));
    }

    function _voucherDigest(bytes32 id, uint96 amount) private view returns (bytes32) {
        bytes32 domain = keccak256(
            abi.encode(
                keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"),
                keccak256("TIP20 Channel Reserve"),
                keccak256("1"),
                block.chainid,
                address(this)
            )
        );
        bytes32 voucher =
            keccak256(abi.encode(keccak256("Voucher(bytes32 channelId,uint96 cumulativeAmount)"), id, amount));
        return keccak256(abi.encodePacked(hex"1901", domain, voucher));
    }
}
