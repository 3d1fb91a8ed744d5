import os

import django
from django.conf import settings
from django.db import models, transaction

# libpq takes the rest from the PG* variables.
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()


class Ticket(models.Model):
    state = models.TextField()

    class Meta:
        app_label = "desk"
        db_table = "ticket"


@transaction.atomic
def take(id):
    ticket = (Ticket.objects.select_for_update() if os.environ["TICKET_LOCK"] else Ticket.objects).get(id=id)
    if ticket.state != "open":
        return False
    ticket.state = "taken"
    ticket.save()
    return True
