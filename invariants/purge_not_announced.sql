-- description: A workspace was purged without the durable event that closes its children in other modules.
-- severity: critical
-- for: 1m
select id
from workspace
where status = 'PURGED'
  and not exists (select from outbox where topic = 'WORKSPACE_PURGED' and subject_id = workspace.id)
