-- Money is in millionths of a dollar, times are Unix seconds, and signed messages are JSON.

CREATE TABLE manifests (
    digest BLOB PRIMARY KEY,
    signed TEXT NOT NULL
);

-- Terms that the seller has signed, until it is known what became of them.
CREATE TABLE offers (
    id BLOB PRIMARY KEY,
    terms TEXT NOT NULL,
    open_by BIGINT NOT NULL
);

CREATE TABLE deals (
    id BLOB PRIMARY KEY,
    agreement TEXT NOT NULL,
    -- open, closing (takes no orders) or settled
    state TEXT NOT NULL,
    deposit BIGINT NOT NULL,
    -- The prices of its sold orders, and the maximum prices of its running ones.
    billed BIGINT NOT NULL DEFAULT 0,
    reserved BIGINT NOT NULL DEFAULT 0,
    -- The buyer's highest acknowledgement, and the order that carried it.
    settled_through BIGINT NOT NULL DEFAULT 0,
    settled_total BIGINT NOT NULL DEFAULT 0,
    acknowledgement TEXT,
    -- The buyer's highest release.
    released BIGINT NOT NULL DEFAULT 0,
    signed_release TEXT
);
CREATE INDEX unsettled_deals ON deals (state) WHERE state <> 'settled';

CREATE TABLE orders (
    deal BLOB NOT NULL,
    number BIGINT NOT NULL,
    -- running, sold, failed (may run again) or void
    state TEXT NOT NULL,
    -- These three are null in an order that was voided before it came.
    nonce BLOB,
    digest BLOB,
    signed TEXT,
    max_price BIGINT NOT NULL DEFAULT 0,
    price BIGINT NOT NULL DEFAULT 0,
    -- The replica that last ran it, and when.
    replica BIGINT,
    started BIGINT,
    -- A sold order's request, whose body is among the blobs.
    request TEXT,
    PRIMARY KEY (deal, number)
);
CREATE UNIQUE INDEX burned_nonces ON orders (deal, nonce);
CREATE INDEX running_orders ON orders (replica) WHERE state = 'running';

-- Replies that the upstream stored, which only their buyer may name.
CREATE TABLE stored_replies (
    buyer BLOB NOT NULL,
    id TEXT NOT NULL,
    PRIMARY KEY (buyer, id)
);

CREATE TABLE replicas (
    id BIGINT PRIMARY KEY,
    -- Its latest heartbeat, and the first of an unbroken run of them.
    seen BIGINT NOT NULL,
    since BIGINT NOT NULL
);
