# A shared queue on this machine. Agents use WARP_REDIS_URL=redis://127.0.0.1:6379.

x-warp: &warp
  build: .
  init: true
  restart: unless-stopped
  environment: &environment
    WARP_REDIS_URL: redis://redis:6379
    WARP_QUEUE: ${WARP_QUEUE:-default}
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:7.4
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    restart: unless-stopped
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - data:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      start_period: 5m

  projector:
    <<: *warp
    command: serve

  # Its address is in `docker compose logs web`. Set WARP_WEB_KEY to keep one across restarts.
  web:
    <<: *warp
    environment:
      <<: *environment
      WARP_WEB_KEY: ${WARP_WEB_KEY:-}
    command: web --host 0.0.0.0 --port 9277
    ports:
      - 127.0.0.1:9277:9277
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:9277/healthz")
      interval: 30s

  # At 03:15 UTC each night. Findings are in `docker compose logs drift`.
  drift:
    <<: *warp
    entrypoint:
      - sh
      - -c
      - while sleep $$((86400 - ($$(date +%s) - 11700) % 86400)); do warp drift; done

volumes:
  data:
