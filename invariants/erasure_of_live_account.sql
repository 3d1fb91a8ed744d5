-- description: A person's data is being erased while their account can still add more.
-- severity: critical
-- for: 1m
select request.id, request.account_id, account.status
from person_data_request request join account on account.id = request.account_id
where request.state in ('ERASING', 'FAILED') and account.status not in ('DELETING', 'DELETED')
