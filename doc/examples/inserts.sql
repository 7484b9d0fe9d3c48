-- 300,000 inserts into a table with two indexes, in three transactions.
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, note TEXT);
CREATE INDEX by_customer ON orders (customer);
CREATE INDEX by_note ON orders (note);

CREATE TEMP VIEW batch AS
  WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
  SELECT abs(random()) % 50000, hex(randomblob(12)) FROM n;

INSERT INTO orders (customer, note) SELECT * FROM batch;
INSERT INTO orders (customer, note) SELECT * FROM batch;
INSERT INTO orders (customer, note) SELECT * FROM batch;
SELECT count(*) || ' rows' FROM orders;
