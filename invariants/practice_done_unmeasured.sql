-- description: A practice is reported as done, though it has no result or one of its items was withheld.
-- severity: critical
-- for: 0s
select practice.id, practice.review_id
from review_practice practice
left join review_item item on item.practice_id = practice.id
where practice.status = 'DONE'
group by practice.id
having count(item.result_id) = 0 or bool_or(item.state = 'WITHHELD')
