create table orders (
    id int generated always as identity primary key,
    request_key text not null unique,
    item text not null,
    status text not null default 'placed' check (status in ('placed', 'packing', 'shipped', 'cancelled')),
    ticket int not null default 0,
    packing_until timestamptz,
    check ((status = 'packing') = (packing_until is not null))
);

create table parcel (
    id int generated always as identity primary key,
    order_id int not null references orders
);
