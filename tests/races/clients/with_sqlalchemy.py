import os

from sqlalchemy import create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

engine = create_engine(os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:"))


class Base(DeclarativeBase):
    pass


class Ticket(Base):
    __tablename__ = "ticket"
    id: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str]


def take(id):
    with Session(engine) as session, session.begin():
        ticket = session.get(Ticket, id, with_for_update=bool(os.environ["TICKET_LOCK"]) or None)
        if ticket.state != "open":
            return False
        ticket.state = "taken"
    return True
