CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, age INTEGER);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, price REAL, stock INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, product_id INTEGER, quantity INTEGER, year INTEGER);

INSERT INTO customers VALUES
  (1, 'Ada', 'Oslo', 36), (2, 'Bo', 'Lima', 52), (3, 'Cy', 'Oslo', 23), (4, 'Di', 'Paris', 41),
  (5, 'Eli', 'Rome', 19), (6, 'Flo', 'Paris', 67), (7, 'Gus', 'Oslo', 45);

INSERT INTO products VALUES
  (1, 'pen', 'office', 2.5, 120), (2, 'desk', 'furniture', 240, 4), (3, 'lamp', 'furniture', 35, 0),
  (4, 'paper', 'office', 6, 300), (5, 'kettle', 'kitchen', 28, 17), (6, 'chair', 'furniture', 110, 9),
  (7, 'mug', 'kitchen', 8, 64), (8, 'stapler', 'office', 12, 0), (9, 'shelf', 'furniture', 75, 11);

INSERT INTO orders VALUES
  (1, 1, 1, 10, 2022), (2, 1, 2, 1, 2023), (3, 2, 5, 2, 2023), (4, 3, 7, 6, 2024),
  (5, 4, 6, 4, 2024), (6, 4, 4, 20, 2022), (7, 6, 1, 3, 2023), (8, 1, 7, 2, 2024),
  (9, 7, 3, 1, 2023), (10, 2, 1, 8, 2024), (11, 6, 9, 2, 2023);
