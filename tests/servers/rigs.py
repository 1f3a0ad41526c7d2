"""Real servers on loopback ports, alone, under Sentinels or in a cluster, and their projectors."""

import asyncio
import contextlib
import signal
import socket
import subprocess
import threading

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from dispatcher import AsyncClient, Client
from dispatcher.embedded.program import redis_environment
from dispatcher.projector.service import Service
from dispatcher.redis import Server
from events.keys import Keys
from tests.harness import eventually

KEYS = Keys("default")
HOST = "127.0.0.1"
QUICK_REPLICATION = ("repl-diskless-sync-delay 0", "repl-ping-replica-period 1")


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def quietly(look):
    """`look`, which is false while Redis fails it."""

    def attempt():
        with contextlib.suppress(redis.RedisError):
            return look()

    return attempt


class Node:
    """`redis` reaches it as its administrator, on a unix socket."""

    def __init__(self, folder, settings, sentinel=False, password=None):
        self.port = free_port()
        self.folder = folder / str(self.port)
        self.folder.mkdir()
        self.address = f"{HOST}:{self.port}"
        self.url = f"redis://{self.address}"
        path = f"{self.folder}/s"
        lines = [f"bind {HOST}", f"port {self.port}", f"unixsocket {path}"]
        lines += [] if sentinel else ['save ""', "appendonly yes", *QUICK_REPLICATION]
        lines += [f"requirepass '{password}'"] if password else []
        lines += [line.replace("PORT", str(self.port)) for line in settings]
        (self.folder / "conf").write_text("\n".join(lines) + "\n")
        self._command = ["redis-server", "./conf", *["--sentinel"] * sentinel]
        self.redis = redis.Redis(
            unix_socket_path=path, password=password, protocol=2, retry=Retry(NoBackoff(), 0)
        )
        self.start()

    def start(self):
        # Signals stay as Python has them: a file that may not grow is then an error, not death.
        self.process = subprocess.Popen(
            self._command,
            cwd=self.folder,
            env=redis_environment(),
            stdout=subprocess.DEVNULL,
            restore_signals=False,
        )
        eventually(quietly(self.redis.ping))

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def await_replicas(self, count):
        def online():
            info = self.redis.info("replication")
            return sum(info.get(f"slave{n}", {}).get("state") == "online" for n in range(count))

        eventually(lambda: online() == count)


class Rig(contextlib.ExitStack):
    """Makes servers, projectors and clients, and ends them all."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def node(self, *settings, **options):
        node = Node(self.folder, settings, **options)
        self.callback(node.kill)
        return node

    def watched(self, replicas, password=None):
        """A master, its replicas and three Sentinels that know of them and of each other."""
        login = [f"masterauth {password}"] if password else []
        master = self.node(*login, password=password)
        following = f"replicaof {HOST} {master.port}"
        followers = [self.node(following, *login, password=password) for _ in range(replicas)]
        master.await_replicas(replicas)
        watch = [f"sentinel monitor night {HOST} {master.port} 2"]
        watch += ["sentinel down-after-milliseconds night 1000"]
        watch += ["sentinel failover-timeout night 3000"]
        watch += [f"sentinel auth-pass night {password}"] if password else []
        sentinels = [self.node(*watch, sentinel=True, password=password) for _ in range(3)]
        for sentinel in sentinels:  # their own periods would keep each test waiting for seconds
            sentinel.redis.execute_command("SENTINEL DEBUG publish-period 500 info-period 2000")

        def acquainted(sentinel):
            view = sentinel.redis.sentinel_master("night", return_responses=True)
            return (view["num-other-sentinels"], view["num-slaves"]) == (2, replicas)

        eventually(lambda: all(map(acquainted, sentinels)))
        hosts = ",".join(each.address for each in sentinels)
        secret = f":{password}@{hosts}/night?sentinel_password={password}"
        url = f"redis+sentinel://{secret if password else hosts + '/night'}"
        return url, master, followers, sentinels

    def cluster(self, masters, replicas=0, settings=()):
        """Its nodes: the first holds the queue, and the last `replicas` follow the first."""
        settings = (*settings, "cluster-enabled yes", "cluster-node-timeout 1500")
        buses = [free_port() for _ in range(masters + replicas)]
        nodes = [self.node(*settings, f"cluster-port {bus}") for bus in buses]
        for n, node in enumerate(nodes[:masters]):
            node.redis.cluster("SET-CONFIG-EPOCH", n + 1)
            node.redis.cluster("ADDSLOTSRANGE", *((n, n) if n else (0, 0, masters, 16383)))
        for node, bus in zip(nodes[1:], buses[1:], strict=True):
            for other in nodes[: nodes.index(node)]:
                other.redis.cluster("MEET", HOST, node.port, bus)
        eventually(
            lambda: all(each.redis.cluster("INFO")["cluster_state"] == "ok" for each in nodes)
        )
        first = nodes[0].redis.cluster("MYID")
        for node in nodes[masters:]:
            eventually(quietly(lambda node=node: node.redis.cluster("REPLICATE", first)))
        nodes[0].await_replicas(replicas)
        for node in nodes:
            eventually(lambda node=node: len(node.redis.cluster("REPLICAS", first)) == replicas)
        return nodes

    def projector(self, url, **options):
        service = Service(Server(url), KEYS, **options)
        thread = threading.Thread(target=service.run, daemon=True)
        thread.start()
        self.callback(service.disconnect)
        self.callback(thread.join)
        self.callback(service.stopping.set)
        return service

    def client(self, url, agent="ada", timeout=40):
        return self.enter_context(Client(url, agent=agent, timeout=timeout))

    def served(self, url):
        """A projector that leads, and a client."""
        service, client = self.projector(url), self.client(url)
        eventually(lambda: client.read(lambda _, seen: seen.leader))
        return service, client


class Load:
    """A `Client` and an `AsyncClient` that add tickets, and note each that is acknowledged."""

    def __init__(self, url):
        self._url = url
        self._added = {"blocking": [], "awaiting": []}
        self._failures = []
        self._ending = threading.Event()
        jobs = (self._block, lambda: asyncio.run(self._await()))
        self._threads = [threading.Thread(target=self._run, args=(job,)) for job in jobs]

    def goes_on(self):
        """Returns when each client has been answered some more."""
        goals = [(ids, len(ids) + 10) for ids in self._added.values()]
        eventually(lambda: self._failures or all(len(ids) >= n for ids, n in goals), seconds=60)
        assert not self._failures

    def is_all_in(self, client):
        """Each acknowledged ticket, once: a request carried out twice would make two."""
        acknowledged = sorted(id for ids in self._added.values() for id in ids)
        return not self._failures and acknowledged == sorted(each.id for each in client.tickets())

    def _run(self, job):
        try:
            job()
        except Exception as error:
            self._failures.append(error)

    def _block(self):
        with Client(self._url, timeout=50) as client:
            while not self._ending.wait(0.002):
                self._added["blocking"].append(client.add("Blocking"))

    async def _await(self):
        async with AsyncClient(self._url, timeout=50) as client:
            while not self._ending.wait(0.002):
                self._added["awaiting"].append(await client.add("Awaiting"))

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        for thread in self._threads:
            thread.join()
