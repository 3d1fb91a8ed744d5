-- description: A named queue runs two jobs at once.
select job_queue_id from graphile_worker._private_jobs
where locked_at is not null and job_queue_id is not null
group by job_queue_id having count(*) > 1
