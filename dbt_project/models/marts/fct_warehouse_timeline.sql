select * from {{ all_platforms('timeline') }}
