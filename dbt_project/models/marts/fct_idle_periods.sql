{{ config(materialized='by_day') }}

select * from {{ all_platforms('idle_periods') }}
