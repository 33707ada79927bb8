select * from {{ all_platforms('resources') }}
