-- description: A run has output that was written under a lease which it has since lost.
-- severity: critical
-- for: 0s
select run.id, run.lease_epoch, output.lease_epoch as written_under
from agent_run run
join agent_run_output output on output.run_id = run.id
where run.state = 'QUEUED' or output.lease_epoch <> run.lease_epoch
