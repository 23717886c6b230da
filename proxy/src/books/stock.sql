-- Payments on MPP's stock rails. A row outlives its evidence, so that no payment is spent or refunded twice.
CREATE TABLE payments (
    -- The nonce of its order.
    id BLOB PRIMARY KEY,
    -- The secret in its receipt's link.
    link BLOB NOT NULL UNIQUE,
    payment TEXT NOT NULL,
    -- pending, running, sold, then purged; or owed, then refunded; or, on a channel, failed
    state TEXT NOT NULL,
    -- When a pending payment is given up, or a sold one's evidence deleted.
    due BIGINT NOT NULL DEFAULT 0,
    -- What was paid or set aside, and once it is sold, its price.
    amount BIGINT NOT NULL,
    replica BIGINT,
    -- A sale's order, and its request, whose body is among the blobs.
    signed TEXT,
    request TEXT
);
CREATE INDEX payments_by_state ON payments (state, due);

-- The latest transaction that the seller has signed for each thing that it must do once.
CREATE TABLE transactions (
    purpose BLOB PRIMARY KEY,
    hash BLOB NOT NULL,
    signed TEXT NOT NULL
);

CREATE TABLE channels (
    id BLOB PRIMARY KEY,
    descriptor TEXT NOT NULL,
    -- open, closing (takes no vouchers) or closed
    state TEXT NOT NULL,
    -- The payer's highest voucher.
    voucher BIGINT NOT NULL DEFAULT 0,
    signature BLOB NOT NULL,
    -- The prices of its sold calls, and the worst cases of its running ones.
    spent BIGINT NOT NULL DEFAULT 0,
    reserved BIGINT NOT NULL DEFAULT 0,
    opened BIGINT NOT NULL,
    used BIGINT NOT NULL
);
CREATE INDEX unclosed_channels ON channels (state) WHERE state <> 'closed';
