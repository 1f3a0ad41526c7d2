import threading

from redis.exceptions import ConnectionError

from dispatcher import Client
from dispatcher.projector.service import Service
from dispatcher.projector.store import RedisStore
from dispatcher.redis import Server
from events.keys import Keys
from tests.harness import RedisServer


def test_a_projector_that_starts_while_redis_restarts_waits_for_it():
    refused = threading.Event()

    def open_store(*where):
        try:
            return RedisStore(*where)
        except ConnectionError:
            refused.set()
            raise

    with RedisServer() as server:
        server.kill()
        service = Service(Server(server.url), Keys("default"), open_store=open_store)
        thread = threading.Thread(target=service.run, daemon=True)
        thread.start()
        try:
            assert refused.wait(20)
            server.start()
            with Client(server.url) as client:
                assert client.add("First") == "warp-1"
        finally:
            service.stopping.set()
            thread.join()
            service.disconnect()
