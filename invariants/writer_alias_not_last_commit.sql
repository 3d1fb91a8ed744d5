-- description: The live collection is not that of the destination's last committed run.
-- severity: critical
-- lifecycle: writer_run
select live.destination, live.run_id, run.state
from writer_alias live
join writer_run run on run.id = live.run_id
where run.state <> 'COMMITTED'
   or exists (
       select from writer_run later
       where later.destination = live.destination and later.state = 'COMMITTED' and later.ended_at > run.ended_at)
