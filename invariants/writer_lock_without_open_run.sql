-- description: A writer's run is open without its lock, or a lock is held by a run that has ended.
-- severity: critical
-- lifecycle: writer_run
select run.id, run.destination, run.state
from writer_run run
left join writer_lock held on held.run_id = run.id and held.destination = run.destination
where (run.state = 'OPEN') <> (held.run_id is not null)
