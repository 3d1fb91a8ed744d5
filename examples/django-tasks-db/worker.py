"""The package's own worker, cut in two where it has claimed a task."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
django.setup()

from django_tasks import task  # noqa: E402
from django_tasks_db.management.commands.db_worker import Worker  # noqa: E402

OPTIONS = {"queue_names": ["*"], "excluded_queue_names": [], "backend_name": "default", "worker_id": "worker"}
ONE_TASK = {"batch": True, "max_tasks": 0, "interval": 0, "startup_delay": False}


@task()
def divide(by):
    return 1 / by


def enqueue(by):
    return divide.enqueue(by)


def claim():
    claimed = []
    worker = Worker(**OPTIONS, **ONE_TASK)
    worker.run_task = claimed.append
    worker.run()
    return claimed


def run(claim):
    Worker(**OPTIONS, **ONE_TASK).run_task(claim)
