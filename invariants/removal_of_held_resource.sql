-- description: A provider's resource is being removed while a connection holds it.
-- severity: critical
-- for: 1m
select connection.id, resource
from connection join resource_removal using (resource)
where resource_removal.pending and connection.state in ('ACTIVE', 'SUSPENDED')
