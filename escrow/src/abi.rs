//! Bindings generated from the committed artifact, which `scripts/contracts` checks against the source.

use alloy::sol_types::{SolType, SolValue};

alloy::sol!(Escrow, "artifacts/Escrow.json");

alloy::sol! {
    interface Token {
        function balanceOf(address account) returns (uint256);
        function allowance(address owner, address spender) returns (uint256);
        function approve(address spender, uint256 amount) returns (bool);
        function transfer(address to, uint256 amount) returns (bool);

        // As OpenZeppelin's ERC-20 and Tempo's TIP-20 spell it.
        error ERC20InsufficientBalance(address sender, uint256 balance, uint256 needed);
        error InsufficientBalance(uint256 available, uint256 required, address token);
    }
}

/// Turns a signed structure into the artifact's declaration of the same structure.
pub(crate) fn to_abi<T>(signed: &impl SolValue) -> T
where
    T: SolValue + From<<T::SolType as SolType>::RustType>,
{
    T::abi_decode(&signed.abi_encode())
        .expect("the harness and the contract declare the same structures")
}
