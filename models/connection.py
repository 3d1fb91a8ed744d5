"""A workspace's connection to a provider: its states, its named edges, and which event may take which."""

from enum import StrEnum


class ConnectionState(StrEnum):
    PENDING = "PENDING"
    ACTIVE = "ACTIVE"
    SUSPENDED = "SUSPENDED"
    UNINSTALLED = "UNINSTALLED"

    def can_move_to(self, target: "ConnectionState") -> bool:
        return target in TRANSITIONS[self]


class Edge(StrEnum):
    CONNECT = "CONNECT"
    SUSPEND = "SUSPEND"
    RESUME = "RESUME"
    DISCONNECT = "DISCONNECT"
    RECONNECT = "RECONNECT"


TRANSITIONS: dict[ConnectionState, dict[ConnectionState, Edge]] = {
    ConnectionState.PENDING: {ConnectionState.ACTIVE: Edge.CONNECT, ConnectionState.UNINSTALLED: Edge.DISCONNECT},
    ConnectionState.ACTIVE: {ConnectionState.SUSPENDED: Edge.SUSPEND, ConnectionState.UNINSTALLED: Edge.DISCONNECT},
    ConnectionState.SUSPENDED: {ConnectionState.ACTIVE: Edge.RESUME, ConnectionState.UNINSTALLED: Edge.DISCONNECT},
    ConnectionState.UNINSTALLED: {ConnectionState.ACTIVE: Edge.RECONNECT},
}


class Provider(StrEnum):
    GITHUB = "GITHUB"
    GITLAB = "GITLAB"
    OUTLINE = "OUTLINE"
    SLACK = "SLACK"


class EventType(StrEnum):
    """The use case that asks for a transition. It is the service's own word, never a caller's."""

    INITIATE = "INITIATE"
    OAUTH_COMPLETE = "OAUTH_COMPLETE"
    SUSPEND = "SUSPEND"
    RESUME = "RESUME"
    DISCONNECT = "DISCONNECT"
    WORKSPACE_PURGE = "WORKSPACE_PURGE"
    PING = "PING"

    def authorises(self, edge: Edge, provider: Provider) -> bool:
        match edge:
            case Edge.RECONNECT if self is EventType.OAUTH_COMPLETE:
                return provider in (Provider.GITHUB, Provider.SLACK)
            case Edge.CONNECT | Edge.RECONNECT:
                return self in (EventType.INITIATE, EventType.OAUTH_COMPLETE)
            case Edge.RESUME:
                return self is EventType.RESUME
            case Edge.SUSPEND | Edge.DISCONNECT:
                return True
