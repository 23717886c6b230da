-- Money is in millionths of a dollar, times are Unix seconds, and structured values are JSON.

CREATE TABLE deals (
    id BLOB PRIMARY KEY,
    lane TEXT NOT NULL,
    signed TEXT NOT NULL,
    manifest TEXT NOT NULL,
    -- The shape that a generated pool imitates. The pool is among the blobs.
    shape TEXT,
    pulse TEXT,
    -- 0 opening, 1 screening, 2 active, 3 closing, 4 settled
    stage BIGINT NOT NULL DEFAULT 0,
    deposit BIGINT NOT NULL,
    premium BIGINT NOT NULL,
    max_price BIGINT NOT NULL,
    -- The prices of its verified receipts, and the part of that which calibration and the screen took.
    billed BIGINT NOT NULL DEFAULT 0,
    overhead BIGINT NOT NULL DEFAULT 0,
    -- The running total that the seller may have. Once settled, what the chain paid it.
    released BIGINT NOT NULL DEFAULT 0,
    slashed BIGINT NOT NULL DEFAULT 0,
    faulted BIGINT NOT NULL DEFAULT 0,
    requests BIGINT NOT NULL DEFAULT 0,
    challenges BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE orders (
    deal BLOB NOT NULL,
    number BIGINT NOT NULL,
    -- request, calibration, screen or audit; the last two have a position
    purpose TEXT NOT NULL,
    position BIGINT NOT NULL,
    placed BIGINT NOT NULL,
    signed TEXT NOT NULL,
    -- The request, whose body is among the blobs, and its digest or, for an item, its identity.
    request TEXT NOT NULL,
    digest BLOB NOT NULL,
    -- The highest of an SDK's retries that this order has served.
    retry BIGINT NOT NULL,
    max_price BIGINT NOT NULL,
    -- pending, verified or unanswered
    state TEXT NOT NULL DEFAULT 'pending',
    price BIGINT NOT NULL DEFAULT 0,
    -- An item's grade, which is set once: pass, fail or missing.
    outcome TEXT,
    PRIMARY KEY (deal, number)
);
CREATE INDEX pending_orders ON orders (deal, number) WHERE state = 'pending';
CREATE INDEX drawn_items ON orders (deal, position) WHERE position > 0;

CREATE TABLE calibrations (
    questions BLOB PRIMARY KEY,
    measured TEXT NOT NULL,
    found_gap BIGINT NOT NULL
);

CREATE TABLE stops (
    seller BLOB PRIMARY KEY,
    stop TEXT NOT NULL
);
