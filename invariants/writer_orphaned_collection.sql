-- description: A collection is neither live nor being built.
-- lifecycle: writer_run
select run.id, run.destination, run.state
from writer_collection collection
join writer_run run on run.id = collection.run_id
where run.state <> 'OPEN' and not exists (select from writer_alias live where live.run_id = run.id)
