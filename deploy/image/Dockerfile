# From the repository's root: docker build -f deploy/image/Dockerfile -t fleetdx:0.1.0 .

FROM python:3.11-slim AS base
# numba keys its cache by CPU. Code for a generic one loads on every host of the image's architecture.
ENV PATH=/opt/fleetdx/bin:$PATH \
    NUMBA_CPU_NAME=generic \
    NUMBA_CACHE_DIR=/tmp/kernels

FROM base AS build
COPY . /source
RUN python -m venv /opt/fleetdx && pip install --no-cache-dir /source
COPY deploy/image/entrypoint /opt/fleetdx/
RUN NUMBA_CACHE_DIR=/opt/fleetdx/kernels python /source/deploy/image/compile_kernels.py

FROM base
COPY --from=build /opt/fleetdx /opt/fleetdx
RUN groupadd --gid 10001 fleetdx && useradd --uid 10001 --gid 10001 --home-dir /data --create-home fleetdx
# By default glibc reserves 64 MiB for each thread's heap, which soon fills a limit on address space.
ENV MALLOC_ARENA_MAX=1 \
    FLEETDX_HOST=0.0.0.0 \
    FLEETDX_METRICS_HOST=0.0.0.0 \
    FLEETDX_LOG_FORMAT=json
USER 10001:10001
WORKDIR /data
EXPOSE 8300 8301
ENTRYPOINT ["/opt/fleetdx/entrypoint"]
CMD ["serve"]
