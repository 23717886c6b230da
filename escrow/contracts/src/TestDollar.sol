// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// @notice A worthless six-decimal token for development chains. Its deployer gets the whole supply.
contract TestDollar is ERC20("Test Dollar", "TEST") {
    constructor() {
        _mint(msg.sender, type(uint64).max);
    }

    function decimals() public pure override returns (uint8) {
        return 6;
    }
}
