//! Durable books with group commit.
