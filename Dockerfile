FROM python:3.12-slim
RUN apt-get update && apt-get install -y --no-install-recommends git bubblewrap \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt '.[web]' && useradd --system warp
USER warp
ENTRYPOINT ["warp"]
