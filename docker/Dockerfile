# One image for every cotick service. From the root of a checkout:
#
#   docker build -f docker/Dockerfile -t cotick --build-arg EXTRAS=v2x .

# Any image that has Python 3.11 or later, with venv.
ARG BASE="docker.io/library/python:3.11-slim"

FROM ${BASE} AS build
# A checkout or a wheel in the build context. cotick is never fetched by its name.
ARG COTICK="."
# Separated by commas.
ARG EXTRAS=""
RUN python3 -m venv /opt/cotick
COPY ${COTICK} /source/${COTICK}
RUN /opt/cotick/bin/pip install --no-cache-dir "/source/${COTICK}${EXTRAS:+[$EXTRAS]}"

FROM ${BASE}
# Debian packages that the models need, separated by blanks.
ARG PACKAGES=""
RUN if [ -n "$PACKAGES" ]; then \
        apt-get update && apt-get install -y --no-install-recommends $PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi \
    && echo "cotick:x:10001:10001::/tmp:/bin/sh" >> /etc/passwd \
    && echo "cotick:x:10001:" >> /etc/group \
    && mkdir /scenario && chown 10001:10001 /scenario
COPY --from=build /opt/cotick /opt/cotick
ENV PATH=/opt/cotick/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /scenario
USER 10001:10001
ENTRYPOINT ["cotick"]
