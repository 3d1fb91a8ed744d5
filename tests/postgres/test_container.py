import os
import socket

import psycopg
import pytest

from statefence.postgres.providers import open_server
from statefence.suite.errors import CannotRun
from statefence.suite.settings import Settings

IMAGE = os.environ.get("STATEFENCE_IMAGE") or Settings().image
# The engine refuses this name itself, and asks no registry.
NO_IMAGE = "0" * 64


@pytest.fixture(scope="module")
def engine():
    from docker.errors import DockerException
    from testcontainers.core.docker_client import DockerClient

    try:
        client = DockerClient().client
    except DockerException:
        if os.environ.get("STATEFENCE_REQUIRE_CONTAINER") == "1":
            raise
        pytest.skip("No container engine answers. .ci/with-docker supplies one.")
    yield client
    client.close()


def containers(engine, pid):
    return engine.containers.list(all=True, filters={"label": f"statefence.process={pid}"})


@pytest.mark.container
@pytest.mark.parametrize("provider", ["container", "auto"])
def test_a_container_serves_on_loopback_and_goes(engine, provider, monkeypatch):
    monkeypatch.setenv("PGSERVICE", "missing")
    before = containers(engine, os.getpid())
    with open_server(provider, IMAGE) as server:
        assert server.description.endswith(f"container ({IMAGE})")
        database = server.create_database(server.create_database())
        with database.as_default(), psycopg.connect(database.url) as conn:
            assert conn.execute("show fsync").fetchone() == ("off",)
        (container,) = set(containers(engine, os.getpid())) - set(before)
        assert [binding["HostIp"] for binding in container.ports["5432/tcp"]] == ["127.0.0.1"]
    assert containers(engine, os.getpid()) == before


@pytest.mark.container
def test_without_the_image_auto_is_local_and_container_fails(engine):
    with open_server("auto", NO_IMAGE) as server:
        assert ", local (" in server.description
        assert f"cannot get the image {NO_IMAGE}" in server.description
    with pytest.raises(CannotRun, match="Cannot get the image"), open_server("container", NO_IMAGE):
        pass


@pytest.mark.container
def test_the_next_run_removes_a_killed_runs_container_only(engine, other_run):
    killed, live = other_run("container", IMAGE), other_run("container", IMAGE)
    assert killed.stdout.readline() and live.stdout.readline()
    killed.kill()
    killed.wait()
    labels = {"statefence.machine": "another", "statefence.process": str(killed.pid)}
    foreign = engine.containers.create(IMAGE, labels=labels)
    try:
        with open_server("container", IMAGE):
            assert containers(engine, killed.pid) == [foreign]
            assert containers(engine, live.pid)
    finally:
        foreign.remove(v=True)
    live.terminate()
    live.wait()
    assert not containers(engine, live.pid)


def test_a_socket_without_an_engine_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/stale")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind("stale")
    with pytest.raises(CannotRun, match="No container engine answers"), open_server("container", IMAGE):
        pass
