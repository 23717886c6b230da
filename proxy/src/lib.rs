//! The proxy: sells calls and proves them.
