-- description: An entrypoint with a concurrency limit of 1 runs more than one job.
select entrypoint from pgqueuer where status = 'picked' group by entrypoint having count(*) > 1
