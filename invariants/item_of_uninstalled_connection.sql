-- description: Data that was fetched through a connection outlived its disconnect.
-- severity: critical
-- for: 1m
select synced_item.id, synced_item.connection_id
from connection join synced_item on synced_item.connection_id = connection.id
where connection.state = 'UNINSTALLED'
