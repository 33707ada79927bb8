"""Read SQL and say what it means, with no warehouse. All use of sqlglot is in this package.

    text --parse--> sqlglot's tree --convert--> our `tree` --bind--> `Bound`

To "bind" a query is to resolve each name in it against its parents' columns, as a warehouse does
before running it. The result has the output columns, their types, where each comes from, and the
errors that the warehouse would raise. Read `shapes.py` first, then `bind.py`.

`queries.py` runs the first two steps, once for each distinct statement. What differs between
warehouses is data in `dialects/`.
"""
