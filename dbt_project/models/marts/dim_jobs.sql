select job, name, platform as scheduler, job_type, target, cron, commands, is_active
from {{ all_platforms('jobs') }}
