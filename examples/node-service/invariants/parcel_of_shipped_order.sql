-- description: A shipped order has one parcel, and no other order has any.
select orders.id, orders.status, count(parcel.id) as parcels
from orders left join parcel on parcel.order_id = orders.id
group by orders.id
having count(parcel.id) <> (orders.status = 'shipped')::int
