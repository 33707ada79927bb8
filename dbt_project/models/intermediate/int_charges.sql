select * from {{ all_platforms('charges') }}
