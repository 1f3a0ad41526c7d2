"""Reaching the Redis server that holds a queue, and seeing who leads it."""

from dispatcher.redis.connections import OPTIONS, SOCKET_TIMEOUT
from dispatcher.redis.leader import Leader, Probe, millis, probe
from dispatcher.redis.shared import Server

__all__ = ["OPTIONS", "SOCKET_TIMEOUT", "Leader", "Probe", "Server", "millis", "probe"]
