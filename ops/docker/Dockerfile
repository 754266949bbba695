# From the repository's root: docker build -f ops/docker/Dockerfile -t streamer .
FROM python:3.11-slim AS build
COPY ops/docker/requirements.txt /source/
RUN python -m venv /opt/streamer && /opt/streamer/bin/pip install --no-cache-dir --no-deps -r /source/requirements.txt
COPY pyproject.toml README.md /source/
COPY streamer /source/streamer
RUN /opt/streamer/bin/pip install --no-cache-dir --no-deps /source && /opt/streamer/bin/pip check

FROM python:3.11-slim
# A new volume takes its owner from the folder that it covers.
RUN groupadd --gid 10001 streamer \
 && useradd --uid 10001 --gid streamer --home-dir /var/cache/streamer --shell /usr/sbin/nologin streamer \
 && install -d -o streamer -g streamer -m 750 /var/lib/streamer /var/cache/streamer /var/lib/streamer-token
COPY --from=build /opt/streamer /opt/streamer
COPY --chmod=755 ops/docker/with-token /usr/local/bin/
# The demo. Mount your own folder over it.
COPY --chown=streamer ops/docker/streamer.toml config/demo-companies.toml config/demo-posts.jsonl /etc/streamer/

ENV PATH=/opt/streamer/bin:$PATH \
    HF_HOME=/var/cache/streamer/huggingface \
    TOKEN_FILE=/var/lib/streamer-token/token
USER 10001:10001
VOLUME ["/var/lib/streamer", "/var/cache/streamer", "/var/lib/streamer-token"]
EXPOSE 9464

# The first start downloads the encoder. http.client, unlike urllib, ignores any proxy in the environment.
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/healthz'); r = c.getresponse(); print(r.read().decode()); raise SystemExit(r.status != 200)"]
ENTRYPOINT ["with-token", "streamer"]
CMD ["run", "/etc/streamer/streamer.toml"]
