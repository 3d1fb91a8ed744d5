-- description: More than two permits are active.
select count(*) from permit where state = 'active' having count(*) > 2
