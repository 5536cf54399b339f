# From the top of the checkout: docker build -f deploy/Dockerfile -t kiln:0.1.0 .
FROM debian:12-slim AS build
WORKDIR /src
COPY . .
RUN ./dev package

FROM debian:12-slim
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    groupadd --gid 10001 kiln && useradd --uid 10001 --gid kiln --home-dir /data kiln && \
    install -d -o kiln -g kiln /data && \
    apt-get update && apt-get install -y --no-install-recommends /packages/kiln_*.deb && \
    rm -rf /var/lib/apt/lists/*
USER 10001:10001
# From here, kiln's default folders are below /data.
WORKDIR /
VOLUME /data
EXPOSE 4040
ENTRYPOINT ["/usr/bin/kiln"]
