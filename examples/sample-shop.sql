-- The examples' database. SQLite has no decimal type, so totals are text, as the SQL step gives decimals elsewhere.
BEGIN;
CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY,
    customer TEXT NOT NULL,
    total TEXT NOT NULL,
    currency TEXT NOT NULL,
    paid_with TEXT NOT NULL,
    placed_at TEXT NOT NULL
);
INSERT OR IGNORE INTO orders VALUES
    ('A-1042', 'C-1', '149.90', 'BRL', 'card', '2026-12-01T09:30:00'),
    ('A-1043', 'C-1', '1000.00', 'BRL', 'card', '2026-12-02T14:05:00'),
    ('A-1044', 'C-2', '49.00', 'BRL', 'voucher', '2026-12-02T18:40:00'),
    ('A-1045', 'C-3', '200.00', 'BRL', 'card', '2026-12-04T11:15:00'),
    ('A-1046', 'C-3', '200.01', 'BRL', 'card', '2026-12-05T16:20:00'),
    ('A-1047', 'C-1', '9.50', 'BRL', 'card', '2026-12-07T08:00:00');
CREATE TABLE IF NOT EXISTS audit (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    order_id TEXT NOT NULL,
    outcome TEXT NOT NULL,
    caller TEXT NOT NULL,
    run TEXT NOT NULL
);
-- The primary key is what keeps an order from being refunded twice.
CREATE TABLE IF NOT EXISTS refunds (
    order_id TEXT PRIMARY KEY,
    amount TEXT NOT NULL,
    currency TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('pending', 'paid')),
    payment_id TEXT,
    run TEXT NOT NULL
);
COMMIT;
