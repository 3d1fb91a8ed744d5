-- description: A purged workspace still has a connection that is not uninstalled.
-- severity: critical
-- for: 1m
-- lifecycle: workspace
select connection.id, connection.workspace_id, connection.state
from connection join workspace on workspace.id = connection.workspace_id
where workspace.status = 'PURGED' and connection.state <> 'UNINSTALLED'
