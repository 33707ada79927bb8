"""Read SQL and say what it means, with no warehouse. All use of sqlglot is in this package.

    text --parse--> sqlglot's tree --lower--> our `tree` --bind--> `Bound`: columns, types, faults

`queries` runs the first two steps, once for each distinct statement. `bind` runs the third, once
for each set of parents. What differs between warehouses is data in `dialects`.
"""
