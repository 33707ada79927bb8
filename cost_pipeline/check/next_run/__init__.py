"""What dbt will do with the edits on the next production run.

`walk.py` visits each node that an edit reaches, parents first, and puts it through these stages.
Each stage returns a value, and together they make the node's `Forecast`, which the rules read.

    plans         how dbt writes the relation: create, rebuild, add to it, ...
    node_sql      the columns that its SQL gives before and after, and what would make it fail
    column_diff   how those two differ
    blame         which edit is behind each difference
    stored_table  what an existing table does with the differences
    drift         what ends up unlike a full refresh
"""
